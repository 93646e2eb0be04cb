package gitconfig

import (
	"slices"
	"strings"
)

// Risky returns the keys that after adds, changes or removes, and that are not known to be harmless.
func Risky(before, after []Setting) []Key {
	old, now := doubtful(before), doubtful(after)
	var keys []Key
	for _, s := range slices.Concat(after, before) {
		if !slices.Equal(now[s.Key], old[s.Key]) && !slices.Contains(keys, s.Key) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

// Without returns a file less the settings of some keys.
func Without(data []byte, keys []Key) []byte {
	var kept []byte
	text, from := normalize(data), 0
	for l := range lines(text) {
		if l.ok && slices.Contains(keys, l.Key) {
			before := strings.TrimRight(text[from:l.start], " \t")
			if kept, from = append(kept, before...), l.end; strings.HasSuffix(before, "]") {
				kept = append(kept, '\n')
			}
		}
	}
	return append(kept, text[from:]...)
}

// doubtful returns all the values of each key that has one which is not known to be harmless.
func doubtful(settings []Setting) map[Key][]string {
	values := map[Key][]string{}
	for _, s := range settings {
		if !s.harmless() {
			values[s.Key] = []string{}
		}
	}
	for _, s := range settings {
		if values[s.Key] != nil {
			values[s.Key] = append(values[s.Key], s.Value)
		}
	}
	return values
}

// harmless reports whether the setting is known to name no program and no other file.
// New versions of git add settings that do, so this lists the safe ones.
func (s Setting) harmless() bool {
	switch s.pattern() {
	case "remote.*.url", "remote.*.pushurl", "submodule.*.url", "lfs.url",
		"branch.*.remote", "branch.*.pushremote", "remote.pushdefault":
		return isPlainURL(s.Value)
	case "submodule.*.update":
		return !strings.HasPrefix(s.Value, "!")
	}
	section := strings.TrimSuffix(s.pattern(), "."+s.Name)
	return s.Section == "advice" || s.Section == "color" || slices.Contains(strings.Fields(harmlessNames(section)), s.Name)
}

// pattern spells the key with * for any subsection.
func (k Key) pattern() string {
	if k.Subsection != "" {
		k.Subsection = "*"
	}
	return k.String()
}

func harmlessNames(section string) string {
	switch section {
	case "core":
		return `abbrev autocrlf bare checkstat commentchar commitgraph compression eol filemode ignorecase
			logallrefupdates longpaths multipackindex precomposeunicode preloadindex quotepath
			repositoryformatversion safecrlf sparsecheckout sparsecheckoutcone splitindex symlinks trustctime
			untrackedcache whitespace`
	case "extensions":
		return "objectformat partialclone preciousobjects refstorage relativeworktrees worktreeconfig"
	case "remote.*":
		return "fetch followremotehead gh-resolved mirror partialclonefilter promisor prune prunetags push skipfetchall tagopt"
	case "branch.*":
		return "description gh-merge-base github-pr-base-branch github-pr-owner-number merge rebase vscode-merge-base"
	case "branch":
		return "autosetupmerge autosetuprebase sort"
	case "submodule.*":
		return "active branch fetchrecursesubmodules ignore shallow"
	case "submodule":
		return "active fetchjobs recurse"
	case "user", "author", "committer":
		return "email name signingkey useconfigonly"
	case "commit":
		return "cleanup gpgsign status verbose"
	case "tag":
		return "gpgsign sort"
	case "pull":
		return "ff rebase"
	case "push":
		return "autosetupremote default followtags"
	case "fetch":
		return "parallel prune prunetags writecommitgraph"
	case "merge":
		return "conflictstyle ff log renamelimit renames"
	case "rebase":
		return "autosquash autostash updaterefs"
	case "rerere":
		return "autoupdate enabled"
	case "diff":
		return "algorithm colormoved context mnemonicprefix noprefix renamelimit renames"
	case "sparse":
		return "expectfilesoutsideofpatterns"
	case "init":
		return "defaultbranch"
	case "index":
		return "skiphash sparse threads version"
	case "gc":
		return "auto autodetach autopacklimit"
	case "maintenance":
		return "auto"
	case "receive":
		return "denynonfastforwards"
	case "lfs":
		return "repositoryformatversion"
	case "lfs.*":
		return "access locksverify"
	}
	return ""
}

// isPlainURL reports whether git reaches the address by itself. Any other scheme, and
// "NAME::", makes it run a program called git-remote-NAME.
func isPlainURL(url string) bool {
	if strings.HasPrefix(url, "-") || strings.ContainsAny(url, "\n\t\b") {
		return false
	}
	scheme, rest, _ := strings.Cut(url, ":")
	if strings.HasPrefix(rest, "//") {
		return slices.Contains([]string{"https", "http", "ssh", "git", "file", "git+ssh", "ssh+git"}, scheme) &&
			!strings.HasPrefix(rest, "//-")
	}
	return !strings.HasPrefix(rest, ":")
}

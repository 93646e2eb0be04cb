// Package gitdir lists what a git directory may hold that makes git run nothing: its data and its working
// state. Git adds files, so all that is not listed here counts as [Other].
package gitdir

import (
	"path"
	"slices"
	"strings"
)

// A Class is what a path in a git directory is to git.
type Class uint8

// The classes. Those after Data are harmless or not by their content, or by what lies beside them.
const (
	Other     Class = iota
	Folder          // a directory that is harmless itself, but not as a file
	Data            // harmless as a regular file or a directory
	Head            // it makes its directory a git directory
	Twin            // "objects" or "refs" among data: with the other beside it, that could pass for a repository
	Settings        // a configuration file
	CommonDir       // the way from a worktree's record to the repository
	Todo            // the steps that are left of a rebase or a cherry-pick
	Strategy        // a merge strategy, which names a program
	Options         // the options of a cherry-pick
	ApplyOptions
)

// IsName reports whether a name is .git, on any filesystem.
func IsName(name string) bool { return strings.EqualFold(name, ".git") }

// Classify tells the class of a clean path relative to a git directory. A submodule's name may have slashes
// in it, so isGitDir must say which directories, by such a path, are git directories already.
func Classify(name string, isGitDir func(dir string) bool) Class {
	parts := strings.Split(name, "/")
	if slices.ContainsFunc(parts, IsName) {
		return Other
	}
	return classify(parts, 0, isGitDir)
}

// classify goes on from parts[at:], which starts at a git directory.
func classify(parts []string, at int, isGitDir func(string) bool) Class {
	switch rest := parts[at:]; {
	case rest[0] == "worktrees" && len(rest) <= 2, rest[0] == "modules" && len(rest) <= 2:
		return Folder
	case rest[0] == "worktrees" && len(rest) == 3 && rest[2] == "commondir":
		return CommonDir
	case rest[0] == "worktrees" && len(rest) == 3 && (rest[2] == "gitdir" || rest[2] == "locked" || rest[2] == "HEAD"):
		return Data
	case rest[0] == "worktrees":
		return classify(parts, at+2, isGitDir)
	case rest[0] != "modules":
		return entry(rest)
	}
	for end := at + 2; end < len(parts); end++ {
		if isGitDir(path.Join(parts[:end]...)) {
			return classify(parts, end, isGitDir)
		}
	}
	// The submodule is being made. Its HEAD will be judged with all that lies beside it.
	for start := len(parts) - 1; start >= at+2; start-- {
		if class := entry(parts[start:]); class != Other {
			return class
		}
	}
	return Folder
}

func entry(parts []string) Class {
	top, last := parts[0], parts[len(parts)-1]
	if len(parts) == 1 {
		return topEntry(top)
	}
	switch {
	case top == "objects" && parts[1] == "info" && strings.Contains(strings.ToLower(last), "alternates") && !strings.HasSuffix(last, ".lock"):
		return Other // it would open another repository of the host's to the next run
	case top == "objects" && parts[1] != "info" && strings.EqualFold(parts[1], "info"):
		return Other
	case isDataDir(top) && strings.EqualFold(last, "commondir"):
		return Other
	case isDataDir(top) && (strings.EqualFold(last, "objects") || strings.EqualFold(last, "refs")):
		return Twin
	case isDataDir(top):
		return Data
	case len(parts) > 2:
		return Other
	case top == "hooks" && strings.HasSuffix(last, ".sample"):
		return Data
	case top == "info" && matches(strings.TrimSuffix(last, ".lock"), "exclude sparse-checkout refs refs_*"):
		return Data
	case top == "rebase-merge" || top == "rebase-apply" || top == "sequencer":
		return stateEntry(strings.ToLower(last))
	}
	return Other
}

func isDataDir(name string) bool {
	switch name {
	case "objects", "refs", "logs", "reftable", "lfs", "rr-cache":
		return true
	}
	return false
}

// IsBulky reports whether an entry of a git directory holds only data, and so is not worth a search.
func IsBulky(name string) bool { return isDataDir(name) }

// dataFiles lie at the top. In "opencode" that agent keeps the id of the first commit.
const dataFiles = `index index.* sharedindex.* sharedindex_* next-index-* packed-refs packed-refs.new shallow shallow_* description
	*.lock *_HEAD *_MSG *_EDITMSG MERGE_* AUTO_MERGE BISECT_* NOTES_MERGE_* EDIT_DESCRIPTION ADD_EDIT.patch addp-hunk-edit.diff
	gc.pid gc.log opencode`

func topEntry(name string) Class {
	switch name {
	case "HEAD":
		return Head
	case "config", "config.worktree", "mirage-mount.config": // the git view makes the last one up
		return Settings
	case "hooks", "info", "branches", "remotes", "rebase-merge", "rebase-apply", "sequencer":
		return Folder
	}
	if isDataDir(name) || matches(name, dataFiles) || isProbe(name) {
		return Data
	}
	return Other
}

// isProbe is true of the file with which git init tries whether links can be made.
func isProbe(name string) bool { return len(name) == len("tXXXXXX") && name[0] == 't' }

func stateEntry(name string) Class {
	switch {
	case strings.HasSuffix(name, ".lock"):
		return Data
	case name == "todo" || strings.HasPrefix(name, "git-rebase-todo"):
		return Todo
	case name == "strategy":
		return Strategy
	case name == "opts":
		return Options
	case name == "apply-opt":
		return ApplyOptions
	case name == "cmd" || name == "commondir" || name == "objects":
		return Other
	}
	return Data
}

// matches takes patterns with a star at one end, or none.
func matches(name, patterns string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		suffix, isSuffix := strings.CutPrefix(pattern, "*")
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		if name == pattern || isSuffix && strings.HasSuffix(name, suffix) || isPrefix && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// IsSensitive reports whether a name could make git run something, if its directory were a git directory.
func IsSensitive(name string) bool {
	switch strings.ToLower(name) {
	case "head", "config", "config.worktree", "commondir", "hooks", "modules", "worktrees", "rebase-merge", "rebase-apply", "sequencer":
		return true
	}
	return false
}

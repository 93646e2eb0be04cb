// Package remotes lets git in a sandbox fetch, push and sign with keys that stay on the host.
//
// Inside, git runs this program as its remote helper and as its signer, and that asks the supervisor. There the
// user's own git does the work: in an empty repository that borrows the project's objects, with the settings that
// held at launch, and with no hook.
package remotes

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

// Socket is where the helpers find the supervisor. Such a name belongs to the sandbox's own network.
const Socket = "@mirage-mount/git"

// The names under which this program is a helper.
const (
	HelperName = "git-remote-" + transport
	SignerName = "mirage-mount-sign"
	transport  = "mirage"
)

// A Remote is one that the project had at launch.
type Remote struct{ Name, URL, PushURL string }

// Of returns those of a repository that are reached over SSH or HTTP.
func Of(repo gitindex.Repo) (all []Remote) {
	settings, _ := repo.Settings() // then git finds none either
	for _, s := range settings {
		if s.Section != "remote" || s.Name != "url" && s.Name != "pushurl" {
			continue
		}
		i := slices.IndexFunc(all, func(r Remote) bool { return r.Name == s.Subsection })
		if i < 0 {
			i, all = len(all), append(all, Remote{Name: s.Subsection})
		}
		if s.Name == "url" {
			all[i].URL = cmp.Or(all[i].URL, s.Value)
		} else {
			all[i].PushURL = cmp.Or(all[i].PushURL, s.Value)
		}
	}
	return slices.DeleteFunc(all, func(r Remote) bool { return r.Host() == "" || strings.ContainsAny(r.Name, "\"\\\n") })
}

// Host returns "" for a remote that is a directory.
func (r Remote) Host() string {
	if u, err := url.Parse(r.URL); err == nil && strings.Contains(r.URL, "://") {
		return u.Hostname()
	}
	authority, _, isSCP := strings.Cut(r.URL, ":")
	if !isSCP || strings.Contains(authority, "/") || strings.HasPrefix(authority, "-") || strings.Contains(r.URL, "::") {
		return ""
	}
	return authority[strings.LastIndexByte(authority, '@')+1:]
}

// SettingsInside returns those that lead git in the sandbox to the helpers, which lie in dir.
func SettingsInside(allowed config.Git, repo gitindex.Repo, dir string) (text string) {
	if allowed.Sign {
		text = fmt.Sprintf("[gpg]\nformat = openpgp\n[gpg \"openpgp\"]\nprogram = %s/%s\n[commit]\ngpgsign = true\n", dir, SignerName)
	}
	for _, r := range Of(repo) {
		if allowed.UsesRemotes() {
			text += fmt.Sprintf("[remote \"%s\"]\nvcs = %s\n", r.Name, transport)
		}
	}
	return text
}

// A request is one line of JSON. That of a push is followed by a pack, and that for a signature by what is to be signed.
type request struct {
	Action string `json:"action"`
	Remote string `json:"remote,omitempty"`
	// Ref is the one to push to, and ID its new value, or "" for none. Refs are those to fetch.
	Ref    string   `json:"ref,omitempty"`
	ID     string   `json:"id,omitempty"`
	Force  bool     `json:"force,omitempty"`
	DryRun bool     `json:"dry_run,omitempty"`
	Refs   []string `json:"refs,omitempty"`
}

const (
	actionList        = "list"
	actionListForPush = "list for push"
	actionFetch       = "fetch"
	actionPush        = "push"
	actionSign        = "sign"
)

// knownMark stands in a listing in place of a name, after an ID that a push need not send.
const knownMark = "known"

// A reply is one line of JSON too. What a fetch has brought keeps its name until the connection closes.
type reply struct {
	Text  string `json:"text,omitempty"`
	Error string `json:"error,omitempty"`
}

// A runner runs git, and returns what it prints.
type runner func(input io.Reader, args ...string) (string, error)

// introduced lists what a push of a commit sends, and each blob that its new commits give a name. Known are the remote's tips.
func introduced(git runner, id string, known []string) (ids []string, err error) {
	walk := id + "\n"
	for _, tip := range known {
		walk += "^" + tip + "\n"
	}
	objects, err := git(strings.NewReader(walk), "rev-list", "--objects", "--no-object-names", "--ignore-missing", "--stdin")
	if err != nil {
		return nil, err
	}
	commits, err := git(strings.NewReader(walk), "rev-list", "--ignore-missing", "--stdin")
	if err != nil {
		return nil, err
	}
	changes, err := git(strings.NewReader(commits), "diff-tree", "--stdin", "-r", "-c", "--root", "--raw", "--no-renames", "--no-abbrev")
	ids = strings.Fields(objects)
	for line := range strings.Lines(changes) {
		about, _, _ := strings.Cut(line, "\t")
		parents := len(about) - len(strings.TrimLeft(about, ":"))
		if fields := strings.Fields(about); parents > 0 && len(fields) > 2*parents+1 && fields[parents] != "160000" && fields[parents] != "000000" {
			ids = append(ids, fields[2*parents+1])
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// tipsIn returns the IDs in what "git ls-remote" prints.
func tipsIn(listing string) (ids []string) {
	for line := range strings.Lines(listing) {
		id, _, _ := strings.Cut(line, "\t")
		if _, ok := object.ParseID(id); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

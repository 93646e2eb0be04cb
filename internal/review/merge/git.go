package merge

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
)

// A Layout knows where the git directories of a tree are. Its paths start at the top of that tree.
type Layout struct {
	// IsGitDir is set if the tree is itself one.
	IsGitDir bool
}

// LayoutOf returns the layout of a directory of the host, which may itself be a git directory.
func LayoutOf(root string) Layout { return Layout{strings.HasSuffix(root, ".git")} }

// gitEntries are the names by which a git directory of another name than .git gives itself away.
var gitEntries = []string{"HEAD", "config", "index", "logs", "objects", "packed-refs", "refs", "worktrees"}

// Locate returns the git directory that holds a path, and the path from there. Both are empty if none does.
// A submodule's directory counts as one, and so does a worktree's record.
func (l Layout) Locate(name string) (dir, rest string) {
	if before, after, found := strings.Cut(name, "/.git/"); found {
		return descend(before+"/.git", after)
	}
	dir, rest = "", name[1:]
	before, after, found := strings.Cut(name, ".git/")
	if found && !l.IsGitDir {
		dir, rest = before+".git", after
	}
	if first, _, _ := strings.Cut(rest, "/"); (found || l.IsGitDir) && slices.Contains(gitEntries, first) {
		return descend(dir, rest)
	}
	return "", ""
}

func descend(dir, rest string) (string, string) {
	if !strings.HasPrefix(rest, "worktrees/") && !strings.HasPrefix(rest, "modules/") {
		return dir, rest
	}
	names := strings.Split(rest, "/")
	for i := 2; i < len(names); i++ {
		if names[0] == "worktrees" || names[i] == "modules" || slices.Contains(gitEntries, names[i]) {
			return descend(dir+"/"+strings.Join(names[:i], "/"), strings.Join(names[i:], "/"))
		}
	}
	return dir, rest
}

// IsObject reports whether a path in a git directory lies in a store that only grows.
func IsObject(rest string) bool {
	inStore := strings.HasPrefix(rest+"/", "objects/") || strings.HasPrefix(rest+"/", "lfs/objects/")
	return inStore && !strings.HasSuffix(rest, "alternates") || strings.HasPrefix(rest, "sharedindex.")
}

// IsRef reports whether a path in a git directory is that of a loose reference.
func IsRef(rest string) bool {
	return strings.HasPrefix(rest, "refs/") && !strings.HasSuffix(rest, ".lock")
}

var traces = []string{"AUTO_MERGE", "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "REBASE_HEAD", "SQUASH_MSG", "TAG_EDITMSG", "gc.log", "info/refs"}

// IsTrace reports whether a path in a git directory is one that the next command writes anew.
func IsTrace(rest string) bool { return slices.Contains(traces, rest) }

// threeInGit merges a file of a git directory that both sides have changed.
func threeInGit(rest string, base, ours, theirs *File) (*File, bool) {
	switch {
	case rest == "index":
		return threeOfIndexes(base, ours, theirs)
	case rest == stashLog:
		return threeOfStashes(base, ours, theirs)
	case strings.HasPrefix(rest, "logs/") && !ours.IsDir() && !theirs.IsDir():
		return threeOfReflogs(base, ours, theirs), true
	case IsObject(rest) || IsTrace(rest):
		return ours, true
	case rest == "config" || rest == "config.worktree" || strings.HasPrefix(rest, "hooks/"):
		return ours, false // two texts that were each judged could join into one that runs something
	}
	return threeOfFiles(base, ours, theirs)
}

// threeOfReflogs adds their new lines to ours, and never takes one away.
func threeOfReflogs(base, ours, theirs *File) *File {
	old, _ := base.Bytes() // then every line that we lack is new
	kept, err := ours.Bytes()
	other, otherErr := theirs.Bytes()
	if ours == nil || err != nil || otherErr != nil || bytes.HasPrefix(old, other) {
		return ours
	}
	known := map[string]bool{}
	for line := range bytes.Lines(slices.Concat(old, kept)) {
		known[string(line)] = true
	}
	for line := range bytes.Lines(other) {
		if !known[string(line)] {
			kept = append(kept, line...)
		}
	}
	return New(ours.Attr, kept)
}

// indexOf finds the hash by trying each, since a wrong one misreads the lengths of the names.
func indexOf(f *File) (*gitindex.Index, bool) {
	if f == nil {
		return &gitindex.Index{}, true
	}
	if !f.IsRegular() || f.Size > gitindex.MaxIndexSize {
		return nil, false
	}
	data, err := f.Bytes()
	if err != nil {
		return nil, false
	}
	for _, hash := range []crypto.Hash{crypto.SHA1, crypto.SHA256} {
		if index, err := gitindex.Parse(data, hash); err == nil {
			return index, !index.IsSplit()
		}
	}
	return nil, false
}

// DigestOfIndex is the same for two indexes that differ only in what git remembers of the working files.
// It is "" for one that cannot be read.
func DigestOfIndex(f *File) string {
	index, ok := indexOf(f)
	if !ok {
		return ""
	}
	sum := sha256.New()
	for _, e := range index.Entries {
		fmt.Fprintf(sum, "%q %o %d %x\n", e.Path, e.Mode, e.Stage, e.ID)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

func threeOfIndexes(base, ours, theirs *File) (*File, bool) {
	var sides [3]*gitindex.Index
	for i, f := range []*File{base, ours, theirs} {
		var ok bool
		if sides[i], ok = indexOf(f); !ok {
			return ours, false
		}
	}
	switch {
	case gitindex.SameEntries(sides[0].Entries, sides[2].Entries):
		return ours, true
	case gitindex.SameEntries(sides[0].Entries, sides[1].Entries):
		return theirs, true
	case ours == nil:
		return ours, false
	}
	merged := gitindex.Merge(sides[0], sides[1], sides[2])
	attr := ours.Attr
	if theirs != nil && theirs.Mtime.Before(attr.Mtime) {
		attr.Mtime = theirs.Mtime // so git still doubts the entries that it doubted
	}
	return New(attr, merged.Encode()), true
}

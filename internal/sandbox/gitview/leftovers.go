package gitview

import (
	"bytes"
	"path"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
)

const maxPatchSize = 256 << 20

// isLeftover reports whether git may have put the content of a file there, outside any object.
func isLeftover(inner string) bool {
	dir, _, isBeneath := strings.Cut(inner, "/")
	return isBeneath && (dir == "lost-found" || dir == "rr-cache" || dir == "rebase-apply") ||
		inner == "rebase-merge/patch" || inner == "ADD_EDIT.patch"
}

// admitLeftover refuses what the host's git left that may show a withheld file.
func (w *worktree) admitLeftover(inner string) error {
	s, name := w.repo.set, w.path(inner)
	if !isLeftover(inner) || s.wasMade(name) {
		return nil
	}
	if attr, err := s.files.attr(name); err != nil || !attr.Mode.IsRegular() {
		return nil //nolint:nilerr // the call itself reports it
	}
	if err := w.repo.keepUp(); err != nil {
		return err
	}
	var mayShow bool
	switch dir, _, _ := strings.Cut(inner, "/"); dir {
	case "lost-found": // blobs that nothing names
		mayShow = path.Dir(inner) == "lost-found/other"
	case "rr-cache": // both sides of conflicts, with no word of which file's
		mayShow = len(w.repo.verdict.Load().withheld) > 0
	default:
		patch, err := gitindex.ReadFile(&s.files, name, maxPatchSize)
		mayShow = err != nil || w.changesCovered(patch)
	}
	if mayShow {
		return s.refuse("%s may hold the content of a hidden file, so it can only be read outside", name)
	}
	return nil
}

// messageView leaves out the patch that "git commit --verbose" puts below the last message, if that shows a withheld file.
type messageView struct {
	*worktree
	name string
}

func (messageView) applies() bool                    { return false }
func (messageView) land(data []byte) ([]byte, error) { return append([]byte{}, data...), nil }

func (v messageView) show() (*rendering, error) {
	attr, err := v.files().attr(v.name)
	if err != nil || !attr.Mode.IsRegular() {
		return nil, nil //nolint:nilerr // the host's file tells
	}
	data, err := gitindex.ReadFile(v.files(), v.name, maxPatchSize)
	if err != nil || !v.changesCovered(data) {
		return nil, err
	}
	data, _, _ = bytes.Cut(data, []byte("diff --git "))
	return &rendering{withContent(attr, data), data}, nil
}

// changesCovered reports whether a patch has a part for a covered path.
func (w *worktree) changesCovered(patch []byte) bool {
	judge := w.repo.rules().judge
	for line := range bytes.Lines(patch) {
		names, isHeader := strings.CutPrefix(strings.TrimRight(string(line), "\r\n"), "diff --git ")
		if !isHeader {
			continue
		}
		// A name may hold spaces, so each place where the second could start is tried.
		for i := range names {
			if names[i] == ' ' && (judge(patchPath(names[:i]), false) != 0 || judge(patchPath(names[i+1:]), false) != 0) {
				return true
			}
		}
	}
	return false
}

func patchPath(name string) string {
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	if len(name) > 2 && name[1] == '/' { // a/ and b/, or the letters of diff.mnemonicPrefix
		return name[2:]
	}
	return name
}

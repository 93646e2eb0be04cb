package merge

import (
	"bytes"
	"context"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
)

// MaxText is the size of the largest file that is merged by lines.
const MaxText = 1 << 20

// IsText reports whether content can be merged by lines.
func IsText(content []byte) bool { return bytes.IndexByte(content, 0) < 0 }

// Three returns ours with the change from base to theirs, which is ours itself if nothing need be done. It
// reports false for a conflict, as it does if it needs content that cannot be read.
func (l Layout) Three(name string, base, ours, theirs *File) (*File, bool) {
	switch {
	case Same(base, theirs) || Same(ours, theirs):
		return ours, true
	case Same(base, ours):
		return theirs, true
	case ours.IsDir() && (theirs.IsDir() || theirs == nil && base.IsDir()), ours == nil && base.IsDir() && theirs.IsDir():
		return ours, true // only the modes are in dispute
	}
	if _, rest := l.Locate(name); rest != "" {
		return threeInGit(rest, base, ours, theirs)
	}
	return threeOfFiles(base, ours, theirs)
}

func threeOfFiles(base, ours, theirs *File) (*File, bool) {
	if !base.IsRegular() || !ours.IsRegular() || !theirs.IsRegular() {
		return ours, false
	}
	merged, ok := threeOfContent(base, ours, theirs)
	if !ok {
		return ours, false
	}
	result := *merged
	result.UID, result.GID = ours.UID, ours.GID
	flipped := base.Mode ^ theirs.Mode
	result.Mode = ours.Mode&^flipped | theirs.Mode&flipped
	return &result, true
}

func threeOfContent(base, ours, theirs *File) (*File, bool) {
	switch {
	case SameContent(base, ours):
		return theirs, true
	case SameContent(base, theirs) || SameContent(ours, theirs):
		return ours, true
	}
	var texts [3]string
	for i, f := range []*File{base, ours, theirs} {
		if f.Size > 2*MaxText { // room for one that has grown since
			return nil, false
		}
		content, err := f.Bytes()
		if err != nil || !IsText(content) {
			return nil, false
		}
		texts[i] = string(content)
	}
	merged, err := linediff.Merge(context.Background(), texts[0], texts[1], texts[2])
	return New(ours.Attr, []byte(merged)), err == nil
}

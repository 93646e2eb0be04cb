package archive

import (
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

const maxMembers = 1_000_000

// An index is an archive's tree, by clean absolute path.
type index struct {
	members map[string]*member
	// made is the time of the directories that the archive only implies.
	made time.Time
}

type member struct {
	remote.Entry
	// content is a file's bytes, or a link's target.
	content  io.ReaderAt
	children map[string]remote.Entry
}

func newIndex(made time.Time) *index {
	root := &member{Entry: remote.Entry{Mode: remote.DirMode}, children: map[string]remote.Entry{}}
	return &index{members: map[string]*member{"/": root}, made: made}
}

// add records a member as unpacking would: a later one replaces an earlier one of its name,
// and a name with ".." is left out. No member is set-ID.
func (x *index) add(name string, mode fs.FileMode, size int64, mtime time.Time, content io.ReaderAt) error {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return nil
	}
	if len(name) > backend.MaxTarget || size < 0 || mode.Type() == fs.ModeSymlink && size > backend.MaxTarget {
		return fmt.Errorf("the member %.80q has an impossible name or size", name)
	}
	m := &member{Entry: remote.Entry{Mode: mode.Type() | mode.Perm(), Mtime: mtime}}
	if !mode.IsDir() {
		m.Size, m.Version, m.content = size, "1", content
	}
	return x.place(backend.Clean(name), m)
}

func (x *index) place(name string, m *member) error {
	earlier := x.members[name]
	switch {
	case earlier != nil && earlier.Mode.IsDir() != m.Mode.IsDir():
		return fmt.Errorf("%q is both a directory and a file in it", name)
	case name == "/":
		return nil
	case len(x.members) > maxMembers:
		return fmt.Errorf("it has more than %d members", maxMembers)
	case earlier != nil:
		m.children = earlier.children
	case m.Mode.IsDir():
		m.children = map[string]remote.Entry{}
	}
	dir, base := backend.Split(name)
	if parent := x.members[dir]; parent == nil || !parent.Mode.IsDir() {
		if err := x.place(dir, &member{Entry: remote.Entry{Mode: remote.DirMode, Mtime: x.made}}); err != nil {
			return err
		}
	}
	x.members[name], x.members[dir].children[base] = m, m.Entry
	return nil
}

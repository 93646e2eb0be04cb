package stage

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A Change is a path at which the stage and its base differ in type, mode or content.
type Change struct {
	Path string
	// Before describes the base's file and After the stage's. One may be nil.
	Before, After *mounts.Attr
	// Conflict is set if the base has changed here since the stage first touched the path.
	Conflict bool
	// Then describes, for a conflict, the file that the base had at that time. Its size is negative if that is not known.
	Then *mounts.Attr
	// Carried is set if nobody named the file: it came or went with a directory that moved.
	// It is the file's path in the base.
	Carried string
}

// Changes lists what differs, each directory before what it holds. It leaves out a file
// that appeared in the base where the stage never showed it.
func (s *FS) Changes() ([]Change, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c := &comparison{FS: s}
	c.others.SetLimit(runtime.GOMAXPROCS(0) - 1)
	if err := cmp.Or(c.compare("/", s.root), c.others.Wait()); err != nil {
		return nil, err
	}
	slices.SortFunc(c.changes, func(a, b Change) int { return posix.InTreeOrder(a.Path, b.Path) })
	return c.changes, nil
}

type comparison struct {
	*FS
	// others takes a directory while there is a core to spare.
	others errgroup.Group

	found   sync.Mutex
	changes []Change
}

type bufferPair [2][32 << 10]byte

var bufferPairs = sync.Pool{New: func() any { return new(bufferPair) }}

// before describes a path of the base, or returns nil if there is nothing.
func (s *FS) before(name string) (*mounts.Attr, error) {
	attr, err := s.baseAttr(name)
	if isAbsent(err) {
		return nil, nil
	}
	return &attr, err
}

// touched reports whether the stage has touched a path of the base, and if so whether that
// has changed since.
func (s *FS) touched(name string, before *mounts.Attr) (touched, changed bool) {
	if then, ok := s.stamps[text(name)]; ok {
		switch reshaping := capability.ReshapingOf(s.base, name); {
		case reshaping == capability.Absorbed:
			return true, false
		case reshaping == capability.Rewritten && before != nil:
			then.Ino, then.Size = before.Ino, before.Size
		}
		if before == nil {
			return true, !then.Absent
		}
		return true, stampOf(*before) != then
	}
	for dir := name; dir != "/" && before != nil; {
		dir = path.Dir(dir)
		if when, moved := s.moves[text(dir)]; moved {
			return true, before.Ctime.UnixNano() > when
		}
	}
	return false, false
}

// describe compares one path, at which the stage has n.
func (c *comparison) describe(name string, n *node) (change Change, differs bool, err error) {
	before, err := c.before(name)
	if err != nil {
		return change, false, err
	}
	touched, changed := c.touched(name, before)
	if n == nil && (before == nil || !touched) {
		return Change{Path: name, Before: before}, false, nil
	}
	change = Change{Path: name, Before: before, Conflict: changed || before != nil && !touched}
	then, named := c.stamps[text(name)]
	if changed && named {
		change.Then = then.attr()
	} else if changed {
		change.Then = &mounts.Attr{Mode: before.Mode, Size: -1}
	}
	if n == nil && !named {
		change.Carried = name
	} else if n != nil {
		after, err := c.attr(n)
		if err != nil {
			return change, false, err
		}
		if change.After = &after; !n.Own && !n.isDir() || !n.placed {
			change.Carried = string(n.Origin)
		}
	}
	same, err := c.same(change, n)
	return change, !same, err
}

func (c *comparison) compare(name string, n *node) error {
	if n != nil && !n.placed && string(n.Origin) == name {
		return nil
	}
	change, differs, err := c.describe(name, n)
	if err != nil {
		return err
	}
	if differs {
		c.found.Lock()
		c.changes = append(c.changes, change)
		c.found.Unlock()
	}
	before := change.Before
	inBase := before != nil && before.Mode.IsDir()
	descend := func() error { return c.descend(name, n, inBase) }
	if !inBase && !n.isDir() || name != "/" && c.others.TryGo(descend) {
		return nil
	}
	return descend()
}

func (c *comparison) descend(dir string, n *node, inBase bool) (err error) {
	var names, old []string
	switch {
	case n.isDir() && string(n.Origin) == dir:
		names, inBase = slices.Collect(maps.Keys(n.children)), false
	case n.isDir():
		names, err = c.names(n)
	}
	if inBase && err == nil {
		old, err = c.baseNames(dir)
	}
	if err != nil {
		return err
	}
	names = append(names, old...)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		var child *node
		if n.isDir() {
			if child, err = c.child(n, name); err != nil {
				return err
			}
		}
		if err := c.compare(path.Join(dir, name), child); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) same(change Change, n *node) (bool, error) {
	before, after := change.Before, change.After
	switch {
	case before == nil || after == nil || before.Mode != after.Mode:
		return false, nil
	case after.Mode.Type() == fs.ModeSymlink:
		old, oldErr := c.baseTarget(change.Path)
		target, err := c.target(n)
		return old == target, errors.Join(oldErr, err)
	case !after.Mode.IsRegular():
		return true, nil
	case before.Size != after.Size:
		return false, nil
	}
	old, err := c.base.Open(change.Path)
	if err != nil {
		return false, err
	}
	defer old.Close()
	content, err := c.openContent(n)
	if err != nil {
		return false, err
	}
	defer content.Close()
	return sameBytes(old, content)
}

func sameBytes(a, b io.ReaderAt) (bool, error) {
	buffers := bufferPairs.Get().(*bufferPair)
	defer bufferPairs.Put(buffers)
	for offset := int64(0); ; offset += int64(len(buffers[0])) {
		var read [2][]byte
		for i, r := range [2]io.ReaderAt{a, b} {
			n, err := r.ReadAt(buffers[i][:], offset)
			if read[i] = buffers[i][:n]; err != nil && !errors.Is(err, io.EOF) {
				return false, err
			}
		}
		if same := bytes.Equal(read[0], read[1]); !same || len(read[0]) < len(buffers[0]) {
			return same, nil
		}
	}
}

package staging

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/review/aside"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// Awaiting is a [merge.Pending] at a path, in a form that can be sent.
type Awaiting struct {
	Path    []byte `json:"path"`
	Differs bool   `json:"differs,omitempty"`
	Over    uint64 `json:"over,omitempty"`
	// Mode is nil for a removal.
	Mode  *fs.FileMode `json:"mode,omitempty"`
	Size  int64        `json:"size,omitempty"`
	Mtime time.Time    `json:"mtime,omitzero"`
	// Content is left out past [merge.MaxPending].
	Content []byte `json:"content,omitempty"`
}

// AwaitingOf reads the content.
func AwaitingOf(name string, p merge.Pending) (a Awaiting, err error) {
	if a = (Awaiting{Path: []byte(name), Differs: p.Differs, Over: p.Over}); p.File == nil {
		return a, nil
	}
	if a.Mode, a.Size, a.Mtime = &p.File.Mode, p.File.Size, p.File.Mtime; a.Size <= merge.MaxPending {
		a.Content, err = p.File.Bytes()
	}
	return a, err
}

// Pending is the reverse of [AwaitingOf].
func (a Awaiting) Pending() merge.Pending {
	p := merge.Pending{Differs: a.Differs, Over: a.Over}
	if a.Mode == nil {
		return p
	}
	if p.File = merge.New(mounts.NewAttr(*a.Mode, a.Mtime), a.Content); a.Size > merge.MaxPending {
		p.File.Size, p.File.Open = a.Size, func() (io.ReadCloser, error) { return nil, merge.ErrUnknown }
	}
	return p
}

// reviewOf returns nil if no stage of review paths could have a path.
func (s *Set) reviewOf(name string) (deepest *layer, inner string) {
	for _, l := range s.layers {
		if rest, ok := posix.Within(l.prefix, name); ok && l.partial && (deepest == nil || len(l.prefix) > len(deepest.prefix)) {
			deepest, inner = l, rest
		}
	}
	return deepest, inner
}

func (s *Set) awaiting(paths []string) (list []Awaiting, err error) {
	list = make([]Awaiting, len(paths))
	err = s.enter(func() (err error) {
		for i, name := range paths {
			var pending merge.Pending
			if l, inner := s.reviewOf(name); l != nil {
				if pending, err = aside.PendingIn(l.stage)(inner); err != nil {
					return err
				}
			}
			if list[i], err = AwaitingOf(name, pending); err != nil {
				return err
			}
		}
		return nil
	})
	return list, err
}

func (s *Set) setAwaiting(list []Awaiting) error {
	defer s.replaced()
	return s.enter(func() error {
		byLayer := map[*layer][]Awaiting{}
		for _, a := range list {
			if l, inner := s.reviewOf(string(a.Path)); l != nil {
				a.Path = []byte(inner)
				byLayer[l] = append(byLayer[l], a)
			}
		}
		return s.each(func(l *layer) error { return l.setAwaiting(byLayer[l]) })
	})
}

// setAwaiting changes an entry that stays in place, so that the stage still knows if the host has changed its file.
func (l *layer) setAwaiting(list []Awaiting) error {
	if len(list) == 0 {
		return nil
	}
	slices.SortFunc(list, func(a, b Awaiting) int { return posix.InTreeOrder(string(a.Path), string(b.Path)) })
	if err := l.dropSettled(list); err != nil {
		return err
	}
	for _, a := range slices.Backward(list) {
		now, err := lstat(l.stage, string(a.Path))
		if a.Differs && now != nil && (a.Mode == nil || a.Mode.IsDir() != isDir(now)) {
			err = l.stage.Remove(string(a.Path))
		}
		if err != nil && !errors.Is(err, syscall.ENOTEMPTY) { // then the host has put something there
			return err
		}
	}
	for _, a := range list {
		if err := l.put(a); err != nil {
			return err
		}
	}
	return nil
}

func (l *layer) dropSettled(list []Awaiting) error {
	changes, err := l.stage.Changes()
	if err != nil {
		return err
	}
	differs, leads := map[string]bool{}, map[string]bool{}
	for _, a := range list {
		differs[string(a.Path)] = a.Differs
		for dir := path.Dir(string(a.Path)); !leads[dir]; dir = path.Dir(dir) {
			leads[dir] = true
		}
	}
	var kept []string
	for _, c := range changes {
		// A directory that the rollback has just taken from the host comes back by itself if it leads to anything.
		if stays, isListed := differs[c.Path]; stays || !isListed && (c.Before != nil || !leads[c.Path]) {
			kept = append(kept, c.Path)
		}
	}
	return l.stage.Freeze(func(e stage.Editor) error { return keepOnly(e, kept) })
}

func (l *layer) put(a Awaiting) error {
	name := string(a.Path)
	if a.Mode == nil {
		return nil
	}
	if err := l.stage.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if a.Mode.IsDir() {
		return errors.Join(l.stage.MkdirAll(name, *a.Mode), l.stage.Chmod(name, *a.Mode))
	}
	return l.stage.Put(name, mounts.NewAttr(*a.Mode, a.Mtime), bytes.NewReader(a.Content))
}

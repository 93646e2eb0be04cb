package remotetest

import (
	"errors"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/afero"
	"golang.org/x/sync/errgroup"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

func noConflictIsHidden(s *store) {
	a, b := s.mount(), s.mount()
	for after, change := range map[string]func() error{
		"/moved": func() error { return a.Rename("/file", "/moved") },
		"/file":  func() error { return a.Chmod("/file", 0o644) },
	} {
		f := s.open(a, "/file", backend.CreateFlags)
		s.put(f, "mine")
		check(s.t, f.Sync())
		theirs := "THEY"
		if s.WeakVersions {
			theirs = "theirs"
		}
		s.write(b, "/file", theirs)
		check(s.t, change())
		s.put(f, " again")
		Fails(s.t, f.Close(), syscall.ESTALE, "somebody else")
		s.holds(s.mount(), after, theirs)
	}
}

func changedSinceItsStat(s *store) {
	a, b := s.mount(), s.mount()
	for _, before := range []string{"small", strings.Repeat("x", remote.BlockSize+1)} {
		s.write(a, "/file", before)
		s.write(b, "/file", "the new content")
		s.holds(a, "/file", "the new content")
	}
}

func racingWritersLoseNothing(s *store) {
	const writers, each = 3, 10
	s.write(s.mount(), "/log", "")
	var group errgroup.Group
	for range writers {
		fsys := s.mount()
		group.Go(func() error {
			for saved := 0; saved < each; {
				if err := appendByte(fsys, "/log"); err == nil {
					saved++
				} else if !errors.Is(err, syscall.ESTALE) {
					return err
				}
			}
			return nil
		})
	}
	check(s.t, group.Wait())
	s.holds(s.mount(), "/log", strings.Repeat("x", writers*each))
}

func appendByte(fsys afero.Fs, name string) error {
	f, err := fsys.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString("x")
	return errors.Join(err, f.Close())
}

func anEditOfAnOldReadingFails(s *store) {
	for _, save := range []func(afero.Fs) error{
		func(fsys afero.Fs) error { return afero.WriteFile(fsys, "/file", []byte("edited"), 0o644) },
		func(fsys afero.Fs) error {
			s.write(fsys, "/temporary", "edited")
			return fsys.Rename("/temporary", "/file")
		},
	} {
		a, b := s.mount(), s.mount()
		s.write(b, "/file", "first")
		s.holds(a, "/file", "first")
		s.write(b, "/file", "other")
		s.holds(a, "/file", "first")
		for range 2 { // a kernel tries again after ESTALE
			Fails(s.t, save(a), syscall.ESTALE, "read it again")
		}
		s.holds(a, "/file", "other")
		check(s.t, save(a))
		check(s.t, save(a))
		s.holds(s.mount(), "/file", "edited")
	}
}

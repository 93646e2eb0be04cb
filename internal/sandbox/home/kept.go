package home

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

func (h *Home) openKept() (err error) {
	if len(h.plan.Kept) == 0 {
		return nil
	}
	if h.kept, err = openStore(h.plan.kept(), h.host); err != nil {
		return err
	}
	for _, k := range h.plan.Kept {
		if err := h.kept.makePoints([]Point{{Path: k.Name}}); err != nil {
			return err
		}
		if err := h.adopt(k.Path, k.Name); err != nil {
			return err
		}
	}
	// The host's agent clears out old transcripts, which is no reason to lose ours.
	for _, name := range h.kept.withdraw(h.plan.Withheld, func(string, entry) bool { return false }) {
		for _, k := range h.plan.Kept {
			if inner, ok := posix.Within(k.Name, name); ok {
				h.Covered = append(h.Covered, k.Path+inner)
			}
		}
	}
	err = h.kept.bringAll(slices.DeleteFunc(slices.Clone(h.plan.Transcripts), h.kept.wasRemoved))
	h.Notices = append(h.Notices, h.kept.notices...)
	return errors.Join(err, h.kept.save())
}

// wasRemoved reports whether a copy was removed inside, and has not changed on the host since it came in.
func (s *store) wasRemoved(c Copy) bool {
	last, known := s.Files[c.Path]
	if !known {
		return false
	}
	if _, err := s.files.Stat(c.Path); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	next, _ := s.describe(c, last)
	return next.Sum == last.Sum
}

// adopt moves to the kept store what a run without the preset left where a kept directory is about
// to be mounted. A file that both have stays where it is.
func (h *Home) adopt(dir, keptDir string) error {
	entries, err := afero.ReadDir(h.own.files, dir)
	for _, entry := range entries {
		from, to := path.Join(dir, entry.Name()), path.Join(keptDir, entry.Name())
		taken, _ := h.kept.files.Stat(to) // nil if it is free
		switch {
		case entry.IsDir() && (taken == nil || taken.IsDir()):
			err = errors.Join(err, h.kept.makeDir(to), h.adopt(from, to))
			_ = h.own.files.Remove(from) // it fails if something stayed
		case entry.Mode().IsRegular() && taken == nil:
			if err = errors.Join(err, copyFile(h.own.files, from, h.kept.files, to, nil)); err == nil {
				err = h.own.files.Remove(from)
			}
		}
	}
	return err
}

func copyFile(from afero.Fs, source string, to afero.Fs, name string, seen fs.FileInfo) error {
	file, info, err := openRegular(from, source)
	if err != nil {
		return err
	}
	defer file.Close()
	return replace(to, name, file, 0o600, info.ModTime(), seen)
}

// An Export is a file of the kept store, by its Name there, and its place on the host.
type Export struct {
	Name, To string
	// Taken is set if that place belongs to another project.
	Taken bool
}

// Exported is what an export did with each file, by its place on the host.
type Exported struct {
	Copied []string `json:"copied"`
	// Skipped lists those that the host has changed or that are another project's, which stay as they are.
	Skipped []string `json:"skipped"`
}

// Export copies to the host the kept files that choose picks.
func (p Places) Export(choose func(kept afero.Fs) []Export) (done Exported, err error) {
	endTurn, err := p.takeTurn()
	if err != nil {
		return done, err
	}
	defer endTurn()
	host, err := disk.Open("/")
	if err != nil {
		return done, err
	}
	defer host.Close()
	kept, err := openStore(p.kept(), host)
	if err != nil {
		return done, err
	}
	defer kept.files.Close()
	for _, e := range choose(kept.files) {
		err = errors.Join(err, kept.export(e, &done))
	}
	return done, errors.Join(err, kept.save())
}

func (s *store) export(e Export, done *Exported) error {
	host := afero.NewOsFs() // The links there are the person's own.
	target := e.To
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		target = resolved
	}
	seen, err := host.Stat(target)
	if ignoreMissing(err) != nil {
		return err
	}
	last, ours, theirs := s.Files[e.Name], sumOf(s.files, e.Name), sumOf(host, target)
	switch {
	case ours == theirs || ours == last.Sum && !last.Clashed:
		return nil
	case e.Taken || seen != nil && (theirs != last.Sum || last.Clashed):
		done.Skipped = append(done.Skipped, e.To)
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	if err := copyFile(s.files, e.Name, host, target, seen); err != nil {
		return err
	}
	s.Files[e.Name] = entry{Name: e.To, Source: target, Sum: ours}
	done.Copied = append(done.Copied, e.To)
	return nil
}

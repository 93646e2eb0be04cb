package home

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/keyfile"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A Copy is a file that comes in from the host.
type Copy struct {
	Path string
	// Name is what the host calls it, and Source that with its links followed. Both are "" for a file
	// of our own, which replaces whatever is there.
	Name, Source string
	// Content, if not nil, stands for what Source holds.
	Content []byte
	// Format says how to merge it if both sides have changed it.
	Format keyfile.Format
}

// An entry is a file as it last came in.
type entry struct {
	Name   string `json:"name,omitempty"`
	Source string `json:"source,omitempty"`
	Sum    string `json:"sum"`
	// Theirs is the version of the source, and Ours that of the copy if it was the same.
	Theirs version `json:"theirs,omitzero"`
	Ours   version `json:"ours,omitzero"`
	// Clashed is set if the copy may lack the host's changes, so that it must never replace the source.
	Clashed bool `json:"clashed,omitempty"`
}

// A version changes whenever its file does. The zero version is that of none.
type version struct {
	Size  int64 `json:"size"`
	Mtime int64 `json:"mtime"`
	Ctime int64 `json:"ctime"`
}

func versionOf(info fs.FileInfo) version {
	if info == nil {
		return version{}
	}
	return version{info.Size(), info.ModTime().UnixNano(), mounts.AttrOf(info).Ctime.UnixNano()}
}

// settledVersion is zero for a file so new that, with coarse times, a further change might not show.
func settledVersion(info fs.FileInfo) version {
	if time.Since(mounts.AttrOf(info).Ctime) < 2*time.Second {
		return version{}
	}
	return versionOf(info)
}

// sumOf returns "" for what is no regular file that can be read.
func sumOf(files afero.Fs, name string) string {
	file, _, err := openRegular(files, name)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// untouched reports whether a copy is as it came in.
func (s *store) untouched(name string, info fs.FileInfo) bool {
	e, known := s.Files[name]
	return known && (e.Ours == versionOf(info) || e.Sum == sumOf(s.files, name))
}

func (s *store) bringAll(copies []Copy) error {
	for _, c := range copies {
		err := s.bring(c)
		if err != nil && !errors.Is(err, errOvertaken) { // The next start tries again.
			return fmt.Errorf("~%s: %w", c.Path, err)
		}
	}
	return nil
}

func (s *store) bring(c Copy) error {
	if err := s.makeDir(path.Dir(c.Path)); err != nil {
		return err
	}
	ours, err := s.files.Stat(c.Path)
	if ignoreMissing(err) != nil {
		return err
	}
	last := s.Files[c.Path]
	next, source := s.describe(c, last)
	switch {
	case next.Sum == "":
		s.notice("%s cannot be read, so the sandbox goes without it", c.Name)
		return nil
	case ours == nil:
	case c.Source == "" && !s.untouched(c.Path, ours):
		if err := s.files.RemoveAll(c.Path); err != nil {
			return err
		}
		ours = nil
	case next.Sum == last.Sum:
		next.Ours, next.Clashed = last.Ours, last.Clashed
		s.Files[c.Path] = next
		return nil
	case s.removePoint(c.Path):
		ours = nil
	case !s.untouched(c.Path, ours) && sumOf(s.files, c.Path) != next.Sum:
		return s.merge(c, ours, next)
	}
	return s.put(c, source, ours, next)
}

// describe returns the entry of a copy as it is on the host now, with no sum if it cannot be read.
func (s *store) describe(c Copy, last entry) (entry, fs.FileInfo) {
	next := entry{Name: c.Name, Source: c.Source}
	if c.Content != nil {
		next.Sum = fmt.Sprintf("%x", sha256.Sum256(c.Content))
		return next, nil
	}
	source, err := s.host.Stat(c.Source)
	switch {
	case err != nil:
		return next, nil
	case last.Source == c.Source && last.Theirs == versionOf(source):
		next.Sum = last.Sum
	default:
		next.Sum = sumOf(s.host, c.Source)
	}
	next.Theirs = settledVersion(source)
	return next, source
}

// Read returns what is to come in.
func (c Copy) Read(host afero.Fs) ([]byte, error) {
	if c.Content != nil {
		return c.Content, nil
	}
	return ReadSettings(host, c.Source)
}

func (s *store) put(c Copy, source, ours fs.FileInfo, next entry) error {
	var content io.Reader = bytes.NewReader(c.Content)
	mode, mtime := fs.FileMode(0o600), time.Now().Add(-time.Second) // so that any change inside has another time
	if source != nil {
		file, _, err := openRegular(s.host, c.Source)
		if err != nil {
			return err
		}
		defer file.Close()
		content, mode, mtime = file, source.Mode()|0o600, source.ModTime()
	}
	var base bytes.Buffer
	if c.Format != keyfile.Opaque {
		content = io.TeeReader(content, &base)
	}
	if err := replace(s.files, c.Path, content, mode, mtime, ours); err != nil {
		return err
	}
	written, _ := s.files.Stat(c.Path) // without a version, its sum is compared
	next.Ours = versionOf(written)
	s.Files[c.Path] = next
	return s.setBase(c.Path, base.Bytes())
}

// merge deals with a file that both sides have changed.
func (s *store) merge(c Copy, ours fs.FileInfo, next entry) error {
	stays := func(what string) {
		s.notice("%s changed both on the host and inside, where it stays as it is: to take the host's, remove %s",
			what, path.Join(s.files.Root(), c.Path))
	}
	next.Clashed = true
	s.Files[c.Path] = next
	if c.Format == keyfile.Opaque {
		stays(c.Name)
		return nil
	}
	theirs, theirsErr := c.Read(s.host)
	inside, oursErr := ReadSettings(s.files, c.Path)
	merged, clashes, err := keyfile.Merge(c.Format, s.base(c.Path), inside, theirs)
	if errors.Join(theirsErr, oursErr, err) != nil {
		stays(c.Name)
		return nil
	}
	if len(clashes) > 0 {
		stays(strings.Join(clashes, ", ") + " in " + c.Name)
	}
	if err := replace(s.files, c.Path, bytes.NewReader(merged), ours.Mode(), time.Now(), ours); err != nil {
		delete(s.Files, c.Path)
		return err
	}
	return s.setBase(c.Path, theirs)
}

// retire removes the untouched copies of files that the host no longer has or that are withheld
// now. It returns the withheld ones that have to stay, since they were changed.
func (s *store) retire(wanted []Copy, withheld func(name, source string) bool) (changed []string) {
	isWanted := map[string]bool{}
	for _, c := range wanted {
		isWanted[c.Path] = true
	}
	return s.withdraw(withheld, func(name string, e entry) bool {
		if isWanted[name] {
			return false
		}
		_, err := afero.NewOsFs().Stat(e.Name)
		return errors.Is(err, fs.ErrNotExist)
	})
}

func (s *store) withdraw(withheld func(name, source string) bool, isGone func(string, entry) bool) (changed []string) {
	for name, e := range s.Files {
		if e.Source == "" {
			continue
		}
		isWithheld := withheld(e.Name, e.Source)
		if !isWithheld && !isGone(name, e) {
			continue
		}
		removed := s.removeUntouched(name)
		if removed || !isWithheld {
			delete(s.Files, name)
			_ = s.setBase(name, nil) // it is not read again
			s.removeEmptyAbove(name)
		} else {
			changed = append(changed, name)
		}
	}
	return changed
}

// removeUntouched reports whether no regular file is left at name.
func (s *store) removeUntouched(name string) bool {
	info, err := s.files.Stat(name)
	if errors.Is(err, fs.ErrPermission) {
		if s.makeDir(path.Dir(name)) == nil { // The agent could open the way again.
			info, err = s.files.Stat(name)
		}
	}
	if err != nil || !info.Mode().IsRegular() {
		return true
	}
	return s.untouched(name, info) && s.files.Remove(name) == nil
}

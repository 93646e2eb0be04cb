package remote

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// Unsent is a file that stayed in the spool, and that no process has open.
type Unsent struct {
	ID       string    `json:"id"`
	File     string    `json:"file"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"mtime"`
	// Why is the message of its failure.
	Why string `json:"why"`
	// To is nil if it is not known where the file belongs, or that it is whole.
	To *Destination `json:"to,omitempty"`
}

// A Destination says where a spool file was meant to go. A note holds it as JSON, on the line after the message.
type Destination struct {
	backend.Origin
	Store string      `json:"store"`
	Name  string      `json:"name"`
	Mode  fs.FileMode `json:"mode"`
	// Version is that of the stored file on which the change was built.
	Version string `json:"version"`
}

func (n *node) writeNote(message string) error {
	to, err := json.Marshal(Destination{n.fs.opts.Origin, n.fs.opts.Label, n.name, n.entry.Mode, n.entry.Version})
	if err != nil {
		return err
	}
	return os.WriteFile(n.spool.Name()+noteSuffix, fmt.Appendf(nil, "%s\n%s\n", strings.ReplaceAll(message, "\n", " "), to), 0o600)
}

// ListUnsent lists a spool directory, oldest first.
func ListUnsent(dir string) ([]Unsent, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	list := []Unsent{}
	for _, entry := range entries {
		id, ours := strings.CutPrefix(entry.Name(), spoolPrefix)
		if !ours || strings.HasSuffix(id, noteSuffix) {
			continue
		}
		u, file, err := openUnsent(dir, id, filelock.Shared)
		if err == nil {
			list, err = append(list, u), filelock.Release(file)
		}
		if err != nil && !errors.Is(err, filelock.ErrHeld) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	slices.SortFunc(list, func(a, b Unsent) int { return a.Modified.Compare(b.Modified) })
	return list, nil
}

func openUnsent(dir, id string, lock filelock.Mode) (Unsent, *os.File, error) {
	if id == "" || strings.Trim(id, "0123456789") != "" {
		return Unsent{}, nil, fs.ErrNotExist
	}
	file, err := filelock.Open(filepath.Join(dir, spoolPrefix+id), lock|filelock.NoWait)
	if err != nil {
		return Unsent{}, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return Unsent{}, nil, err
	}
	u := Unsent{ID: id, File: file.Name(), Size: info.Size(), Modified: info.ModTime(), Why: "its process was killed while it was open"}
	// A file that was written after its note was not finished.
	noted, err := os.Stat(u.File + noteSuffix)
	if err == nil && !noted.ModTime().Before(u.Modified) {
		note, _ := os.ReadFile(u.File + noteSuffix)
		why, to, _ := strings.Cut(string(note), "\n")
		if u.Why = why; json.Unmarshal([]byte(to), &u.To) != nil {
			u.To = nil
		}
	}
	return u, file, nil
}

// Settle gives a spool file to deal, and removes it if that succeeds.
func Settle(dir, id string, deal func(Unsent) error) error {
	u, file, err := openUnsent(dir, id, filelock.Exclusive)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf(`the spool has no file %q: "mirage-mount spool list" shows what it has`, id)
	case errors.Is(err, filelock.ErrHeld):
		return fmt.Errorf("%s is in use: try again when its file has been closed", id)
	case err != nil:
		return err
	}
	if err := deal(u); err != nil {
		file.Close()
		return err
	}
	discard(file)
	return nil
}

// Resend stores a spool file. Unless forced, it fails with ESTALE if the name has changed since the file was opened.
func (f *FS) Resend(u Unsent, force bool) error {
	switch {
	case f.writer == nil:
		return syscall.EROFS
	case u.To.Store != f.opts.Label || u.To.Place != f.opts.Origin.Place:
		return fmt.Errorf("the mount at %s leads elsewhere now", u.To.Prefix)
	}
	entry := Entry{Mode: u.To.Mode, Size: u.Size, Mtime: u.Modified, Version: u.To.Version}
	if err := f.checkWay(u.To.Name); err != nil {
		return err
	}
	if force {
		now, err := f.lookupLast(u.To.Name)
		if err != nil && !errors.Is(err, syscall.ENOENT) {
			return err
		}
		if entry.Version = now.Version; err == nil && !now.Mode.IsRegular() {
			return syscall.EEXIST
		}
	}
	content, err := os.Open(u.File)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = f.writer.Put(u.To.Name, entry, content)
	return err
}

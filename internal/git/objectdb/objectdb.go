// Package objectdb reads the objects of a repository: loose, packed and borrowed. It never runs git,
// and heeds no replacement or graft.
package objectdb

import (
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/pack"
)

const (
	maxAlternatesSize = 1 << 20
	maxAlternates     = 64
)

// A DB is a directory of objects, and those that it borrows from.
type DB struct {
	Format crypto.Hash
	// Dirs starts with the repository's own directory.
	Dirs  []string
	Packs []*Pack
	files afero.Fs
}

// A Pack is an open pack.
type Pack struct {
	*pack.Pack
	// Path lacks the extension.
	Path        string
	data, index Mapping
}

// Open opens the objects of a repository.
func Open(repo gitindex.Repo) (*DB, error) {
	db := New(repo.Files, path.Join(repo.CommonDir, "objects"), repo.Format())
	if err := db.Reload(); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// New returns a DB that knows no pack or alternate before [DB.Reload].
func New(files afero.Fs, dir string, format crypto.Hash) *DB {
	return &DB{Format: format, Dirs: []string{dir}, files: files}
}

// Reload looks for packs and alternates again. No reader may be at work meanwhile.
func (db *DB) Reload() error {
	db.Dirs = WithAlternates(db.files, db.Dirs[0])
	var current []*Pack
	var errs []error
	for _, dir := range db.Dirs {
		names, err := Names(db.files, path.Join(dir, "pack"))
		errs = append(errs, err)
		for _, name := range names {
			stem, isIndex := strings.CutSuffix(path.Join(dir, "pack", name), ".idx")
			if !isIndex {
				continue
			}
			if i := slices.IndexFunc(db.Packs, func(p *Pack) bool { return p.Path == stem }); i >= 0 {
				current, db.Packs = append(current, db.Packs[i]), slices.Delete(db.Packs, i, i+1)
			} else if p, err := OpenPack(db.files, stem, db.Format); err == nil {
				current = append(current, p)
			} else if !errors.Is(err, fs.ErrNotExist) {
				errs = append(errs, err)
			}
		}
	}
	db.Close()
	db.Packs = current
	return errors.Join(errs...)
}

// Close releases the packs.
func (db *DB) Close() {
	for _, p := range db.Packs {
		p.Close()
	}
	db.Packs = nil
}

// OpenPack opens the pack and index whose names start with stem.
func OpenPack(files afero.Fs, stem string, format crypto.Hash) (_ *Pack, err error) {
	p := &Pack{Path: stem}
	defer func() {
		if err != nil {
			p.Close()
			err = fmt.Errorf("%s.pack: %w", stem, err)
		}
	}()
	if p.index, err = Map(files, stem+".idx"); err != nil {
		return nil, err
	}
	if p.data, err = Map(files, stem+".pack"); err != nil {
		return nil, err
	}
	index, err := pack.ParseIndex(p.index.Data, format)
	if err != nil {
		return nil, err
	}
	p.Pack, err = pack.New(p.data.Data, index, format)
	return p, err
}

// Close releases the pack.
func (p *Pack) Close() {
	p.data.Close()
	p.index.Close()
}

// Names lists a directory, in order. One that is missing is empty.
func Names(files afero.Fs, dir string) ([]string, error) {
	file, err := files.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

// WithAlternates returns a directory of objects, then all that it borrows from.
func WithAlternates(files afero.Fs, dir string) []string {
	dirs := []string{dir}
	for i := 0; i < len(dirs) && i < maxAlternates; i++ {
		data, _ := gitindex.ReadFile(files, path.Join(dirs[i], "info/alternates"), maxAlternatesSize) // Git goes on without it too.
		for _, lender := range ParseAlternates(dirs[i], data) {
			if !slices.Contains(dirs, lender) {
				dirs = append(dirs, lender)
			}
		}
	}
	return dirs
}

// ParseAlternates returns the directories that the alternates file of dir names.
func ParseAlternates(dir string, data []byte) []string {
	var lenders []string
	for line := range strings.SplitSeq(string(data), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		unquoted, err := strconv.Unquote(line)
		if err == nil && line[0] == '"' {
			line = unquoted
		}
		if !path.IsAbs(line) {
			line = path.Join(dir, line)
		}
		lenders = append(lenders, path.Clean(line))
	}
	return lenders
}

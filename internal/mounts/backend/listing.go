package backend

import (
	"errors"
	"io"
	"io/fs"
	"sync"
)

// A Listing pages through an open directory with the conventions of os.File.Readdir.
// The directory is read once, at the first call. The zero value is ready for use.
type Listing struct {
	mu     sync.Mutex
	loaded bool
	rest   []string
}

// A Directory is what a Listing reads.
type Directory interface {
	// List returns all the names.
	List() ([]string, error)
	// Lookup describes the entry with one of those names.
	Lookup(name string) (fs.FileInfo, error)
}

// Names returns the next count names, or all that are left if count is not positive.
func (l *Listing) Names(dir Directory, count int) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.loaded {
		names, err := dir.List()
		if err != nil {
			return nil, err
		}
		l.rest, l.loaded = names, true
	}
	if count > 0 && len(l.rest) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(l.rest) {
		count = len(l.rest)
	}
	page := l.rest[:count:count]
	l.rest = l.rest[count:]
	return page, nil
}

// Infos is Names with each entry's metadata. It leaves out those removed meanwhile.
func (l *Listing) Infos(dir Directory, count int) ([]fs.FileInfo, error) {
	for {
		names, err := l.Names(dir, count)
		if err != nil {
			return nil, err
		}
		infos := make([]fs.FileInfo, 0, len(names))
		for _, name := range names {
			switch info, err := dir.Lookup(name); {
			case err == nil:
				infos = append(infos, info)
			case !errors.Is(err, fs.ErrNotExist):
				return infos, err
			}
		}
		if len(infos) > 0 || count <= 0 {
			return infos, nil
		}
	}
}

// Rewind makes the next call read the directory afresh.
func (l *Listing) Rewind() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rest, l.loaded = nil, false
}

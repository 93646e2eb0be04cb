package gitview

import (
	"errors"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A translation is a small file of git's that the two sides see differently.
type translation interface {
	// show returns the inside's version, or nil if that is the host's.
	show() (*rendering, error)
	// applies reports whether what the inside writes has to go through land.
	applies() bool
	// land returns the host's version of what the inside wrote, or nil to leave the host's file alone.
	land(data []byte) ([]byte, error)
}

// errUnfinished is from land, for what may be only the start of a file.
var errUnfinished = errors.New("it is not whole")

// A rendering is a file that is in memory.
type rendering struct {
	attr mounts.Attr
	data []byte
}

func (r *rendering) attrOrZero() mounts.Attr {
	if r == nil {
		return mounts.Attr{}
	}
	return r.attr
}

func hashOf(data []byte) uint64 {
	sum := fnv.New64a()
	sum.Write(data)
	return sum.Sum64()
}

// withContent describes what is shown in place of one of the host's files.
func withContent(attr mounts.Attr, data []byte) mounts.Attr {
	const enough = 4096 // An index ends in its own hash.
	return withIdentity(attr, data[max(len(data)-enough, 0):], int64(len(data)))
}

// withIdentity makes each version another file to a kernel, which may have the last one open or mapped. The
// inode number stays, since a stage tells the host's changes by it.
func withIdentity(attr mounts.Attr, version []byte, size int64) mounts.Attr {
	attr.Dev ^= hashOf(version) + uint64(size)
	attr.Size, attr.Blocks, attr.Nlink, attr.Links = size, (size+511)/512, 1, nil
	return attr
}

func (*worktree) madeUpAttr(name string) mounts.Attr {
	attr := mounts.NewAttr(0o644, time.Unix(0, 0))
	attr.Ino = hashOf([]byte(name))>>32 + 1
	return attr
}

func (s *Set) show(at *spot) (*rendering, error) {
	if d := s.draftAt(at.path); d != nil {
		return d.rendering()
	}
	current, err := at.file.show()
	if err != nil {
		return nil, err
	}
	return s.aliasFor(at, current), nil
}

// openTranslated returns nil if the host's file will do.
func (s *Set) openTranslated(at *spot, flag int, perm fs.FileMode) (afero.File, error) {
	current, err := s.show(at)
	switch {
	case err != nil:
		return nil, err
	case changes(flag) && (current != nil || at.file.applies()):
		return s.openDraft(at, current, flag, perm)
	case current == nil:
		return nil, nil
	case flag&syscall.O_DIRECTORY != 0:
		return nil, syscall.ENOTDIR
	}
	return inMemory(at.path, current.attr, current.data), nil
}

// replace moves a file of the host's over a translated one.
func (s *Set) replace(source string, at *spot) error {
	file, err := s.files.OpenFile(source, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	pinned := false
	defer func() {
		if !pinned {
			file.Close()
		}
	}()
	attr, err := attrOf(file.Stat())
	if err != nil || !attr.Mode.IsRegular() || attr.Size > gitindex.MaxIndexSize {
		return errors.Join(err, syscall.EXDEV)
	}
	data, err := io.ReadAll(io.LimitReader(file, attr.Size))
	if err != nil {
		return err
	}
	landed, err := at.file.land(data)
	if errors.Is(err, errUnfinished) {
		return s.refuse("%s was not replaced: %v", at.path, err)
	} else if err != nil {
		return err
	}
	s.dropOwn(at.path)
	if landed == nil {
		s.announce(at.path)
		return s.files.Remove(source)
	}

	// The inside may still have its file open, so the host gets another.
	err = s.files.put(at.path, attr.Mode.Perm(), func(to afero.File) error {
		return errors.Join(with(landed)(to), to.(capability.AttrSetter).Chtimes(attr.Atime, attr.Mtime))
	})
	if err != nil {
		return err
	}
	if onHost, err := s.files.attr(at.path); err == nil {
		pinned = true
		s.mu.Lock()
		s.aliases[at.path] = &alias{onHost: onHost, file: &rendering{attr, data}, pin: file}
		s.mu.Unlock()
	}
	return s.files.Remove(source)
}

// An alias shows the very file that the inside put in place, for as long as the host has our translation of it and
// nothing else has changed. To a kernel that caches, the file would otherwise be replaced just as git reads it again.
type alias struct {
	onHost mounts.Attr
	file   *rendering
	// pin keeps any other file from getting its number.
	pin afero.File

	judging sync.Once
	// holdsFor is the device number of the rendering that it stands in for, which tells that from any other.
	holdsFor uint64
	holds    bool
}

func (s *Set) aliasFor(at *spot, current *rendering) *rendering {
	s.mu.Lock()
	a := s.aliases[at.path]
	s.mu.Unlock()
	if a == nil {
		return current
	}
	attr, err := s.files.attr(at.path)
	if err != nil || attr.Ino != a.onHost.Ino || attr.Size != a.onHost.Size || !attr.Mtime.Equal(a.onHost.Mtime) {
		return current
	}
	a.judging.Do(func() {
		index, isIndex := at.file.(indexView)
		a.holdsFor, a.holds = current.attrOrZero().Dev, !isIndex || index.hasOurBits(a.file.data)
	})
	if a.holds && a.holdsFor == current.attrOrZero().Dev {
		attr.Dev, attr.Ino, attr.Size = a.file.attr.Dev, a.file.attr.Ino, a.file.attr.Size
		return &rendering{attr, a.file.data}
	}
	return current
}

// dropOwn forgets what the inside wrote at a path.
func (s *Set) dropOwn(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.aliases[name]; a != nil {
		a.pin.Close()
	}
	delete(s.aliases, name)
	delete(s.drafts, name)
}

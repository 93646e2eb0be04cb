package keep

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
)

const (
	// maxInline is the size of the largest content that goes in the log itself.
	maxInline = 64 << 10
	// reserve is what must stay free on the disk of the state, so that history is not what fills it.
	reserve = 64 << 20
	// manyRewrites is how often the host may write to a file that the run writes too, before it counts as churn.
	manyRewrites = 8
)

// space is what a run has taken beyond its log.
type space struct {
	blobs int64
	// Versions that the run itself wrote may take a quarter of the limit each way, so that the host's always have half.
	followed, copied int64
	// announced is the size at which Grown was last called.
	announced int64
}

func (k *Keeper) used() int64 { return k.size + k.space.blobs }

func (k *Keeper) hasGrown() bool {
	if k.used()-k.space.announced < k.opts.MaxSize/16 {
		return false
	}
	k.space.announced = k.used()
	return true
}

// footprint is what a copy takes, which leaves holes as they are.
func (e *entry) footprint() int64 { return min(e.attr.Size, max(e.attr.Blocks*512, maxInline)) }

func (e *entry) isChurn() bool { return e.made != 0 || e.rewrites > manyRewrites }

// claim takes the room for an entry's content, if there is any. Some is always left for the names.
func (k *Keeper) claim(e *entry) bool {
	size, limit := e.footprint(), k.opts.MaxSize
	if k.log == nil || k.used()+size > limit-limit/16 || e.isChurn() && k.space.copied+size > limit/4 {
		return false
	}
	var disk unix.Statfs_t
	if size > maxInline && unix.Fstatfs(int(k.log.Fd()), &disk) == nil {
		if int64(disk.Bavail)*int64(disk.Bsize) < size+reserve { //nolint:unconvert // the type differs between systems
			return false
		}
	}
	if e.isChurn() {
		k.space.copied += size
	}
	return true
}

// isNeeded reports whether the content has to be kept before it is destroyed.
func (k *Keeper) isNeeded(e *entry) bool {
	return e != nil && e.attr.Mode.IsRegular() && !e.kept && !e.givenUp && e.made != k.epoch
}

// secure returns what is at a path, once its content is safe. It may let go of the lock, so it comes first in a change.
// For one that only takes the name away, a file that can be moved is left to [FS.moveAway].
func (f *FS) secure(inner string, unnaming bool) *entry {
	for {
		e := f.find(inner)
		if !f.k.isNeeded(e) && (e == nil || e.copying == nil) || unnaming && f.canMove(e) {
			return e
		}
		if waited := f.keep(inner, e); !waited || e.rewrites > 0 && e.copying == nil && len(e.names) > 0 {
			return e // a file that the host keeps writing would never hold still
		}
	}
}

// SecureAll keeps the content that the log counts on finding in a directory of the host, as after a move there.
func (f *FS) SecureAll(dir string) {
	k := f.k
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, isOurs := posix.Within(f.Root(), dir); !isOurs || k.closed {
		return
	}
	for _, name := range slices.Collect(maps.Keys(k.paths)) {
		if inner, _ := posix.Within(f.Root(), name); posix.Holds(dir, name) && k.isNeeded(k.paths[name]) {
			f.secure(inner, false)
		}
	}
	_, _ = k.flush() // the next change is named
}

// canMove is true of a file that is too large or too private to be read cheaply.
func (f *FS) canMove(e *entry) bool {
	return e.copying == nil && e.attr.Nlink == 1 && !f.cannotLink && (e.attr.Size > maxInline || e.attr.Mode&0o400 == 0)
}

// keep copies an entry's content, and reports whether it let go of the lock for that.
func (f *FS) keep(inner string, e *entry) (waited bool) {
	k := f.k
	if done := e.copying; done != nil {
		k.mu.Unlock()
		<-done
		k.mu.Lock()
		return true
	}
	if e.attr.Size <= maxInline {
		f.keepNow(inner, e)
		return false
	}
	if !k.claim(e) {
		k.giveUp(e, f.host(inner))
		return false
	}
	e.copying = make(chan struct{})
	body, size, taken := e.body, e.attr.Size, e.footprint()
	k.space.blobs += taken
	k.mu.Unlock()
	err := f.copyOut(inner, blobPath(k.dir, body), size)
	k.mu.Lock()
	close(e.copying)
	if e.copying, e.kept = nil, err == nil; e.kept {
		k.fact(record{kind: kindBlob, body: body, x: size}, "")
	} else {
		k.space.blobs -= taken
		k.giveUp(e, f.host(inner))
	}
	return true
}

// keepNow is keep with the lock held throughout.
func (f *FS) keepNow(inner string, e *entry) {
	k := f.k
	switch {
	case !k.claim(e):
	case e.attr.Size == 0:
		e.kept = true
		k.fact(record{kind: kindData, body: e.body}, "")
	case e.attr.Size <= maxInline:
		e.kept = f.readIntoLog(inner, e) == nil
	default:
		if e.kept = f.copyOut(inner, blobPath(k.dir, e.body), e.attr.Size) == nil; e.kept {
			k.space.blobs += e.footprint()
			k.fact(record{kind: kindBlob, body: e.body, x: e.attr.Size}, "")
		}
	}
	if !e.kept {
		k.giveUp(e, f.host(inner))
	}
}

// readIntoLog is on the way of each removal, so it makes one read and no buffer.
func (f *FS) readIntoLog(inner string, e *entry) error {
	from, err := f.FS.OpenFile(inner, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	k := f.k
	k.small = slices.Grow(k.small[:0], int(e.attr.Size))[:e.attr.Size]
	n, err := from.ReadAt(k.small, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	k.facts = appendRecord(k.facts, record{kind: kindData, body: e.body}, k.small[:n])
	return nil
}

// giveUp names the loss of what the host wrote. That of a checkpoint's version shows when it is asked for.
func (k *Keeper) giveUp(e *entry, name string) {
	if e.givenUp = true; e.made == 0 {
		k.lose(name)
	}
}

func (f *FS) copyOut(inner, blob string, size int64) error {
	from, err := f.FS.OpenFile(inner, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	return writeBlob(blob, func(to *os.File) error { return backend.CopySparse(to, from.(capability.HostFile).HostFile(), size) })
}

func writeBlob(name string, fill func(*os.File) error) error {
	to, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(to), to.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

// moveAway precedes the loss of a file's last name, and gives it another among the blobs. The result follows the change.
func (f *FS) moveAway(inner string, e *entry) (settle func(recorded bool)) {
	k := f.k
	if !k.isNeeded(e) {
		return func(bool) {}
	}
	blob := blobPath(k.dir, e.body)
	if !k.claim(e) {
		k.giveUp(e, f.host(inner))
		return func(bool) {}
	}
	if err := f.linkOut(inner, blob); err != nil {
		f.cannotLink = errors.Is(err, syscall.EXDEV)
		f.keepNow(inner, e)
		return func(bool) {}
	}
	k.intend(record{kind: kindBlob, body: e.body, x: e.attr.Size}, "")
	return func(recorded bool) {
		if e.kept, e.moved = recorded, recorded; recorded {
			k.space.blobs += e.footprint()
		} else {
			_ = os.Remove(blob) // it only takes up space
		}
	}
}

func (f *FS) linkOut(inner, blob string) error {
	dir, err := f.FS.OpenFile(path.Dir(inner), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Linkat(int(dir.(capability.HostFile).HostFile().Fd()), path.Base(inner), unix.AT_FDCWD, blob, 0)
}

// detach precedes a write to a file that was moved while it was open, and puts a copy in its place.
func (k *Keeper) detach(e *entry) {
	blob := blobPath(k.dir, e.body)
	from, err := openBlob(blob)
	if err == nil {
		err = writeBlob(blob+".new", func(to *os.File) error { return backend.CopySparse(to, from, e.attr.Size) })
		from.Close()
	}
	if err != nil || os.Rename(blob+".new", blob) != nil {
		_ = os.Remove(blob) // better none than a wrong one
	}
	delete(k.inodes, e.attr.ID())
}

// openBlob also opens one that came with a mode which keeps its owner out.
func openBlob(name string) (*os.File, error) {
	file, err := os.Open(name)
	if errors.Is(err, os.ErrPermission) && os.Chmod(name, 0o600) == nil {
		return os.Open(name)
	}
	return file, err
}

// entryAhead describes a file that the host does not have, or not yet.
func (k *Keeper) entryAhead(f *merge.File, keepAlways bool) (e *entry, err error) {
	if f == nil {
		return nil, nil
	}
	e = &entry{attr: f.Attr, made: k.epoch}
	if e.attr.Ino = 0; f.IsRegular() || f.Mode.Type() == fs.ModeSymlink {
		e.body = k.newBody()
		k.stamp(e)
		err = k.keepAhead(e, f, keepAlways)
	}
	return e, err
}

// keepAhead keeps content that is about to arrive, if a merge could need it.
func (k *Keeper) keepAhead(e *entry, content *merge.File, always bool) error {
	if content.Size > merge.MaxText && !always || !k.claim(e) {
		return nil
	}
	if content.Size <= maxInline {
		data, err := content.Bytes()
		k.facts = appendRecord(k.facts, record{kind: kindData, body: e.body}, data)
		return err
	}
	from, err := content.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	err = writeBlob(blobPath(k.dir, e.body), func(to *os.File) error {
		_, err := io.Copy(to, from)
		return err
	})
	k.space.blobs += content.Size
	k.fact(record{kind: kindBlob, body: e.body, x: content.Size}, "")
	return err
}

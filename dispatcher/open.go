package dispatcher

import (
	"cmp"
	"io/fs"
	"os"
	"syscall"
	"weak"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	accessFlags = os.O_RDONLY | os.O_WRONLY | os.O_RDWR
	// backendFlags are those that a backend is told; the rest are ours to act on or ignore.
	backendFlags = accessFlags | os.O_APPEND | os.O_CREATE | os.O_EXCL | os.O_TRUNC | os.O_SYNC
)

// OpenFile opens a file as os.OpenFile does, but applies no umask. The result is a [*File].
func (v *View) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	file, err := v.OpenHandle(name, flag, perm)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// OpenHandle is OpenFile with the precise type of result.
//
// O_NONBLOCK is for a reader that has just seen a regular file at name, and is faster. Should a FIFO
// have taken its place since, that is opened for an instant before it is refused.
func (v *View) OpenHandle(name string, flag int, perm fs.FileMode) (_ *File, err error) {
	v = v.current()
	defer blame(&err, "open", name)
	if flag&^syscall.O_NOFOLLOW == os.O_RDONLY|syscall.O_NONBLOCK {
		if h := v.openPresumed(name, flag); h != nil {
			return &File{h, v}, nil
		}
	}
	c, err := v.beginOpen(name, flag)
	if err != nil {
		return nil, err
	}
	if c.creates && v.drafts != nil {
		if h, err := v.createDraft(&c, flag, perm); h != nil || err != nil {
			return fileOrError(&File{h, v}, err)
		}
	}
	if err := v.admit(&c); err != nil {
		return nil, err
	}
	h := &handle{name: name, judgedBy: weak.Make(v.policy), flag: flag, at: c.at, asked: c.ruling.Asks, askedFor: v.caller.PID}
	switch {
	case c.at.isDir():
		err = v.review(&c, result{})
	case c.creates:
		err = v.change(&c, func() error { return h.open(flag, perm) })
	case flag&os.O_TRUNC != 0:
		err = v.openTruncating(&c, h, flag&^os.O_CREATE)
	default:
		if err = v.openExisting(h, flag&^os.O_CREATE); err == nil {
			err = v.review(&c, result{})
		}
	}
	return fileOrError(&File{h, v}, err)
}

func fileOrError(f *File, err error) (*File, error) {
	if err == nil {
		return f, nil
	}
	if f.handle != nil {
		_ = f.close() // the first error is the one to report
	}
	return nil, err
}

func (v *View) beginOpen(name string, flag int) (c call, err error) {
	const exclusive = os.O_CREATE | os.O_EXCL
	last := follow
	if flag&exclusive == exclusive || flag&syscall.O_NOFOLLOW != 0 {
		last = noFollow
	}
	c = call{kind: policy.CallOpen, write: flag&accessFlags != os.O_RDONLY || flag&os.O_TRUNC != 0}
	if c.at, err = v.resolve(name, last); err != nil {
		return c, err
	}
	at := &c.at
	if flag&os.O_CREATE != 0 && (!at.exists || at.Hidden != nil) {
		c.kind, c.write, c.creates, c.ruling = policy.CallCreate, true, true, at.Write
		if err := v.claim(&c, at, false, ""); err != nil {
			return c, err
		}
		if at.wantsDir {
			return c, syscall.EISDIR
		}
		return c, nil
	}

	switch {
	case at.Hidden != nil:
		return c, v.conceal(&c, at, syscall.ENOENT)
	case flag&exclusive == exclusive:
		return c, syscall.EEXIST
	case at.isLink():
		return c, syscall.ELOOP
	case at.isDir() && (c.write || flag&os.O_CREATE != 0):
		return c, syscall.EISDIR
	case at.exists && !at.isDir() && flag&syscall.O_DIRECTORY != 0:
		return c, syscall.ENOTDIR
	}
	if flag&accessFlags != os.O_WRONLY && !at.isDir() {
		c.ruling = at.Read
	}
	if c.write {
		c.ruling = c.ruling.And(at.Write)
	}
	// A mount's user is asked at the first change or later, when there is something to show.
	switch {
	case v.cache == nil || flag&os.O_TRUNC != 0 || !at.attr.Mode.IsRegular():
	case flag&accessFlags == os.O_WRONLY || at.draft != nil && !at.draft.existed:
		c.ruling.Asks = nil
	case c.write && v.wouldHold(at, c.ruling.Asks, false):
		c.ruling.Asks = at.Read.Asks
	}
	return c, v.present(&c)
}

// openExisting holds the lock so that no rename slips between the open and the tracking.
func (v *View) openExisting(h *handle, flag int) error {
	if flag&accessFlags != os.O_RDONLY {
		h.at.vol.changes.RLock()
		defer h.at.vol.changes.RUnlock()
	}
	return h.open(flag, 0)
}

// openTruncating also presents the open to the hooks as the truncate that it is.
func (v *View) openTruncating(open *call, h *handle, flag int) error {
	truncate := call{kind: policy.CallTruncate, at: open.at, write: true}
	if err := v.admit(&truncate); err != nil {
		return err
	}
	if err := v.change(&truncate, func() error { return h.open(flag, 0) }); err != nil {
		return err
	}
	return v.review(open, result{})
}

// Hold opens a regular file for a kernel mount, which does not learn of opens and so cannot
// know what a file will be used for. Nobody is asked: each later use is judged instead. It
// opens for writing too if that is wanted and can be had; [File.Flag] tells.
func (v *View) Hold(name string, forWriting bool) (_ *File, err error) {
	v = v.current()
	defer blame(&err, "open", name)
	wanted := os.O_RDONLY
	if forWriting {
		wanted = os.O_RDWR
	}
	if h := v.openPresumed(name, wanted); h != nil {
		h.shared = true
		return &File{h, v}, nil
	}
	c, err := v.begin(policy.CallOpen, name, theName)
	if err != nil {
		return nil, err
	}
	if err := v.present(&c); err != nil {
		return nil, err
	}
	if !c.at.attr.Mode.IsRegular() || v.hooked(policy.CallOpen) {
		return nil, syscall.EINVAL
	}
	flags := []int{os.O_RDONLY}
	if forWriting && c.at.Write.Deny == nil && v.mode(&c.at) >= mounts.Write {
		flags = []int{os.O_RDWR, os.O_WRONLY, os.O_RDONLY}
	}
	h := &handle{name: name, judgedBy: weak.Make(v.policy), at: c.at, shared: true}
	for _, h.flag = range flags {
		if err = v.openExisting(h, h.flag); err == nil {
			return &File{h, v}, nil
		}
		h.unwritable = cause(err)
	}
	return nil, err
}

// Truncate changes the size of a file, following links.
func (v *View) Truncate(name string, size int64) (err error) {
	v = v.current()
	defer blame(&err, "truncate", name)
	c, err := v.begin(policy.CallTruncate, name, follow)
	if err != nil {
		return err
	}
	c.offset = size
	switch err := v.present(&c); {
	case err != nil:
		return err
	case c.at.isDir():
		return syscall.EISDIR
	case size < 0 || !c.at.attr.Mode.IsRegular():
		return syscall.EINVAL
	}
	if drafted, err := v.changeDraftAt(&c, func(file afero.File) error { return file.Truncate(size) }); drafted {
		return err
	}
	if err := v.admit(&c); err != nil {
		return err
	}
	return v.change(&c, func() error {
		file, err := c.at.vol.FS.OpenFile(c.at.inner, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(file.Truncate(size), file.Close())
	})
}

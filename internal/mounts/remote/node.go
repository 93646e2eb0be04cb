package remote

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// maxKept is the largest file that is fetched so that its handles outlive its name.
const maxKept = 8 << 20

// A node is an open file, shared by its handles. Its methods need mu held.
type node struct {
	fs *FS

	mu   sync.RWMutex
	name string
	// entry has the size and time of the content here, and the version that it started from.
	entry Entry
	users int
	// spool holds the whole content, from the first change on.
	spool *os.File
	// dirty is set while the spool has changes that the store lacks.
	dirty bool
	// failure is why the spool, as it now is, could not be sent.
	failure error
	// opened is set once entry is, detached once the name leads elsewhere, and unlinked if
	// that was our own doing.
	opened, detached, unlinked bool
}

func (n *node) readAt(p []byte, offset int64) (int, error) {
	if n.spool != nil {
		return n.spool.ReadAt(p, offset)
	}
	count, err := n.fs.content.readAt(n.name, n.entry, p, offset)
	if errors.Is(err, syscall.ESTALE) {
		n.fs.meta.changed(n.name, nil, err)
	}
	return count, err
}

func (n *node) writeAt(p []byte, offset int64) (int, error) {
	if offset > n.fs.opts.MaxFileSize-int64(len(p)) {
		return 0, syscall.EFBIG
	}
	if err := n.fillSpool(n.entry.Size); err != nil {
		return 0, err
	}
	count, err := n.spool.WriteAt(p, offset)
	if count > 0 {
		n.edited(max(n.entry.Size, offset+int64(count)))
	}
	return count, n.spoolError(err)
}

func (n *node) truncate(size int64) error {
	if size > n.fs.opts.MaxFileSize {
		return syscall.EFBIG
	}
	if size == 0 && !n.dirty && !n.detached {
		if err := n.fs.checkUnchanged(n.name); err != nil {
			return err
		}
	}
	if err := n.fillSpool(min(size, n.entry.Size)); err != nil {
		return err
	}
	if err := n.spool.Truncate(size); err != nil {
		return n.spoolError(err)
	}
	n.edited(size)
	return nil
}

func (n *node) edited(size int64) {
	n.entry.Size, n.entry.Mtime = size, time.Now()
	n.dirty, n.failure = true, nil
	n.fs.publish(n)
}

// fillSpool makes the spool, if there is none, from so many bytes of the stored file.
func (n *node) fillSpool(size int64) error {
	if n.spool != nil {
		return nil
	}
	spool, err := NewSpool(n.fs.opts.SpoolDir)
	if err != nil {
		return err
	}
	buffer := make([]byte, min(size, BlockSize))
	for offset := int64(0); offset < size && err == nil; offset += BlockSize {
		if offset+BlockSize < size {
			n.fs.content.prefetch(n.name, n.entry, offset/BlockSize, maxAhead)
		}
		part := buffer[:min(size-offset, BlockSize)]
		if _, err = n.readAt(part, offset); err == nil {
			_, err = spool.Write(part)
			err = n.spoolError(err)
		}
	}
	if err != nil {
		discard(spool)
		return err
	}
	n.spool = spool
	return nil
}

// keepContent prepares for the loss of the stored file. Where it cannot, reads will fail with ESTALE.
func (n *node) keepContent() {
	if n.users > 0 && n.entry.Mode.IsRegular() && n.entry.Size <= maxKept {
		_ = n.fillSpool(n.entry.Size)
	}
}

// doubt has the next lookup ask the store, before a change after which the node takes over the
// stored file's version. Were that another's, its handles would overwrite or mix in their content.
func (n *node) doubt() {
	if n.opened && !n.dirty {
		n.fs.Forget(n.name)
	}
}

func (n *node) hasUnsent() bool { return n.dirty && !n.unlinked }

// send uploads the spool if it has changes.
func (n *node) send() error {
	if !n.hasUnsent() {
		return nil
	}
	entry, err := n.fs.writer.Put(n.name, n.entry, io.NewSectionReader(n.spool, 0, n.entry.Size))
	n.fs.meta.changed(n.name, &entry, err)
	if err != nil {
		n.failure = n.keepUnsent(err)
		return n.failure
	}
	n.entry, n.dirty, n.failure = entry, false, nil
	n.fs.readings.forget(n.name)
	n.fs.publish(n)
	return nil
}

// finish is send, but does not repeat an attempt whose failure has been reported.
func (n *node) finish() error {
	if n.hasUnsent() && n.failure != nil {
		return n.failure
	}
	return n.send()
}

// keepUnsent makes the spool durable, writes a note beside it, and returns the error to report.
func (n *node) keepUnsent(cause error) error {
	why := cause.Error()
	if errors.Is(cause, syscall.ESTALE) {
		why = "somebody else changed it after it was opened"
	}
	text := fmt.Sprintf("%q was not saved to %s: %s; what was written is kept in %s", n.name, n.fs.opts.Label, why, n.spool.Name())
	_ = n.spool.Sync() // the upload's error is the one to report
	_ = n.writeNote(text)
	return &Failure{mounts.Errno(cause), text}
}

// dropSpool closes the spool, and removes it unless it is the only copy of a write.
func (n *node) dropSpool() {
	switch {
	case n.spool == nil:
	case n.hasUnsent():
		n.spool.Close()
	default:
		discard(n.spool)
	}
	n.spool, n.dirty = nil, false
}

func (n *node) spoolError(err error) error { return SpoolError(n.fs.opts.SpoolDir, err) }

package vfs

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"math"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// Rules and hooks go by names, so a file that O_TMPFILE makes has one for an instant. It gets a lasting one
// as a copy that is renamed into place, and is judged as any file that is saved in that way.

const temporaryPrefix = ".mirage-tmp-"

// createTemporary makes a file in the request's directory.
func (r *request) createTemporary(perm fs.FileMode) (file *dispatcher.File, entry string, err error) {
	entry = temporaryPrefix + rand.Text()
	r.claim(link{r.node, entry})
	err = r.at(r.node, entry, func(name string) (err error) {
		file, err = r.view.OpenHandle(name, syscall.O_RDWR|syscall.O_CREAT|syscall.O_EXCL, perm)
		return err
	})
	return file, entry, err
}

func (f *filesystem) Tmpfile(interrupted <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		file, entry, err := r.createTemporary(permissions(in.Mode))
		if err != nil {
			return err
		}
		removed := r.at(r.node, entry, r.view.Unlink)
		e, err := file.Entry()
		if err = errors.Join(removed, err); err != nil {
			file.Close()
			return err
		}
		n := newNode(e.Attr)
		n.isTemporary = true
		n.unlinked.Store(true)
		out.NodeId = f.tree.addNameless(n).id
		f.fill(&out.Attr, n, e)
		if !f.plan.cached() {
			f.answerOpen(n, file, e.Attr, in.Flags, &out.OpenOut)
			return nil
		}
		file.Share()
		defer f.files.put(n, file)()
		f.files.pin(n)
		return nil
	})
}

// publish gives a temporary file its first name, and returns the copy that has it.
func (r *request) publish(source *node, entry string) (*dispatcher.File, error) {
	original, release := r.files.any(source)
	if original == nil {
		return nil, syscall.ENOENT
	}
	defer release()
	await(r.stale.dropIfCached(source)) // which has the kernel send what was written through a mapping
	attr, err := original.Attr()
	if err != nil {
		return nil, err
	}
	copied, temporary, err := r.createTemporary(attr.Mode.Perm())
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(io.NewOffsetWriter(copied, 0), io.NewSectionReader(original.Via(r.view), 0, math.MaxInt64))
	if err == nil {
		_ = copied.Chtimes(attr.Atime, attr.Mtime) // not every backend keeps times
		copied.Yield()
		err = r.at(r.node, temporary, func(from string) error {
			return r.at(r.node, entry, func(to string) error { return r.view.RenameWith(from, to, mounts.NoReplace) })
		})
	}
	if err != nil {
		return nil, errors.Join(err, copied.Close(), r.at(r.node, temporary, r.view.Unlink))
	}
	return copied, nil
}

// linkTemporary has the copy's node take over the id that the kernel has the file open by.
func (r *request) linkTemporary(source *node, entry string, out *fuse.EntryOut) error {
	copied, err := r.publish(source, entry)
	if err != nil {
		return err
	}
	e, err := copied.Entry()
	if err != nil {
		return errors.Join(err, copied.Close())
	}
	n := r.tree.succeed(source, link{r.node, entry}, e)
	r.locks.closed(source, func(*lockOwner) bool { return true })
	r.files.handOver(source, n, copied)
	n.noteOwnChange(stampOf(e.Attr))
	out.NodeId = n.id
	r.fill(&out.Attr, n, e)
	return nil
}

// handOver gives a node's successor its open, and file in place of what that was open on.
func (t *heldFiles) handOver(old, n *node, file *dispatcher.File) {
	t.mu.Lock()
	if len(old.opens) == 0 {
		t.mu.Unlock()
		file.Share()
		t.put(n, file)()
		t.drop(old)
		return
	}
	o := old.opens[0] // there is one, since a further open shares it
	o.node, o.file, file = n, file, o.file
	n.opens, old.opens = old.opens, nil
	n.isOpen.Store(true)
	t.mu.Unlock()
	file.Close()
}

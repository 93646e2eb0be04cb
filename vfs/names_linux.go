package vfs

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

func (f *filesystem) Lookup(interrupted <-chan struct{}, header *fuse.InHeader, entry string, out *fuse.EntryOut) fuse.Status {
	return f.serve(interrupted, header, func(r *request) error {
		dir := r.node.dir
		epoch := dir.epoch.Load()
		err := r.at(r.node, entry, func(name string) error {
			e, err := r.view.Lookup(name)
			if err != nil {
				return err
			}
			return r.introduceFound(link{r.node, entry}, name, e, epoch, true, out)
		})
		if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) {
			return syscall.ESTALE // the directory has been replaced, and the kernel looks it up again
		}
		if errors.Is(err, fs.ErrNotExist) && dir.epoch.Load() == epoch && !dir.watch.recheck {
			out.SetEntryTimeout(r.trusted(dir.watch.timeout)) // with no node, this caches the absence
			return nil
		}
		return err
	})
}

// introduceFound takes the directory's epoch from before e was read.
func (r *request) introduceFound(at link, name string, e dispatcher.Entry, epoch uint32, pin bool, out *fuse.EntryOut) (err error) {
	var file *dispatcher.File
	if pin {
		if file, e, err = r.pinFound(at, name, e); err != nil {
			return err
		}
	}
	n := r.introduce(at, name, e, out)
	if file != nil {
		r.files.offer(n, file)
	}
	if e.Name != at.name { // another spelling, which no notice will name
		n.blind.Store(true)
	} else if at.parent.dir.epoch.Load() == epoch {
		r.allowCaching(at, n, out)
	}
	return nil
}

func (f *filesystem) allowCaching(at link, n *node, out *fuse.EntryOut) {
	around := at.parent.dir.watch
	if !around.recheck || n.dir != nil {
		out.SetEntryTimeout(f.trusted(around.timeout))
	}
	out.SetAttrTimeout(f.trusted(min(around.timeout, f.tree.timeout(n))))
}

// watchLinked watches a file that has several names, and returns its entry as of then.
func (f *filesystem) watchLinked(n *node, name string, e dispatcher.Entry) dispatcher.Entry {
	if e.Attr.Links == nil {
		return e
	}
	started, covered := f.watches.addFile(n, name)
	if !covered {
		n.blind.Store(true)
	}
	if started {
		if again, err := f.quiet.Lookup(name); err == nil && identify(again.Attr) == n.identity {
			e.Attr = again.Attr
		}
	}
	return e
}

// doubtNames follows the news that a node's name leads elsewhere. The kernel opens without asking, so
// if no notice is on its way it would never look again.
func (f *filesystem) doubtNames(n *node) {
	for _, at := range f.tree.namesOf(n) {
		f.stale.later(at, anyDoubt)
	}
}

// introduce counts a look-up of the node for e, and fills in an answer that is not to be cached.
func (f *filesystem) introduce(at link, name string, e dispatcher.Entry, out *fuse.EntryOut) *node {
	n := f.tree.reuse(at, e)
	if n == nil {
		fresh := newNode(e.Attr)
		if fresh.dir != nil {
			f.considerLane(fresh, name)
		}
		if fresh.dir != nil && f.watches.add(fresh, name) {
			if again, err := f.quiet.Lookup(name); err == nil && identify(again.Attr) == fresh.identity {
				e.Attr = again.Attr
			}
		}
		if n = f.tree.add(at, e, fresh); n != fresh {
			f.watches.remove(fresh)
		}
	}
	out.NodeId = n.id
	f.fill(&out.Attr, n, f.watchLinked(n, name, e))
	return n
}

// changeEntry runs a request that makes or removes an entry of its directory, and whose echo is of the given kind.
func (f *filesystem) changeEntry(
	interrupted <-chan struct{}, header *fuse.InHeader, entry string, op detail.Op, change func(*request) error,
) fuse.Status {
	var at link
	defer func() { f.echoes.end(at) }() // by when the notices have been taken in
	return f.serve(interrupted, header, func(r *request) error {
		defer occupy(r.node)()
		at = link{r.node, entry}
		r.claim(at)
		f.echoes.expect(at, op)
		err := change(r)
		if err == nil {
			return nil
		}
		_, refused := errors.AsType[*policy.Refusal](err) // a post hook refuses what has been done
		if heard := f.echoes.end(at); heard || refused {
			r.stale.later(at, anyDoubt)
		}
		return err
	})
}

// makeEntry makes an entry by its path, and tells the kernel what it is.
func (r *request) makeEntry(entry string, out *fuse.EntryOut, create func(name string) error) error {
	if err := r.at(r.node, entry, create); err != nil {
		return err
	}
	return r.at(r.node, entry, func(name string) error {
		e, err := r.lookAfter().Lookup(name)
		if err == nil {
			r.introduceNew(link{r.node, entry}, name, e, out)
		}
		return err
	})
}

// introduceNew never takes a new entry for the old one whose inode number it has got. Its answer can
// always be cached: the directory is busy, so every notice about it is checked afterwards.
func (f *filesystem) introduceNew(at link, name string, e dispatcher.Entry, out *fuse.EntryOut) *node {
	f.tree.remove(at, f.tree.child(at))
	n := f.introduce(at, name, e, out)
	n.noteOwnChange(stampOf(e.Attr))
	f.allowCaching(at, n, out)
	return n
}

func (f *filesystem) Mkdir(interrupted <-chan struct{}, in *fuse.MkdirIn, entry string, out *fuse.EntryOut) fuse.Status {
	return f.changeEntry(interrupted, &in.InHeader, entry, detail.Created, func(r *request) error {
		return r.makeEntry(entry, out, func(name string) error { return r.view.Mkdir(name, permissions(in.Mode)) })
	})
}

func (f *filesystem) Mknod(interrupted <-chan struct{}, in *fuse.MknodIn, entry string, out *fuse.EntryOut) fuse.Status {
	return f.changeEntry(interrupted, &in.InHeader, entry, detail.Created, func(r *request) error {
		return r.makeEntry(entry, out, func(name string) error {
			if mode := posix.FileMode(in.Mode); !mode.IsRegular() {
				return r.view.Mknod(name, mode)
			}
			file, err := r.view.OpenHandle(name, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_EXCL, permissions(in.Mode))
			if err != nil {
				return err
			}
			return file.Close()
		})
	})
}

func permissions(mode uint32) fs.FileMode { return posix.FileMode(mode) &^ fs.ModeType }

func (f *filesystem) Symlink(interrupted <-chan struct{}, header *fuse.InHeader, text, entry string, out *fuse.EntryOut) fuse.Status {
	return f.changeEntry(interrupted, header, entry, detail.Created, func(r *request) error {
		return r.makeEntry(entry, out, func(name string) error { return r.view.Symlink(text, name) })
	})
}

// checkedEcho is for a change that also bears on the file's other names.
const checkedEcho detail.Op = 0

func (f *filesystem) Link(interrupted <-chan struct{}, in *fuse.LinkIn, entry string, out *fuse.EntryOut) fuse.Status {
	return f.changeEntry(interrupted, &in.InHeader, entry, checkedEcho, func(r *request) error {
		source := r.tree.get(in.Oldnodeid)
		if source.isTemporary {
			return r.linkTemporary(source, entry, out)
		}
		return r.makeEntry(entry, out, func(name string) error {
			return r.at(source, "", func(oldname string) error { return r.view.Link(oldname, name) })
		})
	})
}

func (f *filesystem) Readlink(interrupted <-chan struct{}, header *fuse.InHeader) ([]byte, fuse.Status) {
	var text string
	status := f.serve(interrupted, header, func(r *request) error {
		return r.at(r.node, "", func(name string) (err error) {
			text, err = r.view.Readlink(name)
			return err
		})
	})
	return []byte(text), status
}

func (f *filesystem) Unlink(interrupted <-chan struct{}, header *fuse.InHeader, entry string) fuse.Status {
	return f.changeEntry(interrupted, header, entry, detail.Removed, func(r *request) error { return r.removeEntry(entry, r.view.Unlink) })
}

func (f *filesystem) Rmdir(interrupted <-chan struct{}, header *fuse.InHeader, entry string) fuse.Status {
	return f.changeEntry(interrupted, header, entry, detail.Removed, func(r *request) error { return r.removeEntry(entry, r.view.Rmdir) })
}

func (r *request) removeEntry(entry string, remove func(name string) error) error {
	at := link{r.node, entry}
	victim := r.tree.child(at)
	settle, err := r.outlive(victim)
	if err != nil {
		return err
	}
	defer settle()
	if err = r.at(r.node, entry, remove); err == nil {
		r.tree.remove(at, victim)
	}
	return err
}

// outlive opens a file that is about to lose a name, since in the cached mode nobody tells us
// whether it is in use. If it has no name left when settle is called, it stays open until the
// kernel forgets it.
func (r *request) outlive(victim *node) (settle func(), err error) {
	if victim == nil || !victim.kind.IsRegular() {
		return func() {}, nil
	}
	release := func() {}
	if r.plan.cached() {
		switch _, releaseHeld, err := r.hold(victim, true); {
		case err == nil:
			release = releaseHeld
		case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
			return nil, err // after any other failure, nobody can be using it either
		}
	}
	return func() {
		if victim.nameless.Load() {
			victim.unlinked.Store(true)
			r.files.pin(victim)
		}
		release()
	}, nil
}

func (f *filesystem) Rename(interrupted <-chan struct{}, in *fuse.RenameIn, oldEntry, newEntry string) fuse.Status {
	return f.serve(interrupted, &in.InHeader, func(r *request) error {
		from, to := link{r.node, oldEntry}, link{r.tree.get(in.Newdir), newEntry}
		flags := mounts.RenameFlags(in.Flags)
		defer occupy(from.parent)()
		defer occupy(to.parent)()
		r.claim(from, to)
		if flags == 0 {
			settle, err := r.outlive(r.tree.child(to))
			if err != nil {
				return err
			}
			defer settle()
		}

		moved := false
		commit := func(rename func() error) error {
			r.renames.Lock()
			defer r.renames.Unlock()
			err := rename()
			if moved = err == nil; moved {
				r.tree.move(from, to, flags == mounts.Exchange)
			}
			return err
		}
		err := r.at(from.parent, oldEntry, func(oldname string) error {
			return r.at(to.parent, newEntry, func(newname string) error { return r.view.RenameInside(commit, oldname, newname, flags) })
		})
		if err == nil {
			r.files.settleIn(r.tree.child(to))
			r.followLane(r.tree.child(to))
			r.followLane(r.tree.child(from))
		} else if moved { // a post hook refused, and the kernel believes that nothing moved
			r.stale.dropEntry(from)
			r.stale.dropEntry(to)
			r.stale.later(from, anyDoubt)
			r.stale.later(to, anyDoubt)
		}
		return err
	})
}

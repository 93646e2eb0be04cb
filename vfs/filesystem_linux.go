package vfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"path"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A filesystem turns the kernel's requests into calls on a view. What it leaves out answers
// ENOSYS, and the kernel then does without: it copies by read and write, for one.
type filesystem struct {
	fuse.RawFileSystem

	view *dispatcher.View
	// quiet looks at files for the sake of the caches, unseen by hooks and the record.
	quiet             *dispatcher.View
	detach, leaveSlot func()
	plan              plan

	tree      *tree
	renames   sync.RWMutex
	files     *heldFiles
	locks     *lockTable
	watches   *watches
	relay     *relay
	echoes    echoes
	stale     *invalidator
	processes *processes
	lanes     Lanes
	numbers   inodeNumbers
	cookies   maphash.Seed
	// sandboxed is set for a mount of [Serve].
	sandboxed bool
	// kernelMinor is the version of the protocol that the kernel offered.
	kernelMinor *atomic.Uint32

	// serving ends when the mount does; finished has always ended.
	serving, finished context.Context
	stop              context.CancelFunc
}

func newFilesystem(view *dispatcher.View, opts Options, sandboxed bool) (*filesystem, error) {
	rootPath, err := view.Quiet().Realpath(path.Clean("/" + opts.Root))
	if err != nil {
		return nil, fmt.Errorf("the directory to show cannot be used: %w", err)
	}
	top, err := view.Quiet().Lookup(rootPath)
	if err != nil || !top.Attr.Mode.IsDir() {
		return nil, fmt.Errorf("%s is not a directory that can be shown", rootPath)
	}

	view = view.WithDrafts()
	root := newNode(top.Attr)
	f := &filesystem{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		tree:          newTree(rootPath, root), locks: newLockTable(), processes: &processes{proc: opts.Proc, open: opts.OpenProcess},
		numbers: inodeNumbers{rootDevice: top.Attr.Dev}, cookies: maphash.MakeSeed(), sandboxed: sandboxed, quiet: view.Quiet(), lanes: opts.Lanes,
	}
	f.files = newHeldFiles(func(n *node) (*dispatcher.File, error) { return f.openNode(f.view, n, false) })
	f.serving, f.stop = context.WithCancel(context.Background())
	finished, finish := context.WithCancel(context.Background())
	finish()
	f.finished = finished

	under := mountsUnder(view, rootPath)
	f.stale, f.relay = newInvalidator(f), newRelay(f)
	f.watches = &watches{fs: f, noticesSuffice: sandboxed || opts.Cached}
	f.watches.follow(under)
	f.watches.add(root, rootPath)
	f.plan = makePlan(view, under, opts, f.watches)
	f.view, f.detach = view.Attach(kernel{f.stale, f.processes})
	f.files.view = f.view
	if f.leaveSlot, err = view.Session().Policy.Add(f); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// kernel is what the dispatcher knows of this mount.
type kernel struct {
	*invalidator
	*processes
}

func (f *filesystem) close() {
	f.stop()
	f.detach()
	f.leaveSlot()
	f.relay.close()
	f.stale.close()
	f.watches.close()
	f.locks.close()
	f.files.close()
	f.processes.close()
}

// A request is one of the kernel's, on its way through the view.
type request struct {
	*filesystem
	callContext callContext
	// view is for this caller, and node is what the request is about.
	view *dispatcher.View
	node *node
	// open, if set, stands in for the node's name.
	open *dispatcher.File
	// spared, if set, must not be invalidated before the answer.
	spared *node
	// claimed are the names that it changes.
	claimed []link
}

func (r *request) claim(links ...link) {
	r.claimed = append(r.claimed, links...)
	r.relay.claim(links, 1)
}

// serve runs a request's handler and turns its error into the answer.
func (f *filesystem) serve(interrupted <-chan struct{}, header *fuse.InHeader, handle func(*request) error) fuse.Status {
	r := &request{filesystem: f, node: f.tree.get(header.NodeId)}
	if r.node == nil {
		return fuse.Status(syscall.ESTALE)
	}
	r.callContext = callContext{fs: f, interrupted: interrupted, pid: int(header.Pid)}
	r.view = f.view.As(&r.callContext, policy.Caller{Door: policy.DoorFUSE, PID: int(header.Pid)})

	if header.Opcode == opcodeRead { // its pages stay locked until it is answered
		defer occupy(r.node)()
	}
	err := handle(r)
	switch header.Opcode {
	case opcodeGetXattr, opcodeFlush: // these are many, and tell nothing
	case opcodeWrite, opcodeSetAttr: // likewise
		f.relay.outwaitStart()
	default:
		r.beforeAnswer(header.Opcode)
	}
	if r.claimed != nil {
		f.relay.claim(r.claimed, -1)
	}
	if abandoned := r.callContext.finish(); abandoned && err != nil {
		return fuse.EINTR
	}
	return fuse.Status(mounts.Errno(err))
}

// at calls act with the path of a node, or of an entry in it. If that fails because a rename
// took the path away in the meantime, it tries again with the new one.
func (f *filesystem) at(n *node, entry string, act func(name string) error) error {
	for {
		name := f.tree.path(n, entry)
		if name == "" {
			return syscall.ESTALE
		}
		err := act(name)
		if !isMisplaced(err) || f.settledPath(n, entry) == name {
			return err
		}
	}
}

func isMisplaced(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE) || errors.Is(err, syscall.ENOTDIR)
}

// settledPath is tree.path once the tree agrees with every rename that has been made.
func (f *filesystem) settledPath(n *node, entry string) string {
	f.renames.RLock()
	defer f.renames.RUnlock()
	return f.tree.path(n, entry)
}

// overtaken reports whether a request has changed, or may be changing, a link since it was
// found to have that path and node.
func (f *filesystem) overtaken(at link, name string, known *node) bool {
	return at.parent.isBusy() || f.settledPath(at.parent, at.name) != name || f.tree.child(at) != known
}

// Forget drops a node that the kernel no longer knows.
func (f *filesystem) Forget(id, lookups uint64) {
	if n := f.tree.forget(id, lookups); n != nil {
		f.watches.remove(n)
		f.files.drop(n)
	}
}

func (f *filesystem) StatFs(interrupted <-chan struct{}, header *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	return f.serve(interrupted, header, func(r *request) error {
		if r.isDiverted() {
			return syscall.ESTALE
		}
		usage, _, err := f.quiet.Statfs(cmp.Or(f.tree.path(r.node, ""), f.tree.rootPath))
		*out = fuse.StatfsOut{
			Blocks: usage.Blocks, Bfree: usage.FreeBlocks, Bavail: usage.Available, Files: usage.Files, Ffree: usage.FreeFiles,
			Bsize: uint32(usage.BlockSize), Frsize: uint32(usage.BlockSize), NameLen: syscall.NAME_MAX,
		}
		return err
	})
}

package dispatcher

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"
	"weak"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A handle is an open file, which several callers may share.
type handle struct {
	name string
	flag int
	// backend is nil for a directory.
	backend afero.File
	// unwritable is why the backend would not open a held file for writing.
	unwritable error
	// born is set if only a draft had the file when it was opened. Backend is then the draft's.
	born *draft
	// mayBeRenamed is set if it looks like the temporary file of a save.
	mayBeRenamed bool

	mu sync.Mutex
	at target
	// successor is the backend's file, once that draft has landed.
	successor afero.File
	// judgedBy is the policy behind at's decision, or nil once a rename has left that behind. A mount keeps
	// files open for good, and they must not keep each policy that there has been.
	judgedBy weak.Pointer[inforce.Policy]
	// asked holds the rules whose asks were approved, for the process askedFor. Unless the
	// file is shared, that covers whoever it hands the file to.
	asked    []*rules.PathRule
	askedFor int
	shared   bool
	written  bool
	closed   bool
	// unread holds the rest of a directory that is being listed.
	unread []Entry
	listed bool
}

func (h *handle) open(flag int, perm fs.FileMode) error {
	if d := h.at.draft; d != nil && !d.existed {
		h.openDraft(d)
		return nil
	}
	flag &= backendFlags
	if h.at.vol.exact && h.at.exists && h.at.attr.Mode.IsRegular() {
		flag |= syscall.O_NONBLOCK // it means nothing for a regular file, and spares a disk a second look
	}
	backend, err := h.at.vol.FS.OpenFile(h.at.inner, flag, perm)
	if err != nil {
		return err
	}
	h.backend = backend
	if flag&accessFlags != os.O_RDONLY {
		h.at.vol.track(h)
	}
	return nil
}

func (h *handle) close() error {
	h.mu.Lock()
	closed, vol := h.closed, h.at.vol
	h.closed = true
	h.mu.Unlock()
	switch {
	case closed:
		return fs.ErrClosed
	case h.backend == nil:
		return nil
	}
	vol.untrack(h)
	if own := h.own(); h.born == nil || own != h.backend {
		return own.Close()
	}
	return nil
}

// follow takes the handle along if a rename has moved its file.
func (h *handle) follow(from, to string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	rest, moved := posix.Within(from, h.at.path)
	if moved {
		h.at.path, h.at.aliases, h.judgedBy = path.Join(to, rest), nil, weak.Pointer[inforce.Policy]{}
	}
	return moved
}

func (h *handle) path() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.at.path
}

// current is [View.current] for a call on an open file.
func (f *File) current() *File {
	if v := f.view.current(); v != f.view {
		return f.Via(v)
	}
	return f
}

// begin starts a call on the open file, under the rules that hold for its present name.
//
// Preconditions: f comes from [File.current]. Locks: handle.mu, but not while it judges.
func (f *File) begin(kind policy.Call) (call, error) {
	h, v := f.handle, f.view
	h.mu.Lock()
	c := call{kind: kind, at: h.at, write: kind.Changes()}
	stale, closed, asked := h.judgedBy.Value() != v.policy, h.closed, h.asked
	if h.shared && h.askedFor != v.caller.PID {
		asked = nil
	}
	h.mu.Unlock()
	if closed {
		return c, fs.ErrClosed
	}

	if stale || c.at.Waived {
		v.judge(&c.at, c.at.isDir())
		if c.at.Hidden != nil {
			return c, v.conceal(&c, &c.at, syscall.EACCES)
		}
		h.mu.Lock()
		if h.at.path == c.at.path {
			h.at.Decision, h.judgedBy = c.at.Decision, weak.Make(v.policy)
		}
		h.mu.Unlock()
	}
	if c.ruling = c.at.Read; c.write {
		c.ruling = c.at.Write
	}
	if len(c.ruling.Asks) > 0 {
		answered := func(rule *rules.PathRule) bool { return slices.Contains(asked, rule) }
		c.ruling.Asks = slices.DeleteFunc(slices.Clone(c.ruling.Asks), answered)
	}
	return c, nil
}

// admit judges a call on the open file, and remembers the asks that were approved.
func (f *File) admit(c *call) error {
	if err := f.view.admit(c); err != nil {
		return err
	}
	if h := f.handle; len(c.ruling.Asks) > 0 {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.askedFor != f.view.caller.PID {
			h.asked, h.askedFor = nil, f.view.caller.PID
		}
		h.asked = slices.Concat(h.asked, c.ruling.Asks)
	}
	return nil
}

// change judges and makes a change through the open file. If a rename comes between the
// two, it starts again under the new name.
func (f *File) change(kind policy.Call, offset int64, data []byte, act func(afero.File) error) error {
	f = f.current()
	for {
		c, err := f.begin(kind)
		if err != nil {
			return err
		}
		c.offset, c.data = offset, data
		if drafted, err := f.changeDraft(&c, act); drafted {
			return err
		}
		if err := f.admit(&c); err != nil {
			return err
		}
		if kind != policy.CallSetAttr && f.flag&accessFlags == os.O_RDONLY {
			return cmp.Or[error](f.unwritable, syscall.EBADF)
		}

		c.at.vol.changes.RLock()
		moved := f.path() != c.at.path
		if !moved {
			err = f.view.apply(&c, func() error { return act(f.own()) })
		}
		c.at.vol.changes.RUnlock()
		switch {
		case err != nil:
			return err
		case moved:
			continue
		}

		isNews := true
		if kind == policy.CallWrite {
			isNews = f.firstWrite()
		}
		if isNews {
			f.view.record(&c, 0, nil)
		}
		f.view.announce(&c, func() mounts.Attr {
			attr, _ := f.Attr() // without it, only the path is announced
			return attr
		})
		return f.view.review(&c, result{})
	}
}

// firstWrite lets one entry in the record stand for all of a handle's writes. It is the
// first, so that a crash cannot leave a write unrecorded.
func (h *handle) firstWrite() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := !h.written
	h.written = true
	return first
}

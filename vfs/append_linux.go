package vfs

import (
	"os"
	"slices"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/mirage-mount/mirage-mount/dispatcher"
)

// The kernel splits a write that goes through its pages where it leaves one that is not cached, and the
// host's append could land between the parts. So the parts of an append are joined again. They come one
// after the other, since the file stays locked for the whole call.

const (
	maxJoined = 4 * maxTransfer
	// joinTime is how long the rest is awaited. It fails to come only if the caller dies or its buffer faults.
	joinTime = time.Second
)

// A splitAppend is the parts of an append that have come so far.
type splitAppend struct {
	first fuse.WriteIn
	data  []byte
	total int
	timer *time.Timer
}

func (s *splitAppend) isContinuedBy(in *fuse.WriteIn) bool {
	return in.Pid == s.first.Pid && in.Offset == s.first.Offset+uint64(len(s.data))
}

// appendWhole returns how much of data counts as written.
func (r *request) appendWhole(file *dispatcher.File, in *fuse.WriteIn, data []byte) (int, error) {
	split := r.node.split.Swap(nil)
	if split != nil {
		split.timer.Stop()
		if !split.isContinuedBy(in) {
			_, _ = r.appendTo(file, split.first.Offset, split.data) // nobody is left to tell
			split = nil
		}
	}
	if split == nil {
		total := r.lengthIfSplit(in, len(data))
		if total == 0 {
			return r.appendTo(file, in.Offset, data)
		}
		split = &splitAppend{first: *in, total: total}
	}

	joined := &splitAppend{first: split.first, data: slices.Concat(split.data, data), total: split.total}
	if len(joined.data) < joined.total && endsOnPage(in, len(data)) {
		f, n := r.filesystem, r.node
		joined.timer = time.AfterFunc(joinTime, func() { f.abandon(n, joined) })
		n.split.Store(joined)
		return len(data), nil
	}
	written, err := r.appendTo(file, joined.first.Offset, joined.data)
	return max(written-len(split.data), 0), err
}

func endsOnPage(in *fuse.WriteIn, size int) bool {
	return (in.Offset+uint64(size))%uint64(os.Getpagesize()) == 0
}

// lengthIfSplit returns the length of the call that a write is the first part of, or 0. Under a hook it is
// not joined, since the caller would be told that a part was written which the hook then refuses.
func (r *request) lengthIfSplit(in *fuse.WriteIn, size int) int {
	if !endsOnPage(in, size) || r.plan.writesHooked {
		return 0
	}
	call, known := r.processes.blockedIn(int(in.Pid))
	if !known {
		return 0
	}
	total := r.processes.writeLength(int(in.Pid), call)
	if total > uint64(size) && total <= maxJoined {
		return int(total)
	}
	return 0
}

// abandon stores the parts of an append whose rest has not come.
func (f *filesystem) abandon(n *node, split *splitAppend) {
	if f.serving.Err() != nil {
		return
	}
	if !n.split.CompareAndSwap(split, nil) {
		return
	}
	f.changeContent(nil, &split.first.InHeader, split.first.Fh, func(r *request, file *dispatcher.File) error {
		_, err := r.appendTo(file, split.first.Offset, split.data)
		return err
	})
}

// appendTo does not take the kernel's word for where the file ends. That is the last size it
// heard, and writing there would overwrite whatever has been appended from outside since.
func (r *request) appendTo(file *dispatcher.File, offset uint64, data []byte) (int, error) {
	n, err := file.WriteAtEnd(data)
	attr, statErr := file.Attr()
	if statErr != nil || attr.Size != int64(offset)+int64(n) {
		r.stale.dropContent(r.node) // its pages have the bytes in the wrong place
	}
	return n, err
}

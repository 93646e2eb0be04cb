package ram

import (
	"iter"
	"math"
	"math/bits"
	"syscall"
)

// A page grows by doubling, from minPage to pageSize bytes, so a small file stays small.
// Whatever a page holds past the end of its file is zero.
const (
	pageSize = 64 << 10
	minPage  = 64
)

// The modes of fallocate that Allocate knows.
const (
	keepSize  = 0x01
	punchHole = 0x02
	zeroRange = 0x10
)

// A span is the part of one page that a range of a file covers.
type span struct {
	page       int64
	start, end int
}

func spans(offset, length int64) iter.Seq[span] {
	return func(yield func(span) bool) {
		for length > 0 {
			start := offset % pageSize
			size := min(length, pageSize-start)
			if !yield(span{offset / pageSize, int(start), int(start + size)}) {
				return
			}
			offset, length = offset+size, length-size
		}
	}
}

// growth returns the length that a page needs to hold s, and what that would cost.
func (n *inode) growth(s span) (length int, cost int64) {
	have := len(n.pages[s.page])
	if s.end <= have {
		return have, 0
	}
	length = max(minPage, 1<<bits.Len(uint(s.end-1)))
	cost = int64(length - have)
	if have == 0 {
		cost += entryCost
	}
	return length, cost
}

// reserve makes the page of s long enough.
func (f *FS) reserve(n *inode, s span) error {
	length, cost := n.growth(s)
	if cost == 0 {
		return nil
	}
	if err := f.charge(cost); err != nil {
		return err
	}
	if n.pages == nil {
		n.pages = map[int64][]byte{}
	}
	page := make([]byte, length)
	kept := copy(page, n.pages[s.page])
	n.pages[s.page] = page
	n.stored += int64(length - kept)
	return nil
}

func (n *inode) read(p []byte, offset int64) int {
	length := max(0, min(int64(len(p)), n.attr.Size-offset))
	for s := range spans(offset, length) {
		part, page := p[:s.end-s.start], n.pages[s.page]
		clear(part[copy(part, page[min(s.start, len(page)):]):])
		p = p[len(part):]
	}
	return int(length)
}

// write stores as much of p as fits.
func (f *FS) write(n *inode, p []byte, offset int64) (written int, err error) {
	if offset > math.MaxInt64-int64(len(p)) {
		return 0, syscall.EFBIG
	}
	for s := range spans(offset, int64(len(p))) {
		if err = f.reserve(n, s); err != nil {
			break
		}
		written += copy(n.pages[s.page][s.start:s.end], p[written:])
	}
	if written > 0 {
		n.attr.Size = max(n.attr.Size, offset+int64(written))
		n.modified()
	}
	return written, err
}

func (f *FS) truncate(n *inode, size int64) {
	if size <= n.attr.Size {
		f.punch(n, size, math.MaxInt64)
	}
	n.attr.Size = size
	n.modified()
}

// punch zeroes the bytes from start to end, and frees the pages that lie between them.
func (f *FS) punch(n *inode, start, end int64) {
	for index, page := range n.pages {
		from, to := max(start-index*pageSize, 0), min(end-index*pageSize, int64(len(page)))
		switch {
		case from == 0 && to == int64(len(page)):
			delete(n.pages, index)
			n.stored -= to
			f.used -= to + entryCost
		case from < to:
			clear(page[from:to])
		}
	}
	if len(n.pages) == 0 {
		n.pages = nil
	}
}

func (f *FS) allocate(n *inode, mode uint32, offset, length int64) error {
	switch {
	case offset < 0 || length <= 0:
		return syscall.EINVAL
	case offset > math.MaxInt64-length:
		return syscall.EFBIG
	}
	switch mode {
	case 0, keepSize:
		if err := f.reserveAll(n, offset, length); err != nil {
			return err
		}
	case punchHole | keepSize, zeroRange, zeroRange | keepSize:
		f.punch(n, offset, offset+length)
	default:
		return syscall.ENOTSUP
	}
	if mode&keepSize == 0 {
		n.attr.Size = max(n.attr.Size, offset+length)
	}
	n.modified()
	return nil
}

// reserveAll reserves a whole range, or nothing.
func (f *FS) reserveAll(n *inode, offset, length int64) error {
	var total int64
	for s := range spans(offset, length) {
		_, cost := n.growth(s)
		if total += cost; total > f.capacity-f.used {
			return syscall.ENOSPC
		}
	}
	for s := range spans(offset, length) {
		if err := f.reserve(n, s); err != nil {
			return err
		}
	}
	return nil
}

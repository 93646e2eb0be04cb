package limits

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// leastFileSize is what a file counts for even if it is empty.
	leastFileSize = 4096
	// maxDepth bounds the descriptors that a count holds.
	maxDepth = 128
)

// A tally measures how much some directories on one filesystem have grown. It needs no count at the
// start, since a file's birth tells whether it is new.
type tally struct {
	device uint64
	dirs   []string
	// since is the start, in nanoseconds.
	since int64
	// old is what the files from before the start held at the first count.
	old     int64
	counted bool
}

// added returns 0 if ctx ends first.
func (t *tally) added(ctx context.Context) int64 {
	c := count{tally: t, ctx: ctx, seen: map[uint64]bool{}}
	for _, dir := range t.dirs {
		c.add(unix.AT_FDCWD, dir+"/.", 0)
	}
	if ctx.Err() != nil {
		return 0
	}
	if !t.counted {
		t.old, t.counted = c.all-c.young, true
	}
	return c.all - t.old
}

type count struct {
	*tally
	ctx        context.Context
	seen       map[uint64]bool
	all, young int64
}

// add follows no link, since the sandbox owns these directories.
func (c *count) add(parent int, name string, depth int) {
	var st unix.Statx_t
	err := unix.Statx(parent, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT|unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &st)
	isDir := st.Mode&unix.S_IFMT == unix.S_IFDIR
	if err != nil || c.seen[st.Ino] || isDir && unix.Mkdev(st.Dev_major, st.Dev_minor) != c.device {
		return
	}
	if isDir || st.Nlink > 1 {
		c.seen[st.Ino] = true
	}
	born, bytes := st.Ctime, max(int64(st.Blocks)*512, leastFileSize)
	if st.Mask&unix.STATX_BTIME != 0 {
		born = st.Btime
	}
	if c.all += bytes; time.Unix(born.Sec, int64(born.Nsec)).UnixNano() >= c.since {
		c.young += bytes
	}
	if isDir && depth < maxDepth && c.ctx.Err() == nil {
		c.addEntries(parent, name, depth)
	}
}

func (c *count) addEntries(parent int, name string, depth int) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(1024)
		for _, entry := range names {
			c.add(fd, entry, depth+1)
		}
		if err != nil {
			return
		}
	}
}

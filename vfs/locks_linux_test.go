package vfs_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Three owners on the mount and one on the host lock ranges at random, and four on a plain file do the same.
func TestRangeLocksAgreeWithADisk(t *testing.T) {
	inBothModes(t, setup{script: "touch f plain"}, func(f *fixture) {
		var ours, theirs []*os.File
		for _, dir := range []string{f.mount, f.mount, f.mount, f.host} {
			ours, theirs = append(ours, must(os.OpenFile(dir+"/f", os.O_RDWR, 0))), append(theirs, must(os.OpenFile(f.host+"/plain", os.O_RDWR, 0)))
			defer ours[len(ours)-1].Close()
			defer theirs[len(theirs)-1].Close()
		}
		r := rand.New(rand.NewPCG(1, 2))
		for step := range 1500 {
			owner, kind := r.IntN(len(ours)), []int16{unix.F_RDLCK, unix.F_WRLCK, unix.F_UNLCK, unix.F_UNLCK}[r.IntN(4)]
			lock := unix.Flock_t{Type: kind, Start: r.Int64N(24), Len: r.Int64N(8)}
			got, want := unix.FcntlFlock(ours[owner].Fd(), unix.F_OFD_SETLK, &lock), unix.FcntlFlock(theirs[owner].Fd(), unix.F_OFD_SETLK, &lock)
			if !errors.Is(got, want) {
				f.Fatalf("step %d: owner %d asks for %+v and gets %v, but on a disk %v", step, owner, lock, got, want)
			}
		}
	})
}

// A plain mount may not trace its callers where Yama restricts that.
func TestALockEndsWithItsFileWithoutTracing(t *testing.T) {
	f := mount(t, setup{script: "touch f", untraced: true})
	const isFree = `flock -n "$HOST/f" echo free || echo held`
	f.expect("exec 9<f; flock 9; sleep 0.1; "+isFree+`; exec 9<&-; flock -w 30 "$HOST/f" echo free`, "held\nfree")
}

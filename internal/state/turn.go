package state

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// TakeTurn waits until no other process is between TakeTurn and done for that file, which exists
// only meanwhile. A process that dies has had its turn.
func TakeTurn(path string) (done func(), err error) {
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err == nil && stillAt(file, path) {
			return func() {
				_ = os.Remove(path) // one that stays is only used again
				file.Close()
			}, nil
		}
		if file.Close(); err != nil && !errors.Is(err, syscall.EINTR) {
			return nil, &os.PathError{Op: "lock", Path: path, Err: err}
		}
	}
}

// TakeTurnAt is [TakeTurn] among those who mount and unmount at a mountpoint.
func (d Dirs) TakeTurnAt(mountpoint string) (done func(), err error) {
	dir, err := d.MakeState("live")
	if err != nil {
		return nil, err
	}
	return TakeTurn(filepath.Join(dir, strings.TrimSuffix(recordName(mountpoint), ".json")+".lock"))
}

package state

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
)

// TakeTurn waits until no other process is between TakeTurn and done for that file, which exists
// only meanwhile. A process that dies has had its turn.
func TakeTurn(path string) (done func(), err error) {
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if err := filelock.Lock(file, filelock.Exclusive); err != nil {
			file.Close()
			return nil, err
		}
		if stillAt(file, path) {
			return func() {
				_ = os.Remove(path) // one that stays is only used again
				_ = filelock.Release(file)
			}, nil
		}
		file.Close()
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

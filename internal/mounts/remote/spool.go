package remote

import (
	"errors"
	"os"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
)

const (
	spoolPrefix = "file-"
	// noteSuffix ends the name of the file that says where a spool file was meant to go.
	noteSuffix = ".txt"
)

// NewSpool makes an empty private file in dir. Its lock tells that it is in use.
func NewSpool(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, SpoolError(dir, err)
	}
	spool, err := os.CreateTemp(dir, spoolPrefix)
	if err == nil {
		_ = filelock.Lock(spool, filelock.Exclusive) // without it the file is only listed too soon
	}
	return spool, SpoolError(dir, err)
}

// SpoolError makes a Failure of an error of the local disk. It returns nil for nil.
func SpoolError(dir string, err error) error {
	if err == nil {
		return nil
	}
	errno := syscall.EIO
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		errno = syscall.ENOSPC
	}
	return Failf(errno, "cannot use the spool: %v: check that %s is writable and has room", err, dir)
}

func discard(spool *os.File) {
	os.Remove(spool.Name())
	os.Remove(spool.Name() + noteSuffix)
	spool.Close()
}

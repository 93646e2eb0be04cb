package mounts

import (
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/spf13/afero"
)

var sentinels = []struct {
	err   error
	errno syscall.Errno
}{
	{fs.ErrNotExist, syscall.ENOENT},
	{fs.ErrExist, syscall.EEXIST},
	{fs.ErrPermission, syscall.EACCES},
	{fs.ErrInvalid, syscall.EINVAL},
	{fs.ErrClosed, syscall.EBADF},
	{afero.ErrFileClosed, syscall.EBADF},
	{afero.ErrTooLarge, syscall.EFBIG},
	{afero.ErrNoSymlink, syscall.EPERM},
	{afero.ErrNoReadlink, syscall.EINVAL},
	{errors.ErrUnsupported, syscall.ENOTSUP},
	{context.Canceled, syscall.EINTR},
	{context.DeadlineExceeded, syscall.ETIMEDOUT},
}

// Errno returns the errno that err stands for: 0 for nil, and EIO if none fits.
func Errno(err error) syscall.Errno {
	if err == nil {
		return 0
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	for _, s := range sentinels {
		if errors.Is(err, s.err) {
			return s.errno
		}
	}
	return syscall.EIO
}

//go:build !linux

package reexec

import (
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

func forkInit(int) (pid int, err error) { return 0, syscall.ENOTSUP }

package backend

import (
	"os"

	"golang.org/x/sys/unix"
)

// FlushFilesystem puts on the disk all that was written to the filesystem of a directory, where the system can.
func FlushFilesystem(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Syncfs(int(file.Fd()))
}

package backend

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// CopySparse fills an empty file with the first size bytes of another, and leaves its holes as holes.
// It moves the offsets of both. Linux makes a reflink where it can.
func CopySparse(to, from *os.File, size int64) error {
	for end := int64(0); end < size; {
		start, err := from.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // the rest is a hole
			break
		} else if err != nil {
			return err
		}
		if end, err = from.Seek(start, unix.SEEK_HOLE); err != nil {
			return err
		}
		for _, file := range []*os.File{from, to} {
			if _, err := file.Seek(start, io.SeekStart); err != nil {
				return err
			}
		}
		if _, err := io.Copy(to, io.LimitReader(from, min(end, size)-start)); err != nil {
			return err
		}
	}
	return to.Truncate(size)
}

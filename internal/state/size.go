package state

import (
	"io/fs"
	"path/filepath"
	"syscall"
)

// SizeOf returns the room that a directory's files take, as far as they can be looked at.
func SizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
		}
		return nil
	})
	return size
}

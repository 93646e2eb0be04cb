package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

func init() { sections["uploads"] = benchUploads }

// benchUploads needs 20 GB of free disk.
func benchUploads(b *bench) error {
	const uploads, size = 20, 1_000_000_000
	root := b.path("files")
	zeros, err := os.Open("/dev/zero")
	if err != nil {
		return err
	}
	defer zeros.Close()
	if err := os.Mkdir(root, 0o700); err != nil {
		return err
	}
	s, err := b.startServer("--allow-root", root)
	if err != nil {
		return err
	}
	if _, err := s.post("/workspaces", fmt.Sprintf(`{"id": "w", "config": {"mounts": {"/": {"vfs": "disk", "config": {"root": %q}}}}}`, root)); err != nil {
		return err
	}
	var clients errgroup.Group
	started := time.Now()
	for i := range uploads {
		clients.Go(func() error {
			_, err := s.send(http.MethodPut, fmt.Sprint("/workspaces/w/file?path=/", i), io.LimitReader(zeros, size))
			if info, _ := os.Stat(fmt.Sprint(root, "/", i)); info == nil || info.Size() != size {
				return errors.Join(fmt.Errorf("upload %d is not whole", i), err)
			}
			return err
		})
	}
	if err := clients.Wait(); err != nil {
		return err
	}
	peak, err := memoryOf(fmt.Sprintf("/proc/%d/status", s.pid), "VmHWM:")
	fmt.Printf("\n%d uploads of 1 GB at once took %v, and the server %d MB at the peak.\n", uploads, time.Since(started).Round(time.Second), peak>>20)
	return err
}

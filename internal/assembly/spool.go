package assembly

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// Unsent lists what the remote mounts of any workspace could not send.
func Unsent() ([]remote.Unsent, error) {
	dirs, err := state.Find()
	if err != nil {
		return nil, err
	}
	return remote.ListUnsent(dirs.Spool())
}

// DropUnsent deletes a file of the spool.
func DropUnsent(id string) error { return settle(id, func(remote.Unsent) error { return nil }) }

// SendUnsent stores a file of the spool through its mount, as that is configured now. Its writes were
// judged when they were made. With force it replaces what somebody else has stored since.
func SendUnsent(id string, force bool) error {
	return settle(id, func(u remote.Unsent) error {
		err := resend(u, force)
		switch {
		case errors.Is(err, syscall.ESTALE):
			return fmt.Errorf("%s was not sent: somebody else has changed %s: compare it with %s, and drop that or send it with --force", id, u.To.Name, u.File)
		case err != nil:
			return fmt.Errorf("%s was not sent: %w; it is still in %s", id, err, u.File)
		}
		return nil
	})
}

func settle(id string, deal func(remote.Unsent) error) error {
	dirs, err := state.Find()
	if err != nil {
		return err
	}
	return remote.Settle(dirs.Spool(), id, deal)
}

func resend(u remote.Unsent, force bool) error {
	if u.To == nil || u.To.Dir == "" {
		return errors.New("it is not known where it belongs, or that it is whole, so copy it back yourself")
	}
	settings, err := config.Load(config.Request{Dir: u.To.Dir, File: u.To.File})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(settings.File.Mounts, func(m config.Mount) bool {
		return m.Prefix == u.To.Prefix && cmp.Or(m.Mode, settings.File.Mode, mounts.Write) >= mounts.Write
	})
	if i < 0 {
		return fmt.Errorf("the workspace has no writable mount at %s now", u.To.Prefix)
	}
	backend, err := settings.File.Mounts[i].Backend.Open()
	if err != nil {
		return err
	}
	if closer, ok := backend.(io.Closer); ok {
		defer closer.Close()
	}
	store, ok := backend.(*remote.FS)
	if !ok {
		return fmt.Errorf("the mount at %s is not a remote one now", u.To.Prefix)
	}
	return store.Resend(u, force)
}

package assembly

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/vfs"
)

// exitWait bounds the wait for a daemon, which lives on while a container still has its mount.
const exitWait = 10 * time.Second

// A Mountpoint is a directory at which this process has its turn to mount.
type Mountpoint struct {
	// Instance is what the status list says of the mount, once it is made.
	Instance state.Instance
	path     string
	endTurn  func()
	withdraw func() error
}

// Reserve waits until nobody else is mounting or unmounting at a directory.
func Reserve(name string) (*Mountpoint, error) {
	dirs, path, err := locateMountpoint(name)
	if err != nil {
		return nil, err
	}
	endTurn, err := dirs.TakeTurnAt(path)
	if err != nil {
		return nil, err
	}
	return &Mountpoint{path: path, endTurn: sync.OnceFunc(endTurn), withdraw: func() error { return nil }}, nil
}

func locateMountpoint(name string) (dirs state.Dirs, path string, err error) {
	if path, err = symlink.Real(name); err == nil {
		dirs, err = state.Find()
	}
	return dirs, path, err
}

// Serve mounts a session, lists it, and calls ready once it is usable. It returns when the mount
// has been removed, which it does itself if stop delivers.
func (m *Mountpoint) Serve(s *Session, stop <-chan os.Signal, ready func() error) error {
	w := s.workspace
	w.tree.reviews.guard.MountedAt(m.path)
	server, err := vfs.Mount(s.view, m.path, vfs.Options{Root: w.Root(), Checked: w.settings.File.Checked, Cached: w.settings.File.Cached})
	if _, inside := errors.AsType[*vfs.InsideError](err); inside {
		return config.Errorf("", "%w", err)
	} else if err != nil {
		return err
	}
	m.Instance = state.Instance{Name: w.Name(), Project: w.settings.Project, Command: "mount", Mountpoint: m.path, Started: time.Now()}
	m.Instance.Mode, m.Instance.Why = server.Mode()
	withdraw, err := w.settings.Dirs.Announce(m.Instance)
	if err == nil {
		m.withdraw, err = withdraw, ready()
	}
	if err != nil {
		return errors.Join(err, server.Unmount())
	}
	m.endTurn() // others can now see that we are here
	gone := make(chan struct{})
	go func() {
		server.Wait()
		close(gone)
	}()
	select {
	case <-gone:
		return nil
	case <-stop:
		return server.Unmount()
	}
}

// Close takes the mount off the status list. [Unmount] waits for that, so it comes after the
// workspace is closed and all has been said.
func (m *Mountpoint) Close() error {
	defer m.endTurn()
	return m.withdraw()
}

// Unmounted is what is left to tell of a mount that has gone.
type Unmounted struct {
	// Messages is the output of its daemon.
	Messages []byte
	// Lingering, if not 0, is its process, which has not ended.
	Lingering int
}

// Unmount removes a mount, also one whose process is dead, and waits until its audit log is complete.
func Unmount(name string) (Unmounted, error) {
	dirs, path, err := locateMountpoint(name)
	if err != nil {
		return Unmounted{}, err
	}
	// A state directory that is full must not keep a mount from going.
	if endTurn, err := dirs.TakeTurnAt(path); err == nil {
		defer endTurn()
	}
	instance, known, err := dirs.InstanceAt(path)
	if err != nil {
		return Unmounted{}, err
	}
	err = vfs.Unmount(path)
	if errors.Is(err, vfs.ErrNotMounted) && instance.State == state.Dead && known {
		err = nil // a restart of the machine leaves the record, and nothing to unmount
	}
	if err != nil || !known {
		return Unmounted{}, err
	}
	for deadline := time.Now().Add(exitWait); isRunning(dirs, instance); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return Unmounted{Lingering: instance.PID}, nil
		}
	}
	messages, _ := os.ReadFile(dirs.Messages(instance)) // only a daemon has any
	return Unmounted{Messages: messages}, dirs.Forget(instance)
}

func isRunning(dirs state.Dirs, instance state.Instance) bool {
	now, known, _ := dirs.InstanceAt(instance.Mountpoint)
	return known && now.PID == instance.PID && now.State == state.Running
}

// ProbeFUSE makes a real mount, which is the only test that covers every cause.
func ProbeFUSE() (found string, err error) {
	dir, err := os.MkdirTemp("", "mirage-mount-doctor-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	source, mountpoint := filepath.Join(dir, "source"), filepath.Join(dir, "mount")
	if err := errors.Join(os.Mkdir(source, 0o700), os.Mkdir(mountpoint, 0o700)); err != nil {
		return "", err
	}
	backend, err := disk.Open(source)
	if err != nil {
		return "", err
	}
	defer backend.Close()
	w, err := Open(Options{Dir: dir, OnlyMounts: true, Mounts: []mounts.Mount{{Prefix: "/", FS: backend, Mode: mounts.Read}}})
	if err != nil {
		return "", err
	}
	defer w.Close()
	s, err := w.NewSession(SessionOptions{})
	if err != nil {
		return "", err
	}
	server, err := vfs.Mount(s.view, mountpoint, vfs.Options{})
	if err != nil {
		return "", err
	}
	_, err = os.ReadDir(mountpoint)
	return "a trial mount works", errors.Join(err, server.Unmount())
}

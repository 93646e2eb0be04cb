package replay

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/reexec"
	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
)

// Password is an extended attribute that the server shows on its root to the replaying process alone.
// Without it no call is made, since elsewhere the call would be real.
const Password = "system.mirage-mount.replay"

// A Call is what raises one event. Its paths start at the mount's root.
type Call struct {
	detail.Event
	Path string
	// From is the old name, for [detail.MovedHere].
	From string
}

// A Root is a mount's root: an open directory, or else a path. Kept open, a mount could not be unmounted.
type Root struct {
	Dir  *os.File
	Path string
}

// A Process makes one call at a time. It ends with its parent.
type Process struct {
	cmd     *exec.Cmd
	calls   *gob.Encoder
	answers io.Reader
}

// Start returns once the process runs, and so has let go of its copies of our descriptors.
func Start(root Root) (*Process, error) {
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{string(reexec.Replayer)}, Env: []string{"GOMAXPROCS=1"}, Dir: "/",
		ExtraFiles: []*os.File{root.Dir}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	calls, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return nil, errors.Join(err, calls.Close())
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, calls: gob.NewEncoder(calls), answers: answers}
	if p.calls.Encode(root.Path) == nil {
		_ = p.awaitAnswer() // the first call reports a failure
	}
	return p, nil
}

// PID returns the id that its calls come from.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Make returns once the call has ended, however it did. An error means that the process has.
func (p *Process) Make(call Call) error {
	if err := p.calls.Encode(call); err != nil {
		return err
	}
	return p.awaitAnswer()
}

func (p *Process) awaitAnswer() error {
	_, err := io.ReadFull(p.answers, make([]byte, 1))
	return err
}

// Close kills the process. It may be called while Make waits.
func (p *Process) Close() {
	_ = p.cmd.Process.Kill() // it may have ended
	_ = p.cmd.Wait()
}

// While packages are initialised, this runs on the first thread, whose id is the process's.
func init() {
	if reexec.Replayer.IsOurs() {
		serveParent()
		unix.Exit(0)
	}
}

func serveParent() {
	const inheritedRoot = 3
	calls := gob.NewDecoder(os.Stdin)
	var rootPath string
	if calls.Decode(&rootPath) != nil {
		return
	}
	for {
		var call Call
		if _, err := os.Stdout.Write([]byte{0}); err != nil || calls.Decode(&call) != nil {
			return
		}
		// A call that fails raises no event, and nothing more can be done about it.
		if rootPath == "" {
			_ = call.makeOn(inheritedRoot)
		} else if root, err := unix.Open(rootPath, unix.O_PATH|unix.O_DIRECTORY, 0); err == nil {
			_ = call.makeOn(root)
			unix.Close(root)
		}
	}
}

// inParent calls do with the directory of a path, which lies on the mount itself.
func inParent(root int, name string, do func(dir int, base string) error) error {
	dir, err := unix.Openat2(root, "."+path.Dir(name), &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_DIRECTORY, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return do(dir, path.Base(name))
}

func (c Call) makeOn(root int) error {
	if _, err := unix.Getxattr("/proc/self/fd/"+strconv.Itoa(root), Password, nil); err != nil {
		return err
	}
	return inParent(root, c.Path, func(dir int, base string) error {
		if c.IsDir { // a look-up gives its name back to a directory that the call has taken it from
			defer unix.Fstatat(dir, base, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) //nolint:errcheck // it may be gone
		}
		switch {
		case c.Op == detail.Created && c.IsDir:
			return unix.Mkdirat(dir, base, 0o700)
		case c.Op == detail.Created:
			return unix.Mknodat(dir, base, unix.S_IFREG|0o600, 0)
		case c.Op == detail.Removed && c.IsDir:
			return unix.Unlinkat(dir, base, unix.AT_REMOVEDIR)
		case c.Op == detail.Removed:
			return unix.Unlinkat(dir, base, 0)
		case c.Op == detail.MovedHere:
			return inParent(root, c.From, func(fromDir int, from string) error { return unix.Renameat(fromDir, from, dir, base) })
		}
		return c.touch(dir, base)
	})
}

// touch raises ATTRIB by setting both times, and MODIFY by setting only the second.
func (c Call) touch(dir int, base string) error {
	open := func(flags uint64) (int, error) { // which does not lead into what is mounted over the file
		return unix.Openat2(dir, base, &unix.OpenHow{Flags: flags | unix.O_NOFOLLOW, Resolve: unix.RESOLVE_NO_XDEV})
	}
	file, err := open(unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Nsec: unix.UTIME_NOW}}
	if c.Op == detail.Touched {
		times[0] = times[1]
	}
	if c.Op == detail.Closed {
		if writer, err := open(unix.O_WRONLY | unix.O_NONBLOCK); err == nil {
			defer unix.Close(writer)
		}
	}
	return unix.UtimesNanoAt(file, "", times, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW)
}

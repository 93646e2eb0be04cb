package confine

import (
	"cmp"
	"errors"
	"path"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// DefaultPath is searched when the environment has no PATH.
const DefaultPath = "/usr/local/bin:/usr/bin:/bin"

// run starts a program from the calling goroutine's thread, which ends with the goroutine.
func (k *keeper) run(request message) (pid int, err error) {
	runtime.LockOSThread()
	l := request.Launch
	null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, failed("open /dev/null", err)
	}
	defer unix.Close(null)
	attr, err := l.attributes(request.fds, null)
	if err != nil {
		return 0, err
	}
	if err := k.confineThread(request); err != nil {
		return 0, err
	}
	if err := unix.Chdir(l.Dir); err != nil {
		return 0, failed(StepEnter, err)
	}
	file, err := l.lookPath()
	if err != nil {
		return 0, err
	}
	fork := func() (int, error) {
		pid, err := syscall.ForkExec(file, l.Args, attr)
		if errors.Is(err, unix.ENOEXEC) { // A script with no "#!", as execvp takes it.
			return syscall.ForkExec("/bin/sh", slices.Concat([]string{"sh", file}, l.Args[1:]), attr)
		}
		return pid, err
	}
	pid, err = k.children.adopt(func() (int, error) { return k.caps.Load().inherit(fork) })
	return pid, failed(StepExec, err)
}

func (k *keeper) confineThread(request message) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return failed("give the program a directory of its own", err)
	}
	unix.Umask(request.Launch.Umask)
	caps := k.caps.Load()
	if err := caps.pinThread(); err != nil {
		return failed("keep the program to its processors", err)
	}
	if err := dropPrivilege(); err != nil {
		return failed("drop capabilities", err)
	}
	if err := k.ruleset.Load().enforce(); err != nil {
		return failed(StepLandlock, err)
	}
	watch := watching{execs: request.Launch.Judged, removals: request.Launch.Reported && k.listenErr() == nil}
	listener, err := installFilter(watch, caps.pins())
	if err != nil || watch == (watching{}) {
		return failed(StepSeccomp, err)
	}
	defer unix.Close(listener)
	return k.wire.send(message{ID: request.ID, Interim: true, fds: []int{listener}})
}

// dropPrivilege leaves the thread no capability and no way to gain one, even as uid 0.
func dropPrivilege() error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break
		} else if err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData // Emptying these sets also empties the ambient one.
	return errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
	)
}

// attributes gives the program its streams, a process group and, if it has one, its terminal.
func (l *launch) attributes(fds []int, null int) (*syscall.ProcAttr, error) {
	attr := &syscall.ProcAttr{Env: l.Env, Sys: &syscall.SysProcAttr{Setpgid: true}}
	for i, has := range l.Has {
		fd := null
		if has {
			fd, fds = fds[0], fds[1:]
		} else if i > unix.Stderr {
			fd = -1
		}
		attr.Files = append(attr.Files, uintptr(fd))
	}
	terminal := slices.IndexFunc(attr.Files, func(fd uintptr) bool {
		_, err := unix.IoctlGetTermios(int(fd), unix.TCGETS)
		return err == nil
	})
	switch {
	case terminal < 0:
	case l.Job:
		// The kernel does not suspend a group whose parent is in another session, so the
		// init stands where a shell would.
		fd := int(attr.Files[terminal])
		attr.Sys = &syscall.SysProcAttr{Foreground: true, Ctty: fd}
		return attr, failed("take the terminal", unix.IoctlSetInt(fd, unix.TIOCSCTTY, 0))
	default:
		attr.Sys = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: terminal}
	}
	return attr, nil
}

// lookPath finds the program as execvp would.
func (l *launch) lookPath() (string, error) {
	name := l.Args[0]
	if strings.Contains(name, "/") {
		return name, failed(StepExec, l.runnable(name))
	}
	searchPath := DefaultPath
	for _, pair := range l.Env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			searchPath = value
		}
	}
	cause := unix.ENOENT
	for dir := range strings.SplitSeq(searchPath, ":") {
		file := cmp.Or(dir, ".") + "/" + name
		switch err := l.runnable(file); {
		case err == nil:
			return file, nil
		case errors.Is(err, unix.EACCES):
			cause = unix.EACCES
		}
	}
	return "", failed(StepExec, cause)
}

func (l *launch) runnable(file string) error {
	if !path.IsAbs(file) {
		file = l.Dir + "/" + file
	}
	var st unix.Stat_t
	if err := unix.Stat(file, &st); err != nil {
		return err
	}
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		return unix.EISDIR
	}
	return unix.Access(file, unix.X_OK)
}

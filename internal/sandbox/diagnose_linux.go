package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

// A SetupError is a reason why this machine cannot make a sandbox, and what to do about it.
type SetupError struct {
	Err error
	Fix string
}

func (e *SetupError) Error() string { return e.Err.Error() + ": " + e.Fix }

func (e *SetupError) Unwrap() error { return e.Err }

// diagnose adds the fix to an error from making a sandbox, where one is known.
func diagnose(err error) error {
	if failure, ok := errors.AsType[*confine.Error](err); ok {
		if fix := (machine{os.DirFS("/")}).fixFor(failure); fix != "" {
			return &SetupError{err, fix}
		}
	}
	return err
}

// A machine is the root directory of the system whose settings explain a failure.
type machine struct{ fs.FS }

func (m machine) has(name string) bool {
	_, err := fs.Stat(m, name)
	return err == nil
}

func (m machine) setting(name string) string {
	data, _ := fs.ReadFile(m, "proc/sys/"+strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(data))
}

func (m machine) inContainer() bool { return m.has(".dockerenv") || m.has("run/.containerenv") }

func (m machine) fixFor(e *confine.Error) string {
	switch e.Step {
	case confine.StepNamespaces, confine.StepPrivilege, confine.StepFUSE:
		return m.fixNamespaces(e)
	case confine.StepDevice:
		return m.fixDevice(e.Errno)
	case confine.StepProc:
		return "part of this machine's /proc is masked, so the kernel gives no new one: " +
			"start the container with --security-opt systempaths=unconfined"
	case confine.StepLandlock:
		return "the sandbox needs Linux 6.1 or later, with landlock among its security modules (the lsm= boot option)"
	default:
		if e.Errno == syscall.ENOSYS {
			return "the sandbox needs Linux 6.1 or later"
		}
		return ""
	}
}

func (m machine) fixDevice(errno syscall.Errno) string {
	switch {
	case m.inContainer() && errno != syscall.EACCES:
		return "start the container with --device /dev/fuse"
	case errno == syscall.EACCES:
		return "let every user open it, as most systems do: sudo chmod 666 /dev/fuse"
	}
	return "load the driver: sudo modprobe fuse"
}

func (m machine) fixNamespaces(e *confine.Error) string {
	switch {
	case e.Errno == syscall.ENODEV:
		return m.fixDevice(e.Errno)
	case m.setting("user.max_user_namespaces") == "0":
		return "user namespaces are switched off: sudo sysctl -w user.max_user_namespaces=16384"
	case m.setting("kernel.unprivileged_userns_clone") == "0":
		return "user namespaces are switched off: sudo sysctl -w kernel.unprivileged_userns_clone=1"
	case e.Errno == syscall.ENOSPC:
		return "too many namespaces are in use: raise the user.max_*_namespaces settings with sysctl"
	case m.has("run/mirage-mount/resolv.conf"):
		return "this is a sandbox already, and sandboxes do not nest: run the program directly"
	case m.inContainer():
		return "start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined"
	case m.setting("kernel.apparmor_restrict_unprivileged_userns") == "1",
		e.Errno == syscall.EACCES && m.has("proc/self/attr/apparmor"):
		return "AppArmor limits user namespaces here, so give this program a profile: " +
			"mirage-mount doctor --apparmor | sudo tee /etc/apparmor.d/mirage-mount | sudo apparmor_parser -r"
	}
	return "this process may not use user namespaces: run it outside any chroot or sandbox, on a kernel with CONFIG_USER_NS"
}

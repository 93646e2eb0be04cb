package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const fuseDevice = "/dev/fuse"

// attach makes the kernel's mount and returns its descriptor. Root mounts directly; others
// need fusermount3, which is setuid.
func attach(mountpoint string, p plan) (int, error) {
	fd, err := unix.Open(fuseDevice, unix.O_RDWR|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.ENXIO):
		return -1, errors.New("there is no /dev/fuse: run `sudo modprobe fuse`, or start the container with `--device /dev/fuse`")
	case err != nil:
		return -1, fmt.Errorf("/dev/fuse cannot be opened (%w): it should have mode 0666, and a container needs `--device /dev/fuse`", err)
	}

	flags := uintptr(unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOATIME)
	options := "default_permissions,noatime,nosuid,nodev,fsname=" + fsName + ",subtype=" + fsName
	if p.readOnly {
		flags, options = flags|unix.MS_RDONLY, options+",ro"
	}
	if p.noExec {
		flags, options = flags|unix.MS_NOEXEC, options+",noexec"
	}
	data := fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d,default_permissions", fd, os.Geteuid(), os.Getegid())
	if err = unix.Mount(fsName, mountpoint, fsType, flags, data); err == nil {
		return fd, nil
	}
	unix.Close(fd)
	switch {
	case !errors.Is(err, unix.EPERM):
		return -1, fmt.Errorf("mounting at %s: %w", mountpoint, err)
	case os.Geteuid() == 0:
		return -1, fmt.Errorf("mounting at %s: %w: a container needs `--cap-add SYS_ADMIN`", mountpoint, err)
	}
	return attachWithHelper(mountpoint, options)
}

func attachWithHelper(mountpoint, options string) (int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "fusermount3")
	err = fusermount(theirs, "-o", options, "--", mountpoint)
	theirs.Close()
	if err != nil {
		return -1, err
	}

	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(pair[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return -1, os.NewSyscallError("recvmsg", err)
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return fds[0], nil
		}
	}
	return -1, errors.New("fusermount3 sent no descriptor: reinstall the fuse3 package")
}

// detach removes a mount; lazily, if it should go even while in use.
func detach(mountpoint string, lazily bool) error {
	flags, args := unix.UMOUNT_NOFOLLOW, []string{"-u", "--", mountpoint}
	if lazily {
		flags, args = flags|unix.MNT_DETACH, append([]string{"-z"}, args...)
	}
	attempt := func() error {
		err := unix.Unmount(mountpoint, flags)
		if errors.Is(err, unix.EPERM) {
			return fusermount(nil, args...)
		}
		return err
	}
	err := attempt()
	for start := time.Now(); isBusy(err) && time.Since(start) < patience; err = attempt() {
		time.Sleep(retryTime) // the replayer is in there for an instant at a time
	}
	switch {
	case err == nil:
		return nil
	case isBusy(err):
		return fmt.Errorf("%s is busy: leave it and close its files (`fuser -m` lists who has them), then try again", mountpoint)
	}
	return fmt.Errorf("unmounting %s: %w", mountpoint, err)
}

func isBusy(err error) bool { return err != nil && strings.Contains(err.Error(), "resource busy") }

// fusermount runs the helper, which sends a new mount's descriptor over channel.
func fusermount(channel *os.File, args ...string) error {
	cmd := exec.Command("fusermount3", args...)
	cmd.Env = []string{"LC_ALL=C"}
	if channel != nil {
		cmd.Env, cmd.ExtraFiles = append(cmd.Env, "_FUSE_COMMFD=3"), []*os.File{channel}
	}
	output, err := cmd.CombinedOutput()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("fusermount3 is not installed, and only root can mount without it: install the fuse3 package")
	case err != nil && len(output) > 0:
		return errors.New(strings.TrimSpace(string(output)))
	}
	return err
}

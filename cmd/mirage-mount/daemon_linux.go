package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// A daemon is the same command run again in a session of its own. It keeps the parent's
// output until it is ready, so that its errors and status are the parent's too.
const (
	daemonVariable = "MIRAGE_MOUNT_DAEMON"
	readyFD        = 3
)

func startDaemon() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ready, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	daemon := exec.Command(self, os.Args[1:]...)
	daemon.Env = append(os.Environ(), daemonVariable+"=1")
	daemon.Stdout, daemon.Stderr, daemon.ExtraFiles = os.Stdout, os.Stderr, []*os.File{theirs}
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = daemon.Start()
	if theirs.Close(); err != nil {
		return fmt.Errorf("cannot start the daemon: %w", err)
	}
	if _, err := ready.Read(make([]byte, 1)); err == nil {
		return nil
	}
	if err := daemon.Wait(); daemon.ProcessState.ExitCode() <= 0 {
		return errors.Join(errors.New("the daemon ended before the mount was ready"), err)
	}
	return exitWith(daemon.ProcessState.ExitCode())
}

// waitingParent returns the pipe on which a daemon's parent waits, or nil in any other process.
func waitingParent() *os.File {
	if os.Getenv(daemonVariable) == "" {
		return nil
	}
	os.Unsetenv(daemonVariable)
	syscall.CloseOnExec(readyFD)
	return os.NewFile(readyFD, "the pipe to the parent")
}

// leaveParent sends all further output to a file, and lets the parent return. It fails if
// the parent has been interrupted.
func leaveParent(parent *os.File, messages string) error {
	defer parent.Close()
	file, err := os.OpenFile(messages, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	err = errors.Join(os.Chdir("/"), unix.Dup3(int(file.Fd()), syscall.Stdout, 0), unix.Dup3(int(file.Fd()), syscall.Stderr, 0))
	if err == nil {
		_, err = parent.Write([]byte{1})
	}
	if err != nil {
		_ = os.Remove(messages) // no unmount will come for it
	}
	return err
}

// Package confine runs programs in namespaces of their own, with no privilege and no
// helper program. It knows nothing of workspaces or policy.
//
// [Start] executes this binary again as the first process of new user, mount, PID, IPC
// and network namespaces. That process, the init, is taken over while this package is
// initialised, so any program or test that links the package can be one. The caller, the
// supervisor, stays outside and drives it over a socket pair:
//
//	Start        the init mounts FUSE and lays out the system directories
//	Box.Device   the supervisor gets the FUSE descriptor, and must serve it
//	Box.Build    the init adds the caller's mounts and leaves the host's root behind
//	Box.Run      any number of programs, in turn or at once
//	Box.Close    the init exits, and the kernel ends everything inside
//
// The init also exits when the supervisor dies, since the socket then closes.
//
// Capabilities, Landlock and seccomp belong to a thread. Each program is forked from a
// fresh thread that has confined itself and is then thrown away. This works with cgo as
// without, and gives each program a seccomp listener of its own.
//
// A program keeps the user's id, and has no capabilities and no_new_privs. Landlock keeps it from opening anything outside its root.
// Seccomp refuses new user namespaces, mounts, keyrings, BPF, perf_event_open, userfaultfd, io_uring, vsock and typing into a terminal,
// and kills 32-bit programs. For root, /proc is read-only, and what only root can read in /etc is covered.
package confine

// Package limits keeps a sandbox's programs from using up the machine.
//
// Three things hold them, each behind the other:
//
//	a cgroup     where one is delegated or systemd grants a scope: memory, processes and cpu
//	caps         always: a resource limit on processes, a size for each tmpfs, and processors to run on
//	accounting   always: it reads the sandbox's /proc and the disks' free space, and kills
//
// Accounting looks again before the room that is left could be used up, so a sandbox far from its limits
// costs little. Joining a cgroup waits for the kernel, and perhaps for systemd. That is done before the
// first program only if a limit was asked for, and otherwise once the sandbox has lasted a moment.
package limits

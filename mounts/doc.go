// Package mounts defines what a backend is, and how one is placed in a workspace's
// tree. Nothing here knows about policy.
//
// A backend is any afero.Fs. It receives clean, absolute, slash-separated paths
// within itself, such as "/" and "/src/main.go", and is called concurrently. What
// afero lacks, a backend adds through small optional interfaces: afero.Lstater,
// afero.Linker and afero.LinkReader for symbolic links, and those in this package.
// Without one, the call fails with the errno that its documentation gives.
//
// Errors wrap a syscall.Errno, or one of the io/fs sentinels; [Errno] reads both.
// Modes are applied as given: the caller has already applied its umask.
package mounts

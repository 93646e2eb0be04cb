// Package gitview is the layer between a directory of the host and all that lies over it. It keeps
// what the rules withhold out of git's history, and keeps the host's repositories whole.
//
// A git directory stays shared, so git's lock files work between the two sides. These parts are views:
//
//   - Objects. A withheld blob is replaced by a stand-in under its own ID, and what nothing names is
//     left out. Whatever is written there is private; what it adds is hashed again and copied to the
//     host. A removal only takes a file out of sight.
//   - The index gives withheld files the skip-worktree bit, and the settings make a sparse checkout
//     that leaves them out, so that git neither misses nor writes them. Both are undone on the way to
//     the host.
//   - The settings lack the host's logins, which go back in on the way to the host.
//   - The record of a worktree that is out of sight is locked.
//
// A masked file is read with stand-ins for its values, and only an apply changes it. Every other path goes straight to the disk,
// where only a stand-in's bytes are refused. Within this package paths are the host's, but for the arguments of [FS].
//
// # Locks
//
// In the order they are taken: draft.mu or store.landing, repo.mu, worktree.mu, then any one of the others.
// Nothing here calls the layers above, but for their watchers.
package gitview

// Package vfs shows a dispatcher's view to any process, through FUSE on Linux. It decides
// nothing: each request becomes a call on the view. Its own job is to keep the kernel's
// caches as full as the policy allows, and never wrong.
//
// It uses go-fuse's protocol layer with a transport of its own: the cached mode needs listings without handles, and a reader that polls
// briefly and answers without a hand-over makes a round trip cheaper.
//
// Watchers get the host's events from a helper process, which repeats each change as a call that is not carried out. So a file that
// vanishes within 10 ms raises only its removal, one that is moved in counts as created, and one that may not be written raises no
// IN_CLOSE_WRITE; nor does an executable under a plain mount.
//
// # Modes
//
// Time on a FUSE mount is round trips, so a mount takes the faster of two modes that keeps
// its policy exact. In the cached mode the kernel does not report opens, and a warm read
// never reaches us. That is exact while only hides limit reading. In the checked mode every
// open is judged before the kernel serves a byte.
//
// # Caches
//
// Names, attributes, listings and content are cached for as long as their directory is
// watched. A change through another view is invalidated before its call returns; a change
// on the host before the next answer, and before [Server.CatchUp] returns. Where neither
// comes between the change and its news, as under a plain mount, files are looked up anew.
//
// An invalidation waits for the kernel's locks, which a held request keeps. It is therefore
// put off while its node has a request in progress, and each runs on its own goroutine.
//
// # Locks
//
// In the order they are taken: node.unseen, held through a direct write or a write-back of
// that file; lockTable.mu; invalidator.checking; filesystem.renames, held from a backend's
// rename until the tree agrees with it; then tree.mu, watches.mu, heldFiles.mu, closer.mu or
// invalidator.mu, of which none is held while another is taken or while the view is called.
package vfs

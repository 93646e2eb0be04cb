// Package dispatcher is the one door to a workspace's files. A process on the FUSE
// mount, the built-in shell and Go code all call a [View], and so get the same answer.
//
// # Order
//
// Each call takes these steps, and the first that objects gives the error:
//
//	resolve     ENOENT, ENOTDIR, ELOOP; links are followed in the workspace's own tree
//	hide        ENOENT, or EACCES for a call that would make the hidden name
//	mount root  EBUSY to remove or move one
//	path rules  EACCES, wrapping a *policy.Refusal
//	PreVFS      EACCES, likewise; asks are settled once nothing denies
//	mount mode  EROFS
//	backend     its own errors; EXDEV for a rename or link across mounts, or the edge of a [Bypass]
//	PostVFS     EACCES; the result is withheld and the effect stays
//	record      every refusal and every change
//
// A call that follows a link is judged on the target and on each name that led there.
// A file with several hard links in its mount is judged on all of them, and one in a directory
// that ignores case on every spelling.
// A call on a link itself is judged on the link. A denied file can be listed and
// stat'ed; its content, extended attributes and changes are refused.
//
// No rename or hard link takes a file out from under a rule or puts one under a rule
// unjudged, and a directory that holds hidden entries is never removed or replaced.
//
// # Drafts
//
// On a kernel mount, a change that a path rule would have a person asked about goes to a draft, if
// somebody is there to answer. The ask comes at a rename, a close or a pause, and is about the whole file.
//
// # Concurrency
//
// Every exported method of [View] and [File] may be called concurrently, takes the locks that it
// needs itself, and judges all of its call by one policy. Its precondition is that the caller holds
// none of these locks, so a backend or a waiver must call only a view of another dispatcher.
// No lock is held while a hook runs, an ask waits or a cache is told of a change. The locks, in the
// order they are taken:
//
//	volume.changes   shared by every change; exclusive for a rename or link, which is
//	                 judged again under it so that nothing can be swapped in meanwhile
//	Dispatcher.waive exclusive from a change to a waived path until its waiver knows
//	drafts.mu        for the state and the content of a mount's drafts
//	handle.mu, volume.mu, Dispatcher.mu   leaves
package dispatcher

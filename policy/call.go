package policy

import "slices"

// A Call names one kind of file call.
type Call string

// The file calls.
const (
	CallStat        Call = "stat" // also a look-up of a name
	CallReadDir     Call = "readdir"
	CallReadlink    Call = "readlink"
	CallOpen        Call = "open" // of an existing file; changes it if opened for writing
	CallRead        Call = "read"
	CallGetXattr    Call = "getxattr"
	CallListXattr   Call = "listxattr"
	CallCreate      Call = "create" // a file, FIFO or socket
	CallWrite       Call = "write"
	CallTruncate    Call = "truncate" // any change of size or allocation
	CallSetAttr     Call = "setattr"  // mode, owner or times
	CallSetXattr    Call = "setxattr"
	CallRemoveXattr Call = "removexattr"
	CallMkdir       Call = "mkdir"
	CallSymlink     Call = "symlink"
	CallLink        Call = "link"
	CallRename      Call = "rename"
	CallUnlink      Call = "unlink"
	CallRmdir       Call = "rmdir"
)

var (
	readingCalls = []Call{
		CallStat, CallReadDir, CallReadlink, CallOpen, CallRead, CallGetXattr, CallListXattr,
	}
	changingCalls = []Call{
		CallCreate, CallWrite, CallTruncate, CallSetAttr, CallSetXattr, CallRemoveXattr,
		CallMkdir, CallSymlink, CallLink, CallRename, CallUnlink, CallRmdir,
	}
)

// Calls returns every kind of file call.
func Calls() []Call { return slices.Concat(readingCalls, changingCalls) }

// Changes reports whether a call of this kind always changes something. A policy
// that takes only these calls sees every change.
func (c Call) Changes() bool { return slices.Contains(changingCalls, c) }

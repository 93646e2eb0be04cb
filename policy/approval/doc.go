// Package approval takes an ask to a person and brings the answer back.
//
// A [Queue] is a chain.Approver. While somebody is attached to answer, or a wait is set, it
// holds the call; silence is then a no. Otherwise it refuses the call at once as pending and
// keeps the [Request], and the retry passes once that is allowed.
//
// An answer for the session covers that tool under the rules that asked. An answer for once
// covers the calls that wait, or else the next identical one; for a process on a FUSE mount it
// goes on covering that path until the save is over, since that takes several calls.
package approval

// Package sandbox runs real programs where a workspace is all that they can change.
//
// It joins the parts beneath it: confine makes the namespaces, vfs serves the session's view
// there, network leads connections to the gate, hostview chooses what else of the host shows,
// lanes binds what tools can rebuild,
// limits bounds what the programs use, and stdio connects the standard streams.
//
// A [Sandbox] serves one session. [Sandbox.Start] runs the one program of "run" as a [Job];
// a [Runtime] runs the programs of the built-in shell.
package sandbox

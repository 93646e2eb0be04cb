// Package policy defines the hooks through which Go code judges what an agent
// does.
//
// A [Policy] has a name and implements any of eleven one-method interfaces. They
// come in pairs around a line, a command, a file call, a connection and a
// variable write; the eleventh guards the creation of a workspace on a server.
// A post hook sees what its pre hook saw, and the result. It can withhold that
// result but never undoes the effect.
//
// A hook returns no [Action] to stay silent, or any number of them. There is no
// way to allow: a policy can only narrow what the others permit. The first
// [Deny] wins and beats every [Ask]; every Ask needs approval; [Limit] values
// merge to the tightest; two different [Route] values refuse the line.
//
// A hook that returns an error, panics, runs out of time or gives an answer that
// its hook may not give refuses the call, and the [Refusal] names its policy.
//
// Hooks run concurrently, with no lock of ours held. A hook reads files through
// [Scope.VFS], never through a FUSE mount of the same workspace, where its own
// call would wait for it.
package policy

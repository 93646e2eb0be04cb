// Package workspace is the way into mirage-mount from Go.
//
// [Open] turns a project directory, its mirage.yaml and some [Options] into a [Workspace]:
// a tree of mounts behind one dispatcher. A [Session] is that tree as one agent sees it,
// under one profile. Every call on [Session.FS] is judged by the rules and the policies,
// and every change and refusal goes to the audit log.
//
// A session is bound by layers of rules, of which the strictest wins: the guard around
// the configuration and the state directory, the presets, each mirage.yaml further up, the
// file's top level, the profile, and [Options.Rules].
//
// Opening reads no directory of the project, so it costs the same for any size of tree.
// Everything here is safe for concurrent use.
package workspace

// Package hostview decides what a sandbox gets of the host beyond the project and the system
// directories: an agent's login, the toolchains, exposed paths and the environment.
//
// What can be written, or holds a person's data, is a mount behind the dispatcher. HOME is such
// a mount, hidden but for what is shown. Toolchains are bound read-only, as system directories
// are, and their caches are private to the workspace.
package hostview

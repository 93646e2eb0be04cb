// Package hostview decides what a sandbox gets of the host beyond the project and the system
// directories: its private HOME, the person's tools, exposed paths and the environment.
//
// Only what a preset names, what lies on PATH and what the person exposes comes in. Small files are
// copied into the private HOME, and large trees are shown read-only. Links are followed on the host's
// side, but none that a program in the sandbox could have made. The person's hides and denies apply to
// all of it.
package hostview

// Package screen is the full-screen view on which a person answers asks: what the call is, the
// files that it would change, and their diffs.
//
// All that it shows may come from an agent. Control and format characters are therefore written
// out as escapes, and long lines are wrapped, so that nothing can hide.
package screen

// Package script makes policies of hooks that are not written in Go: functions in a Starlark
// file, or a program that reads JSON. Both see the same context and give the same answers.
//
// A script that fails refuses the call, as any hook does, and the refusal names its line.
package script

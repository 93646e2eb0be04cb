// Package config reads mirage.yaml into precise types, and works out from the files, the
// trust store and the flags what a workspace is to be.
//
// [Parse] reads one file and [Load] the whole situation. Every rule keeps the file and
// line that it came from. Patterns for paths, commands and hosts stay text: the package
// that enforces each kind compiles it and reports a bad one with that source.
//
// A top-level key is a field of [File] and a row of [File.keys]. A backend is a file like
// backend_ram.go.
package config

import "fmt"

// An Error is a mistake in a configuration file or in the flags that add to one.
type Error struct {
	// Source is a place such as "mirage.yaml:12" or "--profile", or "" if Err names it.
	Source string
	Err    error
}

// Errorf returns an *Error at source.
func Errorf(source, format string, args ...any) error {
	return &Error{Source: source, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string {
	if e.Source == "" {
		return e.Err.Error()
	}
	return e.Source + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// An Entry is a piece of text and the place where it was written.
type Entry struct {
	Text   string
	Source string
}

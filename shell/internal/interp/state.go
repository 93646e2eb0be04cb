package interp

import "io/fs"

// State is what a session keeps from line to line. It is plain data, fit for gob.
// The zero value, given a Dir, a Umask and the exported variables, is a new shell.
//
// Jobs and descriptors are not part of it: a line waits for its jobs, and closes
// what exec opened.
type State struct {
	// Started is set once the shell has given itself its default variables and options.
	// Until then Options is ignored.
	Started bool
	Dir     string
	Vars    map[string]Variable
	// Funcs maps a function's name to the text of its definition.
	Funcs map[string]string
	// ExportedFuncs names the functions that nested shells inherit.
	ExportedFuncs []string
	// Options names the options of set -o and shopt that are on.
	Options  []string
	Aliases  map[string]string
	Traps    map[string]string
	Umask    fs.FileMode
	DirStack []string
	// Name is $0, and Params are $1 and the rest.
	Name   string
	Params []string
	// Status is $?.
	Status int
}

// A Variable is a value and its attributes.
type Variable struct {
	Attrs Attrs
	// Value is the value of a scalar.
	Value string
	// Keys and Values are the elements of an array, in order.
	Keys, Values []string
}

// Attrs is a set of a variable's attributes.
type Attrs uint16

// The attributes.
const (
	Exported Attrs = 1 << iota
	ReadOnly
	Integer
	Lower
	Upper
	NameRef
	Indexed
	Associative
	Traced
	// Unset marks a variable that is declared but has no value.
	Unset
)

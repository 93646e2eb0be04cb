// Package filemode reads and writes file modes in the notations of chmod and ls.
package filemode

import "io/fs"

// Bits are the twelve permission bits, numbered as Unix numbers them.
type Bits uint32

const (
	setuid Bits = 0o4000
	setgid Bits = 0o2000
	sticky Bits = 0o1000
	all    Bits = 0o7777
)

var specials = [...]struct {
	bit    Bits
	mode   fs.FileMode
	column int
	letter string // without and with the execute bit
}{{setuid, fs.ModeSetuid, 3, "Ss"}, {setgid, fs.ModeSetgid, 6, "Ss"}, {sticky, fs.ModeSticky, 9, "Tt"}}

// Of returns the permission bits of a mode.
func Of(mode fs.FileMode) Bits {
	bits := Bits(mode.Perm())
	for _, s := range specials {
		if mode&s.mode != 0 {
			bits |= s.bit
		}
	}
	return bits
}

// Mode returns the bits as Go numbers them.
func (b Bits) Mode() fs.FileMode {
	mode := fs.FileMode(b).Perm()
	for _, s := range specials {
		if b&s.bit != 0 {
			mode |= s.mode
		}
	}
	return mode
}

// A Kind is a type of file.
type Kind struct {
	// Letter is that of find -type, and Name that of stat.
	Letter byte
	Name   string
	// Unix is the type's part of st_mode.
	Unix uint32
}

// KindOf returns the type of a file.
func KindOf(mode fs.FileMode) Kind {
	switch mode.Type() {
	case 0:
		return Kind{'f', "regular file", 0o100000}
	case fs.ModeDir:
		return Kind{'d', "directory", 0o040000}
	case fs.ModeSymlink:
		return Kind{'l', "symbolic link", 0o120000}
	case fs.ModeNamedPipe:
		return Kind{'p', "fifo", 0o010000}
	case fs.ModeSocket:
		return Kind{'s', "socket", 0o140000}
	case fs.ModeDevice:
		return Kind{'b', "block special file", 0o060000}
	case fs.ModeDevice | fs.ModeCharDevice, fs.ModeCharDevice:
		return Kind{'c', "character special file", 0o020000}
	}
	return Kind{'?', "weird file", 0}
}

// String writes a mode as ls -l does.
func String(mode fs.FileMode) string {
	text := []byte("-rwxrwxrwx")
	if !mode.IsRegular() {
		text[0] = KindOf(mode).Letter
	}
	for i := 1; i < len(text); i++ {
		if mode&(0o1000>>i) == 0 {
			text[i] = '-'
		}
	}
	for _, s := range specials {
		switch {
		case mode&s.mode == 0:
		case text[s.column] == '-':
			text[s.column] = s.letter[0]
		default:
			text[s.column] = s.letter[1]
		}
	}
	return string(text)
}

// Package symlink follows the links in a name that need not exist. Only the dispatcher has a walk of
// its own, since it judges each step.
package symlink

import (
	"os"
	"path"
	"strings"
	"syscall"
)

// MaxLinks is how many links Linux follows in one name.
const MaxLinks = 40

// Follow walks an absolute name as the kernel would. For each step, read is given the path so far
// and what remains of the name, and returns the link's text, or "" for what is no link.
//
// An error from read, or ELOOP, ends the walk. The result then has the rest of the name unresolved.
func Follow(name string, read func(at, rest string) (string, error)) (string, error) {
	resolved, links := "/", 0
	for rest := name; rest != ""; {
		var part string
		if part, rest, _ = strings.Cut(rest, "/"); part == "" {
			continue
		}
		next := path.Join(resolved, part)
		text, err := read(next, rest)
		switch {
		case err != nil:
			return path.Join(next, rest), err
		case text == "":
			resolved = next
			continue
		case links == MaxLinks:
			return path.Join(next, rest), syscall.ELOOP
		case path.IsAbs(text):
			resolved = "/"
		}
		links, rest = links+1, text+"/"+rest
	}
	return resolved, nil
}

// Real returns where a name leads on the host. A part that is missing or cannot be looked at, as a
// dead mount cannot, counts as no link.
func Real(name string) (string, error) {
	if !path.IsAbs(name) {
		dir, err := os.Getwd()
		if err != nil {
			return name, err
		}
		name = dir + "/" + name
	}
	resolved, err := Follow(name, func(at, _ string) (string, error) {
		text, _ := os.Readlink(at)
		return text, nil
	})
	if err != nil {
		err = &os.PathError{Op: "resolve", Path: name, Err: err}
	}
	return resolved, err
}

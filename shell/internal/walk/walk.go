// Package walk descends directory trees for built-in commands, in name order and at
// one round trip for each directory.
package walk

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// Follow says which symbolic links a walk follows.
type Follow uint8

// The choices, as -P, -H and -L make them.
const (
	Never Follow = iota
	Roots
	Always
)

// A Step tells the walk how to go on.
type Step uint8

// The steps.
const (
	Continue Step = iota
	Skip          // do not descend into this directory
	Stop          // end the walk
)

// ErrLoop is reported for a link that leads to a directory which the walk is inside.
var ErrLoop = errors.New("directory loop")

// A Node is one file that a walk meets.
type Node struct {
	// Path starts with the root as it was given. Name is its last component.
	Path, Name string
	// Attr describes the target of a followed link. A dangling link describes itself.
	Attr mounts.Attr
	// Followed is set if Path is a link and Attr is that of its target.
	Followed bool
	Depth    int
	// Parent is nil at the root.
	Parent *Node
	// LoopsTo is the ancestor that this node leads back to, with ErrLoop.
	LoopsTo *Node

	real string // the name free of links; kept only when all links are followed
}

// A Walker holds what to do at each file. Any of its functions may be nil.
type Walker struct {
	Follow Follow
	// Visit is called for every file, and for a directory before its contents.
	Visit func(*Node) Step
	// Listed is called with a directory's entries before any is visited, so that a
	// command can fetch them in a batch. It returns the entries to visit, in order.
	Listed func(dir *Node, entries []command.Entry) []command.Entry
	// Leave is called after the contents of each directory that Visit did not skip,
	// also if it could not be listed.
	Leave func(*Node) Step
	// Error is called, and the walk goes on, when a file cannot be examined (its Attr
	// is then zero), a directory cannot be listed, or with ErrLoop. Only the second
	// kind has been visited.
	Error func(*Node, error)
}

// Walk visits root and all beneath it. It returns false if it was stopped or ctx ended.
func (w Walker) Walk(ctx context.Context, files command.FS, root string) bool {
	r := run{w, ctx, files}
	node := &Node{Path: root, Name: path.Base(root)}
	attr, err := files.Lstat(root)
	if err != nil {
		r.fail(node, err)
		return ctx.Err() == nil
	}
	node.Attr = attr
	return r.walk(node)
}

// Join appends a name to a directory without cleaning it, as the GNU tools do.
func Join(dir, name string) string {
	if dir == "" || strings.HasSuffix(dir, "/") {
		return dir + name
	}
	return dir + "/" + name
}

type run struct {
	Walker
	ctx   context.Context
	files command.FS
}

func (r *run) fail(n *Node, err error) {
	if r.Error != nil && r.ctx.Err() == nil {
		r.Error(n, err)
	}
}

func (r *run) walk(n *Node) bool {
	if r.ctx.Err() != nil {
		return false
	}
	if err := r.resolve(n); err != nil {
		r.fail(n, err)
		return true
	}
	step := Continue
	if r.Visit != nil {
		step = r.Visit(n)
	}
	if step != Continue || !n.Attr.Mode.IsDir() {
		return step != Stop
	}
	return r.descend(n) && (r.Leave == nil || r.Leave(n) != Stop)
}

func (r *run) descend(dir *Node) bool {
	entries, err := r.files.ReadDir(dir.Path)
	if err != nil {
		r.fail(dir, err)
		return r.ctx.Err() == nil
	}
	if r.Listed != nil {
		entries = r.Listed(dir, entries)
	}
	for _, e := range entries {
		child := &Node{Path: Join(dir.Path, e.Name), Name: e.Name, Attr: e.Attr, Depth: dir.Depth + 1, Parent: dir}
		if !r.walk(child) {
			return false
		}
	}
	return true
}

// resolve follows n if it is a link to be followed.
func (r *run) resolve(n *Node) error {
	if n.Attr.Mode&fs.ModeSymlink != 0 && (r.Follow == Always || r.Follow == Roots && n.Depth == 0) {
		target, err := r.files.Stat(n.Path)
		switch errno := mounts.Errno(err); errno {
		case 0:
			n.Attr, n.Followed = target, true
		case syscall.ENOENT, syscall.ENOTDIR:
		default:
			n.Attr = mounts.Attr{}
			return err
		}
	}
	if r.Follow == Always && n.Attr.Mode.IsDir() {
		return r.checkLoop(n)
	}
	return nil
}

// checkLoop compares real names, since not every backend has inode numbers.
func (r *run) checkLoop(n *Node) error {
	if n.Parent != nil && !n.Followed {
		n.real = Join(n.Parent.real, n.Name)
	} else {
		resolved, err := r.files.Realpath(n.Path)
		if err != nil {
			n.Attr = mounts.Attr{}
			return err
		}
		n.real = resolved
	}
	for up := n.Parent; up != nil; up = up.Parent {
		if up.real == n.real {
			n.LoopsTo = up
			return ErrLoop
		}
	}
	return nil
}

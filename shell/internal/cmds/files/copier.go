package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

// A copier copies files and trees, for cp and for mv across mounts.
type copier struct {
	overwriter
	follow    walk.Follow
	recursive bool
	overwrite string // "i", "n" or ""
	keep      preserved
	// earlierBackup is the one that mv made of a file before it turned to copying.
	earlierBackup string
	// linked holds the first copy of each file that has several names.
	linked map[posix.FileID]string

	// These describe the operand in hand.
	root transfer
	// dirs holds the copies of the directories that the walk is inside.
	dirs []copiedDir
	// ownOutput is the name under which the walk would meet the copy itself.
	ownOutput string
	failed    bool
}

type copiedDir struct {
	name  string
	isNew bool
}

func newCopier(j *job.Job, verb string) *copier {
	return &copier{overwriter: overwriter{Job: j, verb: verb, made: map[string]string{}}, linked: map[posix.FileID]string{}}
}

// copyTree reports whether all of the source was copied.
func (c *copier) copyTree(t transfer) bool {
	c.root, c.dirs, c.ownOutput, c.failed = t, nil, "", false
	finished := walk.Walker{Follow: c.follow, Visit: c.visit, Leave: c.leave, Error: c.unreachable}.Walk(c.Ctx, c.FS, t.source)
	return finished && !c.failed && c.Ctx.Err() == nil
}

func (c *copier) fail(err error) {
	if err != nil {
		c.failed = true
		c.Failf("%v", err)
	}
}

func (c *copier) unreachable(n *walk.Node, err error) {
	switch {
	case errors.Is(err, walk.ErrLoop):
		c.fail(job.Fatalf("cannot copy cyclic symbolic link %s", command.Quote(n.Path)))
	case n.Attr.Mode.IsDir():
		c.fail(job.Cannot(err, "cannot access", n.Path))
	default:
		c.fail(job.Cannot(err, "cannot stat", n.Path))
	}
}

func (c *copier) visit(n *walk.Node) walk.Step {
	c.dirs = c.dirs[:n.Depth]
	t := c.root
	if n.Depth > 0 {
		t = transfer{n.Path, walk.Join(c.dirs[n.Depth-1].name, n.Name)}
	}
	switch {
	case job.IsLink(n.Attr) && (c.follow == walk.Always || c.follow == walk.Roots && n.Depth == 0):
		c.fail(job.Cannot(syscall.ENOENT, "cannot stat", n.Path))
	case n.Attr.Mode.IsDir() && !c.recursive:
		c.fail(job.Fatalf("-r not specified; omitting directory %s", command.Quote(n.Path)))
	case n.Path == c.ownOutput:
		c.fail(job.Fatalf("cannot copy a directory, %s", c.root.quoted(", into itself, ")))
	default:
		c.fail(c.place(n, t))
	}
	if len(c.dirs) == n.Depth {
		return walk.Skip
	}
	if n.Depth == 0 {
		c.findOwnOutput()
	} else if c.Flags.Has("x") && n.Attr.Dev != n.Parent.Attr.Dev {
		c.leave(n)
		return walk.Skip
	}
	return walk.Continue
}

func (c *copier) findOwnOutput() {
	source, sourceErr := c.FS.Realpath(c.root.source)
	dest, destErr := c.FS.Realpath(c.root.dest)
	if sourceErr == nil && destErr == nil && isWithin(dest, source) {
		c.ownOutput = walk.Join(c.root.source, relative(dest, source))
	}
}

// place deals with whatever is at the destination, and then makes the copy.
func (c *copier) place(n *walk.Node, t transfer) error {
	dest, exists, err := c.examineDest(n, t)
	if err != nil {
		return err
	}
	backup := ""
	if exists {
		if c.overwrite != "n" && c.isSame(n, t, dest) {
			return c.sameFileError(t)
		}
		if !n.Attr.Mode.IsDir() && c.declines(t, n.Attr, dest, c.overwrite) {
			return nil
		}
		if backup, err = c.clear(t, n.Attr, dest); err != nil {
			return err
		}
		exists = backup == ""
	}
	if n.Attr.Mode.IsDir() {
		return c.copyDir(n, t, exists)
	}
	if c.verb == "move" {
		t.announce(c.Job, "copied ", c.earlierBackup)
	} else {
		t.announce(c.Job, "", backup)
	}
	if err = c.copyLeaf(n.Attr, t, exists); err != nil {
		restore(c.Job, backup, t.dest)
	} else if n.Depth == 0 {
		c.made[t.dest] = t.source
	}
	return err
}

// replacesDest reports whether a copy of source takes the destination's name, as opposed
// to writing into the file that the name leads to.
func (c *copier) replacesDest(source mounts.Attr) bool {
	return !c.copiesContent(source) || c.verb == "move" || c.backups.wanted() || c.Flags.Has("remove-destination", "l", "s")
}

func (c *copier) copiesContent(source mounts.Attr) bool {
	return source.Mode.IsRegular() || !c.recursive && !job.IsLink(source)
}

func (c *copier) examineDest(n *walk.Node, t transfer) (dest mounts.Attr, exists bool, err error) {
	if n.Depth > 0 && c.dirs[n.Depth-1].isNew {
		return dest, false, nil
	}
	dest, err = c.Examine(t.dest, !c.replacesDest(n.Attr))
	if err != nil && !job.Is(err, syscall.ENOENT) {
		return dest, false, job.Cannot(err, "cannot stat", t.dest)
	}
	return dest, err == nil, nil
}

func (c *copier) isSame(n *walk.Node, t transfer, dest mounts.Attr) bool {
	if job.IsLink(n.Attr) && !job.IsLink(dest) {
		// The link would take the place of the very file that it leads to.
		return !c.backups.wanted() && sameName(c.Job, t, true)
	}
	if job.IsLink(dest) && sameName(c.Job, t, false) {
		return true
	}
	return sameFile(c.Job, t, n.Attr, dest)
}

func (c *copier) sameFileError(t transfer) error {
	if c.Flags.Has("l") {
		return nil // the link is already there
	}
	return job.Fatalf("%s are the same file", t.quoted(" and "))
}

// newMode returns the permissions that a new copy starts with.
func (c *copier) newMode(source mounts.Attr) fs.FileMode {
	switch {
	case !c.keep.defaultMode:
		return source.Mode.Perm() &^ c.Umask
	case source.Mode.IsDir():
		return fs.ModePerm &^ c.Umask
	}
	return 0o666 &^ c.Umask
}

func (c *copier) copyDir(n *walk.Node, t transfer, exists bool) error {
	if !exists {
		if err := c.FS.Mkdir(t.dest, c.newMode(n.Attr)|0o700); err != nil {
			return job.Cannot(err, "cannot create directory", t.dest)
		}
		if c.verb == "copy" {
			t.announce(c.Job, "", "")
		} else if c.Flags.Has("v") {
			c.Printf("created directory %s\n", command.Quote(t.dest))
		}
	}
	c.dirs = append(c.dirs, copiedDir{t.dest, !exists})
	return nil
}

func (c *copier) leave(n *walk.Node) walk.Step {
	dir := c.dirs[n.Depth]
	if mode := c.newMode(n.Attr); dir.isNew && !c.keep.mode && mode&0o700 != 0o700 {
		c.failed = !c.Check(c.FS.Chmod(dir.name, mode), "preserving permissions for", dir.name) || c.failed
	}
	c.fail(c.preserve(n.Attr, dir.name))
	return walk.Continue
}

func (c *copier) copyLeaf(source mounts.Attr, t transfer, exists bool) error {
	first, seen := c.linked[source.ID()]
	forced := exists && c.Flags.Has("f", "i", "remove-destination")
	switch {
	case c.Flags.Has("s"):
		if !path.IsAbs(t.source) && !sameName(c.Job, transfer{".", job.Dirname(t.dest)}, true) {
			return job.Fatalf("%s: can make relative symbolic links only in current directory", command.QuoteIfNeeded(t.dest))
		}
		return c.link(t, forced, c.FS.Symlink, "symbolic link")
	case c.Flags.Has("l"):
		return c.link(t, forced, c.FS.Link, "hard link")
	case seen && !exists && c.FS.Link(first, t.dest) == nil:
		return nil // a backend without hard links gets a second copy
	case job.IsLink(source):
		text, err := c.FS.Readlink(t.source)
		if err != nil {
			return job.Cannot(err, "cannot read symbolic link", t.source)
		}
		if err := replaceWith(c.Job, t.dest, exists, func(name string) error { return c.FS.Symlink(text, name) }); err != nil {
			return job.Cannot(err, "cannot create symbolic link", t.dest)
		}
	case c.copiesContent(source):
		if err := c.copyContent(source, t, exists); err != nil {
			return err
		}
	default:
		return job.Cannot(syscall.ENOTSUP, "cannot create special file", t.dest)
	}
	if c.keep.links && source.Nlink > 1 && source.Ino != 0 {
		c.linked[source.ID()] = t.dest
	}
	return c.preserve(source, t.dest)
}

func (c *copier) link(t transfer, replace bool, link func(source, dest string) error, kind string) error {
	if err := replaceWith(c.Job, t.dest, replace, func(name string) error { return link(t.source, name) }); err != nil {
		return job.Fatalf("cannot create %s %s to %s: %s", kind, command.Quote(t.dest), command.Quote(t.source), command.Describe(err))
	}
	return nil
}

func (c *copier) copyContent(source mounts.Attr, t transfer, exists bool) error {
	in, err := c.FS.OpenFile(t.source, os.O_RDONLY, 0)
	if err != nil {
		return job.Fatalf("cannot open %s for reading: %s", command.Quote(t.source), command.Describe(err))
	}
	defer in.Close()
	out, err := c.openDest(source, t.dest, exists)
	if err != nil {
		return err
	}
	var readErr, writeErr error
	if !c.Flags.Has("attributes-only") {
		readErr, writeErr = c.Copy(out, in, source.Size)
	}
	switch closeErr := out.Close(); {
	case readErr != nil:
		return job.Cannot(readErr, "error reading", t.source)
	case writeErr != nil:
		return job.Cannot(writeErr, "error writing", t.dest)
	case closeErr != nil:
		return job.Cannot(closeErr, "failed to close", t.dest)
	}
	return nil
}

func (c *copier) openDest(source mounts.Attr, dest string, exists bool) (command.File, error) {
	if exists && c.verb == "copy" && !c.Flags.Has("remove-destination") {
		flag := os.O_WRONLY | os.O_TRUNC
		if c.Flags.Has("attributes-only") {
			flag = os.O_WRONLY
		}
		out, err := c.FS.OpenFile(dest, flag, 0)
		if err == nil {
			return out, nil
		}
		if !c.Flags.Has("f") {
			return nil, job.Cannot(err, "cannot create regular file", dest)
		}
	}
	if exists {
		if err := c.FS.Unlink(dest); err != nil {
			return nil, job.Cannot(err, "cannot remove", dest)
		}
	}
	out, err := c.FS.OpenFile(dest, os.O_WRONLY|os.O_CREATE|os.O_EXCL, c.newMode(source))
	if strings.HasSuffix(dest, "/") && job.Is(err, syscall.EISDIR) {
		err = syscall.ENOTDIR
	}
	if err == nil {
		return out, nil
	}
	if attr, statErr := c.FS.Lstat(dest); statErr == nil && job.IsLink(attr) {
		return nil, job.Fatalf("not writing through dangling symlink %s", command.Quote(dest))
	}
	return nil, job.Cannot(err, "cannot create regular file", dest)
}

// preserve gives a copy the times and mode of its source, where the backend has such things.
func (c *copier) preserve(source mounts.Attr, dest string) error {
	if c.keep.times {
		setTimes := c.FS.Chtimes
		if job.IsLink(source) {
			setTimes = c.FS.Lchtimes
		}
		if err := setTimes(dest, source.Atime, source.Mtime); err != nil && !job.Is(err, syscall.ENOTSUP) {
			return job.Cannot(err, "preserving times for", dest)
		}
	}
	if c.keep.mode && !job.IsLink(source) {
		mode := filemode.Of(source.Mode).Mode()
		if source.UID != c.Host.UID {
			mode &^= fs.ModeSetuid | fs.ModeSetgid // the copy has another owner
		}
		if err := c.FS.Chmod(dest, mode); err != nil && !job.Is(err, syscall.ENOTSUP) {
			return job.Cannot(err, "preserving permissions for", dest)
		}
	}
	return nil
}

package archive

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

var errOutside = errors.New("it would lie outside the target directory")

// A site is a directory that an archive is unpacked into. Its methods take the names of
// members. They never follow a final link, and follow another only if it stays inside.
type site struct {
	job *job.Job
	// root is absolute and free of links.
	root string
	// inside holds the real names of the directories that are known to lie beneath root.
	inside map[string]string
	// dirs get their modes and times at the end, since filling them would undo that.
	dirs []member
}

// A member is what is known of a file before it is unpacked.
type member struct {
	name string
	mode fs.FileMode
	// mtime is zero if the file is to keep the present time.
	mtime time.Time
	size  int64
}

func openSite(j *job.Job, dir string) (*site, error) {
	root, err := j.FS.Realpath(walk.Join(cmp.Or(dir, "."), "."))
	return &site{job: j, root: root, inside: map[string]string{}}, err
}

func hasDotDot(name string) bool { return slices.Contains(strings.Split(name, "/"), "..") }

// locate returns the real name for a member. It makes the missing parents, if so asked.
func (s *site) locate(name string, makeParents bool) (string, error) {
	if hasDotDot(name) {
		return "", errOutside
	}
	name = path.Clean("/" + name)
	if name == "/" {
		return s.root, nil
	}
	parent, err := s.enter(path.Dir(name), makeParents)
	return path.Join(parent, path.Base(name)), err
}

func (s *site) enter(dir string, create bool) (string, error) {
	if known, ok := s.inside[dir]; ok {
		return known, nil
	}
	name, err := s.locate(dir, create)
	if err != nil {
		return "", err
	}
	switch attr, statErr := s.job.FS.Lstat(name); {
	case create && job.Is(statErr, syscall.ENOENT):
		err = s.job.FS.Mkdir(name, fs.ModePerm&^s.job.Umask|0o300)
	case statErr != nil:
		err = statErr
	case job.IsLink(attr):
		name, err = s.job.FS.Realpath(name)
		if err == nil && !strings.HasPrefix(name+"/", walk.Join(s.root, "")) {
			err = errOutside
		}
	case !attr.Mode.IsDir():
		err = syscall.ENOTDIR
	}
	if err == nil {
		s.inside[dir] = name
	}
	return name, err
}

// lstat describes what is in a member's place.
func (s *site) lstat(name string) (mounts.Attr, error) {
	located, err := s.locate(name, false)
	if err != nil {
		return mounts.Attr{}, err
	}
	return s.job.FS.Lstat(located)
}

// place runs create, which must not replace anything, and makes room if it has to.
func (s *site) place(name string, create func(located string) error) (string, error) {
	located, err := s.locate(name, true)
	if err != nil {
		return "", err
	}
	if err = create(located); !job.Is(err, syscall.EEXIST) || located == s.root {
		return located, err
	}
	attr, err := s.job.FS.Lstat(located)
	if err != nil {
		return "", err
	}
	remove := s.job.FS.Unlink
	if attr.Mode.IsDir() {
		remove = s.job.FS.Rmdir
	}
	if !attr.Mode.IsRegular() {
		clear(s.inside) // names that led through it will lead elsewhere
	}
	if err := remove(located); job.Is(err, syscall.ENOTEMPTY) {
		return "", syscall.EEXIST
	} else if err != nil {
		return "", err
	}
	return located, create(located)
}

// writeFile tells a fault in the archive apart from one in the target.
func (s *site) writeFile(m member, content io.Reader) (readErr, writeErr error) {
	var file command.File
	located, err := s.place(m.name, func(located string) (err error) {
		file, err = s.job.FS.OpenFile(located, os.O_WRONLY|os.O_CREATE|os.O_EXCL, m.mode)
		return err
	})
	if err != nil {
		return nil, err
	}
	out := bufio.NewWriterSize(file, int(min(max(m.size, 1), bufferSize)))
	readErr, writeErr = s.job.Copy(out, content, max(m.size, 1))
	if writeErr = cmp.Or(writeErr, out.Flush(), file.Close()); writeErr != nil {
		return readErr, writeErr
	}
	return readErr, s.stamp(located, m)
}

func (s *site) stamp(located string, m member) error {
	if err := s.job.FS.Lchtimes(located, time.Time{}, m.mtime); !job.Is(err, syscall.ENOTSUP) {
		return err
	}
	return nil
}

func (s *site) symlink(m member, text string) error {
	located, err := s.place(m.name, func(located string) error { return s.job.FS.Symlink(text, located) })
	if err != nil {
		return err
	}
	return s.stamp(located, m)
}

func (s *site) link(name, to string) error {
	source, err := s.locate(to, false)
	if err != nil {
		return err
	}
	_, err = s.place(name, func(located string) error {
		if located == source {
			return nil
		}
		return s.job.FS.Link(source, located)
	})
	return err
}

func (s *site) mkdir(m member) error {
	_, err := s.place(m.name, func(located string) error {
		if attr, err := s.job.FS.Lstat(located); err == nil && attr.Mode.IsDir() {
			return nil
		}
		return s.job.FS.Mkdir(located, m.mode|0o700)
	})
	if err == nil {
		s.dirs = append(s.dirs, m)
	}
	return err
}

// finish gives the directories their modes and times.
func (s *site) finish(failed func(name string, err error)) {
	for _, m := range slices.Backward(s.dirs) {
		// A later member may have put a link in the directory's place, which Chmod would follow.
		attr, err := s.lstat(m.name)
		if err != nil || !attr.Mode.IsDir() {
			continue
		}
		located, err := s.locate(m.name, false)
		if err == nil && attr.Mode.Perm() != m.mode.Perm() {
			err = s.job.FS.Chmod(located, m.mode)
		}
		if err == nil {
			err = s.stamp(located, m)
		}
		if err != nil && !job.Is(err, syscall.ENOTSUP) {
			failed(m.name, err)
		}
	}
}

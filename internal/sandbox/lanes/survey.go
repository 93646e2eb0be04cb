package lanes

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/git/gitdir"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// surveyPatience is how long a first use waits for a survey, before it goes by the last one.
const surveyPatience = 5 * time.Millisecond

// A survey is what one walk of a directory found.
type survey struct {
	// Objection says what keeps it from being a lane, or is "".
	Objection string
	// Stamps has what that rests on: the offending file, or else every directory.
	Stamps []stamp
}

// A stamp changes with a directory's entries, and with a file's number of names.
type stamp struct {
	Path    string
	Inode   uint64
	Changed int64
}

func stampOf(inner string, attr mounts.Attr) stamp {
	return stamp{inner, attr.Ino, attr.Ctime.UnixNano()}
}

// inspect says what a directory holds that a lane may not. If it has gone by the last survey, and the present one then
// finds something, it calls recant.
func (j *Judge) inspect(r Rules, dir string, recant func(objection string)) string {
	file := filepath.Join(j.opts.Notes, fmt.Sprintf("%x", sha256.Sum256([]byte(dir+"\x00"+r.ID()))))
	last := recall(file)
	if last.Objection != "" && j.stillHolds(last) {
		return last.Objection
	}
	start, walked := time.Now(), make(chan string, 1)
	go func() {
		now := j.walk(r, dir)
		if (time.Since(start) > surveyPatience/2 || len(last.Stamps) > 0) && !slices.Equal(now.Stamps, last.Stamps) {
			remember(file, now)
		}
		walked <- now.Objection
	}()
	select {
	case objection := <-walked:
		return objection
	case <-time.After(surveyPatience):
	}
	if !j.stillHolds(last) {
		return <-walked
	}
	go func() { // No directory shows that one of its files has got a name elsewhere.
		if objection := <-walked; objection != "" {
			recant(objection)
		}
	}()
	return ""
}

func (j *Judge) stillHolds(s survey) bool {
	return len(s.Stamps) > 0 && !slices.ContainsFunc(s.Stamps, func(then stamp) bool {
		info, err := j.opts.Project.Stat(then.Path)
		return err != nil || stampOf(then.Path, mounts.AttrOf(info)) != then
	})
}

// recall returns the zero survey if none can be read.
func recall(file string) (s survey) {
	data, _ := os.ReadFile(file)
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&s) != nil {
		return survey{}
	}
	return s
}

func remember(file string, s survey) {
	var data bytes.Buffer
	if gob.NewEncoder(&data).Encode(s) == nil && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = state.ReplaceFile(file, data.Bytes(), 0o600) // without it, the next first use waits longer
	}
}

// A walker makes one survey.
type walker struct {
	survey
	project *disk.FS
	paths   *ruleset.Set
	top     mounts.Attr
	// unmet has, for each file with several names, one of them and how many are yet to be found.
	unmet map[uint64]linked
}

type linked struct {
	stamp
	left uint32
}

func (j *Judge) walk(r Rules, dir string) survey {
	w := walker{project: j.opts.Project, paths: r.View.Policy().Paths, unmet: map[uint64]linked{}}
	info, err := w.project.Stat(j.inner(dir))
	if err != nil {
		return survey{Objection: "it is not on the host"}
	}
	w.top = mounts.AttrOf(info)
	if w.visit(j.inner(dir), w.top) {
		for _, file := range w.unmet {
			w.object(file.stamp, "has a hard link outside it")
			break
		}
	}
	return w.survey
}

func (w *walker) object(at stamp, fault string) (goOn bool) {
	w.survey = survey{at.Path[1:] + " " + fault, []stamp{at}}
	return false
}

func (w *walker) visit(inner string, attr mounts.Attr) (goOn bool) {
	at := stampOf(inner, attr)
	if fault := w.faultOf(inner, attr); fault != "" {
		return w.object(at, fault)
	}
	if attr.Mode.IsDir() {
		return w.enter(at)
	}
	if attr.Nlink > 1 {
		file := linked{at, cmp.Or(w.unmet[attr.Ino].left, attr.Nlink) - 1}
		if w.unmet[attr.Ino] = file; file.left == 0 {
			delete(w.unmet, attr.Ino)
		}
	}
	return true
}

func (w *walker) faultOf(inner string, attr mounts.Attr) string {
	d := w.paths.Judge(ruleset.Query{Path: w.project.Root() + inner, Dir: attr.Mode.IsDir()})
	switch {
	case d.Hidden != nil || d.Waived || !d.Read.Allows():
		return "is hidden"
	case gitdir.IsName(path.Base(inner)):
		return "is a repository"
	case attr.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		return "is a socket, FIFO or device"
	case attr.Dev != w.top.Dev && attr.Mode.IsDir():
		return "is another filesystem"
	case int(attr.UID) != os.Geteuid():
		return "is another user's"
	}
	return ""
}

func (w *walker) enter(at stamp) (goOn bool) {
	dir, err := w.project.OpenFile(at.Path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	var entries []fs.FileInfo
	if err == nil {
		entries, err = dir.Readdir(-1)
		dir.Close()
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.FileInfo) bool { return e.Name() == name })
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return true
	case err != nil:
		return w.object(at, "cannot be listed")
	case has("HEAD") && has("objects"):
		return w.object(at, "is a repository")
	}
	w.Stamps = append(w.Stamps, at)
	return !slices.ContainsFunc(entries, func(e fs.FileInfo) bool { return !w.visit(at.Path+"/"+e.Name(), mounts.AttrOf(e)) })
}

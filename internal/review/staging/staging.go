// Package staging is what a person does with a workspace's stages, those of review paths included: read
// the changes, apply or discard them, undo an apply, and keep snapshots. Each stage has a directory:
//
//	log, blobs/, snapshots/   the stage itself
//	hides                     the hides under which the changes were made
//	origins                   the text that the changes started from
//	journal, phase.*, next    the apply or undo that is under way, and the log that follows it
//	applied, replaced/        the last apply's journal, and the files that it replaced
//
// An apply puts the new files on the project's filesystem, in a directory .mirage-apply-*, and then renames each old file out and the new
// one in. From the same filesystem an ordinary file that no snapshot holds is moved, so until a killed apply is finished or taken back,
// a host edit to it also changes the staged one.
package staging

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/review/border"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A Set is the stages of one workspace. Its paths are those of the workspace.
type Set struct {
	// Root is the project's path, from which paths are shown.
	Root string
	// Staged is set if every change is staged, and not only those to review paths.
	Staged bool
	// Hidden reports whether the rules hide a path, and RunsOutside whether a file there
	// could later run outside the workspace.
	Hidden      func(path string, dir bool) bool
	RunsOutside func(path string) bool
	// Replaced, if set, follows an apply, undo, discard or restore, once the stages take changes again.
	Replaced func()

	// Command prepares one of the user's programs to run on the host.
	Command func(ctx context.Context, argv ...string) (*exec.Cmd, error)
	// Unmask, if set, gives the new content of a masked file its real values.
	Unmask func(path string, changed func() ([]byte, error)) (content []byte, isMasked bool, err error)
	// HasStandIns, if set, reports whether a stage sees a file of the host masked.
	HasStandIns func(path string) bool
	// Commits, if set, returns the commits that bring changes to review paths: all, or this process's.
	Commits func(all bool) ([]border.Commit, error)

	mu sync.Mutex // one operation at a time
	// layers has the staged mounts and, during an operation, those of the reviews that have a stage.
	layers  []*layer
	reviews []review
}

// A layer is one staged mount.
type layer struct {
	prefix string
	dir    string
	base   afero.Fs
	stage  *stage.FS
	// origins is nil for a stage of review paths.
	origins *origins
	// past stands in for the stage of a layer that is only reported on.
	past []delta
	// partial is set for a stage of review paths.
	partial bool
	// isGitDir is set if the mount is the project's git directory, which lies outside it.
	isGitDir bool
	// eclipsed has those of its changes that were last left out, since the mount's full stage has one there too.
	eclipsed []string
	// stranded has the hidden and masked files that were last left out, by their paths in the base.
	stranded []string
}

// Add opens the stage of a mount, kept in dir, and first ends an apply that was cut short.
func (s *Set) Add(m mounts.Mount, dir string) (*stage.FS, error) { return s.add(m, dir, false) }

// AddGitDir is Add for a mount that is a git directory.
func (s *Set) AddGitDir(m mounts.Mount, dir string) (*stage.FS, error) { return s.add(m, dir, true) }

func (s *Set) add(m mounts.Mount, dir string, isGitDir bool) (*stage.FS, error) {
	staged, err := stage.Open(m.FS, dir)
	if err != nil {
		return nil, err
	}
	l := &layer{prefix: m.Prefix, dir: dir, base: m.FS, stage: staged, isGitDir: isGitDir}
	if _, onHost := m.FS.(capability.Rooted); onHost { // elsewhere it would cost a download
		l.origins = &origins{base: m.FS, layout: l.layout(), path: filepath.Join(dir, originsName)}
		staged.OnTouch(l.origins.keep)
	}
	if err := staged.Freeze(func(e stage.Editor) error { return l.recover(e) }); err != nil {
		l.origins.close(true)
		return nil, errors.Join(fmt.Errorf("cannot end the apply that was cut short in %s: %w", m.Prefix, err), staged.Close())
	}
	s.layers = append(s.layers, l)
	return staged, nil
}

// tidy follows an operation that may have emptied the stage.
func (l *layer) tidy(kept []string) {
	if len(kept) == 0 {
		snapshots, err := l.stage.Snapshots()
		l.origins.close(len(snapshots) > 0 || err != nil)
	}
}

// Recover ends an apply that was cut short, if there is one and no process is at work on it.
func Recover(m mounts.Mount, dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, journalName)); err != nil {
		return nil
	}
	var s Set
	if _, err := s.Add(m, dir); !errors.Is(err, stage.ErrBusy) {
		return errors.Join(err, s.Close())
	}
	return nil
}

// Close lets another process open the stages.
func (s *Set) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.each(func(l *layer) error {
		l.origins.close(true)
		return l.stage.Close()
	})
}

func (s *Set) each(do func(*layer) error) (err error) {
	for _, l := range s.layers {
		err = errors.Join(err, do(l))
	}
	return err
}

func (l *layer) outer(inner string) string { return path.Join(l.prefix, inner) }

// short names a path from the project's top.
func (s *Set) short(name string) string {
	if inner, ok := posix.Within(s.Root, name); ok && inner != "/" {
		return inner[1:]
	} else if ok {
		return "."
	}
	return name
}

// changes returns a layer's changes, but for the hidden and masked files that a moved directory carried
// along. Nobody sees what those hold, and they stay where they were.
func (s *Set) changes(l *layer) ([]stage.Change, error) {
	changes, err := l.stage.Changes()
	if l.partial {
		return s.withoutEclipsed(l, changes), err
	}
	l.stranded = nil
	return slices.DeleteFunc(changes, func(c stage.Change) bool {
		dir := isDir(c.Before) || isDir(c.After)
		stays := c.Carried != "" && (s.Hidden(l.outer(c.Path), dir) || s.Hidden(l.outer(c.Carried), dir) || s.hasStandIns(l, c.Carried))
		if stays && c.After == nil {
			l.stranded = append(l.stranded, c.Path)
		}
		return stays
	}), err
}

func (s *Set) hasStandIns(l *layer, name string) bool {
	return s.HasStandIns != nil && s.HasStandIns(l.outer(name))
}

func isDir(attr *mounts.Attr) bool { return attr != nil && attr.Mode.IsDir() }

func (s *Set) replaced() {
	if s.Replaced != nil {
		s.Replaced()
	}
}

// frozen is still for a do that changes the stages.
func (s *Set) frozen(do func([]stage.Editor) error) error {
	defer s.replaced()
	return s.still(do)
}

// still calls do while nothing else can change any of the stages.
func (s *Set) still(do func([]stage.Editor) error) error {
	var freeze func(held []stage.Editor) error
	freeze = func(held []stage.Editor) error {
		if len(held) == len(s.layers) {
			s.forgetBases()
			return do(held)
		}
		return s.layers[len(held)].stage.Freeze(func(e stage.Editor) error { return freeze(append(held, e)) })
	}
	return s.enter(func() error { return freeze(nil) })
}

// forgetBases empties the caches of remote mounts, which would hide a conflict.
func (s *Set) forgetBases() {
	for _, l := range s.layers {
		if cache, ok := l.base.(capability.Forgetter); ok {
			cache.Forget("/")
		}
	}
}

// Discard drops changes, and returns their number.
func (s *Set) Discard(selection Selection) (count int, err error) {
	err = s.frozen(func(editors []stage.Editor) error {
		count, err = s.discard(editors, selection)
		return err
	})
	return count, err
}

func (s *Set) discard(editors []stage.Editor, selection Selection) (count int, err error) {
	choices, err := s.choose(selection, false)
	for i, c := range choices {
		if len(c.taken) == 0 && len(selection.Paths) > 0 {
			continue
		}
		if err := keepOnly(editors[i], c.kept); err != nil {
			return count, err
		}
		s.layers[i].tidy(c.kept)
		count += len(c.taken)
	}
	return count, err
}

func keepOnly(e stage.Editor, paths []string) error {
	if err := e.Prepare(paths); err != nil {
		return err
	}
	return e.Commit()
}

// ErrNotStaged is the error of what only a staged workspace can do.
var ErrNotStaged = errors.New(`the workspace is not staged: "mirage-mount rollback" takes back a run that was not, and --stage means the stage all the same`)

// A Snapshot is a checkpoint of the stages.
type Snapshot struct {
	Name string    `json:"name"`
	Time time.Time `json:"time"`
}

// Snapshot makes a checkpoint.
func (s *Set) Snapshot(name string) error { return s.onEach((*stage.FS).Snapshot, name) }

// Restore goes back to a checkpoint.
func (s *Set) Restore(name string) error {
	defer s.replaced()
	return s.onEach((*stage.FS).Restore, name)
}

// DeleteSnapshot removes a checkpoint.
func (s *Set) DeleteSnapshot(name string) error { return s.onEach((*stage.FS).DeleteSnapshot, name) }

func (s *Set) onEach(do func(*stage.FS, string) error, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.Staged {
		return ErrNotStaged
	}
	return s.each(func(l *layer) error { return do(l.stage, name) })
}

// Snapshots lists the checkpoints, oldest first.
func (s *Set) Snapshots() ([]Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.Staged {
		return nil, ErrNotStaged
	}
	list := []Snapshot{}
	err := s.each(func(l *layer) error {
		infos, err := l.stage.Snapshots()
		for _, info := range infos {
			if !slices.ContainsFunc(list, func(known Snapshot) bool { return known.Name == info.Name() }) {
				list = append(list, Snapshot{info.Name(), info.ModTime()})
			}
		}
		return err
	})
	return list, err
}

// lstat describes a file, or returns nil if the path leads nowhere.
func lstat(fsys afero.Fs, name string) (*mounts.Attr, error) {
	info, err := fsys.Stat(name)
	if isAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	attr := mounts.AttrOf(info)
	return &attr, nil
}

func isAbsent(err error) bool {
	errno := mounts.Errno(err)
	return errors.Is(errno, fs.ErrNotExist) || errno == syscall.ENOTDIR || errno == syscall.ELOOP
}

// gitDir returns the outermost .git that name is or lies in, or "". Among review paths each file of one stands alone.
func (l *layer) gitDir(name string) string {
	switch {
	case l.partial:
		return ""
	case l.isGitDir:
		return "/"
	}
	return gitDir(name)
}

func gitDir(name string) string {
	if before, _, found := strings.Cut(name+"/", "/.git/"); found {
		return before + "/.git"
	}
	return ""
}

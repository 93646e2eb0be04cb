package staging

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/sqlitefile"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// An SQLite database is more than its main file. A connection that has it open, or a journal or log that
// lies beside it, would write the old content over a new file. So either is a conflict, and side files that
// do not belong to the new file go out with the old one.

// openRegular returns nil for any other file, and for one that cannot be read.
func openRegular(fsys afero.Fs, name string) afero.File {
	if attr, _ := lstat(fsys, name); attr == nil || !attr.Mode.IsRegular() {
		return nil
	}
	file, err := fsys.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	return file
}

// isSQLite reports whether a file is a database or a side file.
func isSQLite(fsys afero.Fs, name string) bool {
	file := openRegular(fsys, name)
	if file == nil {
		return false
	}
	defer file.Close()
	return sqlitefile.Recognises(file)
}

func (l *layer) isDatabase(database string) bool {
	return slices.ContainsFunc(append([]string{database}, sqlitefile.Sides(database)...), func(name string) bool {
		return isSQLite(l.base, name) || l.stage != nil && isSQLite(l.stage, name)
	})
}

// hostContent opens the file of the host that holds a file's content, or returns nil.
func hostContent(file afero.File) *os.File {
	lockable, ok := file.(capability.Lockable)
	if !ok {
		return nil
	}
	host, _ := lockable.OpenForLocks(false)
	return host
}

// isInUse reports whether a connection has a lock on a database, as one with a log always does.
func (l *layer) isInUse(database string) bool {
	if (&mounts.Mount{FS: l.base}).Traits().HostDir == "" {
		return false
	}
	file := openRegular(l.base, database)
	if file == nil {
		return false
	}
	defer file.Close()
	host := hostContent(file)
	if host == nil {
		return false
	}
	defer host.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: sqlitefile.LockStart, Len: sqlitefile.LockLength}
	return unix.FcntlFlock(host.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// A sideFile is one of the base.
type sideFile struct {
	name string
	attr *mounts.Attr
}

// holdsData is false for an index, which is rebuilt from the log, and for what a mere reader leaves.
func (s sideFile) holdsData() bool {
	return s.attr.Size > 0 && !strings.HasSuffix(s.name, sqlitefile.Index)
}

// sidesOf returns those of a database that are not among the paths being changed.
func (l *layer) sidesOf(database string, changed map[string]bool) (sides []sideFile) {
	for _, name := range sqlitefile.Sides(database) {
		if changed[name] {
			continue
		}
		if attr, _ := lstat(l.base, name); attr != nil && attr.Mode.IsRegular() {
			sides = append(sides, sideFile{name, attr})
		}
	}
	if len(sides) == 0 || !l.isDatabase(database) {
		return nil
	}
	return sides
}

// mayBeOfDatabase spares most files a closer look: the size of a database is a number of pages.
func mayBeOfDatabase(st step) bool {
	const smallestPage = 512
	isInPages := func(s *state) bool { return s != nil && s.Mode.IsRegular() && s.Size%smallestPage == 0 }
	_, isSide := sqlitefile.DatabaseOf(string(st.Path))
	return isSide || isInPages(st.Old) || isInPages(st.New)
}

// takeDatabases takes all the files of each database that has one among the taken.
func (l *layer) takeDatabases(changes []stage.Change, taken map[string]bool) {
	for _, c := range changes {
		database, isSide := sqlitefile.DatabaseOf(c.Path)
		if !isSide {
			continue
		}
		members := slices.DeleteFunc(append(sqlitefile.Sides(database), database), func(name string) bool {
			_, changed := taken[name]
			return !changed
		})
		if slices.ContainsFunc(members, func(name string) bool { return taken[name] }) && l.isDatabase(database) {
			for _, name := range members {
				taken[name] = true
			}
		}
	}
}

// guardDatabases adds the conflicts and the steps that the databases among a job's steps call for.
func (j *job) guardDatabases() {
	changed := make(map[string]bool, len(j.Steps))
	for _, st := range j.Steps {
		changed[string(st.Path)] = true
	}
	for _, st := range j.Steps {
		if !mayBeOfDatabase(st) {
			continue
		}
		name := string(st.Path)
		strays := slices.DeleteFunc(j.sidesOf(name, changed), func(side sideFile) bool { return j.belongs(side, st) })
		for _, stray := range strays {
			j.Steps = append(j.Steps, step{Path: []byte(stray.name), Old: stateOf(stray.attr)})
		}
		database, _ := sqlitefile.DatabaseOf(name)
		conflicts := slices.ContainsFunc(strays, sideFile.holdsData) || j.isInUse(database)
		if conflicts && !slices.Contains(j.conflicts, database) {
			j.conflicts = append(j.conflicts, database)
		}
	}
}

// belongs reports whether a side file goes with what a step puts in place: the stage shows it, or for an
// undo it was there before the apply.
func (j *job) belongs(side sideFile, st step) bool {
	if !j.Undo {
		shown, _ := lstat(j.stage, side.name)
		return shown != nil
	}
	applied, _ := lstat(j.base, string(st.Path))
	return applied == nil || side.attr.Ctime.Before(applied.Ctime)
}

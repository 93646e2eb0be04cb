package files

import (
	"syscall"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

func mvCommand() command.Command {
	return job.Definition{
		Name: "mv", Options: "n|no-clobber strip-trailing-slashes u|update" + targetOptions, Run: mv,
	}.Command()
}

func mv(j *job.Job) error {
	m := mover{overwriter{Job: j, verb: "move", made: map[string]string{}}}
	var err error
	if m.backups, err = backupOption(j); err != nil {
		return err
	}
	transfers, err := planTransfers(j, true)
	for _, t := range transfers {
		if err := m.move(t); err != nil {
			j.Failf("%v", err)
		}
	}
	return err
}

type mover struct{ overwriter }

func (m *mover) move(t transfer) error {
	source, err := m.FS.Lstat(t.source)
	if err != nil {
		return job.Cannot(err, "cannot stat", t.source)
	}
	backup := ""
	switch dest, err := m.FS.Lstat(t.dest); {
	case err == nil:
		mode := m.Flags.Last("f", "i", "n")
		if mode != "n" && (sameFile(m.Job, t, source, dest) || job.IsLink(source) && !job.IsLink(dest) && sameName(m.Job, t, true)) {
			return job.Fatalf("%s are the same file", t.quoted(" and "))
		}
		if m.declines(t, source, dest, mode) {
			return nil
		}
		if backup, err = m.makeWay(t, source, dest); err != nil {
			return err
		}
	case !job.Is(err, syscall.ENOENT):
		return job.Cannot(err, "cannot stat", t.dest)
	}
	switch err = m.FS.Rename(t.source, t.dest, 0); {
	case job.Is(err, syscall.EXDEV):
		m.moveAcross(t, source, backup)
	case err != nil:
		restore(m.Job, backup, t.dest)
		return moveError(t, err)
	default:
		t.announce(m.Job, "renamed ", backup)
	}
	m.made[t.dest] = t.source
	return nil
}

// makeWay makes no backup for a move that is going to be refused.
func (m *mover) makeWay(t transfer, source, dest mounts.Attr) (backup string, err error) {
	if m.backups.wanted() {
		if err := m.FS.CheckRename(t.source, t.dest); err != nil && !job.Is(err, syscall.EXDEV) {
			return "", moveError(t, err)
		}
	}
	return m.clear(t, source, dest)
}

func moveError(t transfer, err error) error {
	if job.Is(err, syscall.EINVAL) {
		return job.Fatalf("cannot move %s", t.quoted(" to a subdirectory of itself, "))
	}
	return job.Fatalf("cannot move %s: %s", t.quoted(" to "), command.Describe(err))
}

// moveAcross copies, and removes the source only if all of it arrived.
func (m *mover) moveAcross(t transfer, source mounts.Attr, backup string) {
	if source.Mode.IsDir() {
		if err := m.FS.Rmdir(t.dest); err != nil && !job.Is(err, syscall.ENOENT) {
			m.Failf("inter-device move failed: %s; unable to remove target: %s", t.quoted(" to "), command.Describe(err))
			return
		}
	}
	c := newCopier(m.Job, "move")
	if !source.Mode.IsDir() {
		c.earlierBackup = backup
	}
	c.recursive, c.keep = true, preserved{mode: true, times: true, links: true}
	if c.copyTree(t) {
		r := remover{Job: m.Job, recursive: true, verbose: m.Flags.Has("v")}
		r.remove(t.source)
	} else if !source.Mode.IsDir() {
		restore(m.Job, backup, t.dest)
	}
}

package diff

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

// save backs a file up if that is wanted, and changes it. A file that cannot be changed
// is left without a backup.
func (p *patcher) save(fp filePatch, from original, target, text string, result outcome) error {
	if p.Flags.Has("o") {
		return p.accumulate(target, text)
	}
	onMismatch := p.Flags.Last("backup-if-mismatch", "no-backup-if-mismatch") != "no-backup-if-mismatch"
	backup := from.name + p.ValueOr("z", ".orig")
	backsUp := (p.Flags.Has("b") || result.inexact && onMismatch) && !p.written[backup]
	if backsUp {
		if err := p.replace(backup, from.text, from.mode); err != nil {
			return err
		}
	}
	err := p.install(fp, from, target, text, result)
	if err != nil && backsUp {
		_ = p.FS.Unlink(p.path(backup)) // the first failure is the one to report
	}
	return err
}

// install puts the patched text in place, and removes what the patch deletes or renames.
func (p *patcher) install(fp filePatch, from original, target, text string, result outcome) error {
	if text == "" && from.exists && (fp.lacks[1] || p.Flags.Has("E")) {
		return p.remove(from.name)
	}
	if fp.lacks[1] && text != "" {
		p.say("Not deleting file %s as content differs from patch\n", command.QuoteIfNeeded(target))
		p.Status = different
	}
	if text == from.text && len(result.rejects) > 0 && fp.origin == "" {
		return nil
	}
	moves := fp.origin == "renamed" && target != from.name
	if moves {
		// The rules may forbid taking the file away, which a copy would get around.
		p.makeParents(target)
		if err := p.FS.CheckRename(p.path(from.name), p.path(target)); err != nil && !job.Is(err, syscall.EXDEV) {
			return cannot("rename file", from.name, err)
		}
	}
	err := p.replace(target, text, cmp.Or(fp.modes[1].Perm(), from.mode))
	if err == nil && moves {
		err = p.remove(from.name)
	}
	return err
}

// replace writes beside a file and renames, so that a failure leaves the file as it was.
func (p *patcher) replace(name, text string, mode fs.FileMode) error {
	p.written[name] = true
	p.makeParents(name)
	// A name of its own keeps rules about the file's kin, such as .env.*, from catching it.
	temporary := p.path(walk.Join(job.Dirname(name), "patch"+rand.Text()[:10]))
	file, err := p.FS.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return cannot("create file", name, err)
	}
	_, err = io.WriteString(file, text)
	if err = cmp.Or(err, file.Close()); err == nil {
		err = p.FS.Rename(temporary, p.path(name), 0)
	}
	if err != nil {
		_ = p.FS.Unlink(temporary) // the first failure is the one to report
		return cannot("write file", name, err)
	}
	return nil
}

func (p *patcher) makeParents(name string) {
	dir := job.Dirname(name)
	if _, err := p.FS.Stat(p.path(dir)); job.Is(err, syscall.ENOENT) && dir != name {
		p.makeParents(dir)
		_ = p.FS.Mkdir(p.path(dir), 0o777&^p.Umask) // creating the file reports a failure
	}
}

// remove also removes the directories that it leaves empty.
func (p *patcher) remove(name string) error {
	if err := p.FS.Unlink(p.path(name)); err != nil {
		return cannot("remove file", name, err)
	}
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if entries, err := p.FS.ReadDir(p.path(dir)); err != nil || len(entries) > 0 || p.FS.Rmdir(p.path(dir)) != nil {
			break
		}
	}
	return nil
}

// accumulate starts a file afresh the first time in a run, and then adds to it.
func (p *patcher) accumulate(name, text string) error {
	if name == "-" {
		p.Print(text)
		return nil
	}
	flag := os.O_TRUNC
	if p.written[name] {
		flag = os.O_APPEND
	}
	p.written[name] = true
	file, err := p.Create(p.path(name), flag)
	if err != nil {
		return cannot("create file", name, err)
	}
	return p.WriteTo(file, name, func() { p.Print(text) })
}

// reject reports the hunks that were not applied, and saves them.
func (p *patcher) reject(fp filePatch, target string, result outcome) error {
	if len(result.rejects) == 0 {
		return nil
	}
	p.Status = different
	fate := "FAILED"
	if result.skipped {
		fate = "ignored"
	}
	p.say("%s %s", outOf(len(result.rejects), len(fp.hunks)), fate)
	name := p.ValueOr("r", target+".rej")
	if p.dryRun || name == "-" || target == "-" {
		p.say("\n")
		return nil
	}
	p.say(" -- saving rejects to file %s\n", command.QuoteIfNeeded(name))
	header := fmt.Sprintf("--- %s\n+++ %s\n", cmp.Or(p.stripped(fp.names[0]), devNull), cmp.Or(p.stripped(fp.names[1]), devNull))
	return p.accumulate(name, header+strings.Join(result.rejects, ""))
}

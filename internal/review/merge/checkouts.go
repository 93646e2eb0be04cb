package merge

import (
	"strings"
	"time"

	"github.com/spf13/afero"
)

// HeadLog is the file of a git directory that lists the commits which were checked out.
const HeadLog = "logs/HEAD"

// checkouts returns a git directory, and the record of each of its worktrees.
func checkouts(host afero.Fs, dir string) []string {
	dirs := []string{dir}
	worktrees, _ := afero.ReadDir(host, dir+"/worktrees") // most have none
	for _, w := range worktrees {
		dirs = append(dirs, dir+"/worktrees/"+w.Name())
	}
	return dirs
}

func (all Outcomes) keepCheckedOut(host afero.Fs, dir string, since time.Time) error {
	for _, checkout := range checkouts(host, dir) {
		if o := all[checkout+"/HEAD"]; o != nil && o.Result != o.Ours {
			continue
		}
		if ref := branchSince(host, checkout, since); IsRef(ref) && all[dir+"/"+ref] != nil && all.RefAfter(host, dir, ref) == "" {
			if err := all.KeepRef(host, dir, ref); err != nil {
				return err
			}
		}
	}
	return nil
}

// branchSince returns the branch that a checkout has, if it took it after a moment.
func branchSince(host afero.Fs, checkout string, since time.Time) string {
	head, _ := At(host, checkout+"/HEAD") // then it names nothing
	if !head.IsRegular() || head.Mtime.Before(since) {
		return ""
	}
	return strings.TrimPrefix(valueOf(head, ""), "ref: ")
}

// MovesBeneathAnother reports whether a branch would move in a worktree that has taken it since a moment, and in
// which the other side has not worked.
func (all Outcomes) MovesBeneathAnother(host afero.Fs, dir, ref string, since time.Time) bool {
	if !strings.HasPrefix(ref, "refs/heads/") || all.RefAfter(host, dir, ref) == RefAt(host, dir, ref) {
		return false
	}
	for _, checkout := range checkouts(host, dir) {
		log, _ := At(host, checkout+"/"+HeadLog) // without one, there is no telling
		if log != nil && all[checkout+"/"+HeadLog] == nil && branchSince(host, checkout, since) == ref {
			return true
		}
	}
	return false
}

// HeadAfter returns the branch that a checkout is to have, or else its commit, and then that commit.
func (all Outcomes) HeadAfter(host afero.Fs, checkout string) (name, id string) {
	name, isBranch := strings.CutPrefix(all.RefAfter(host, checkout, "HEAD"), "ref: ")
	if !isBranch || !IsRef(name) {
		return name, name
	}
	return name, all.RefAfter(host, CommonDir(checkout), name)
}

// CommonDir returns the git directory that has a checkout's branches.
func CommonDir(checkout string) string {
	dir, _, _ := strings.Cut(checkout, "/worktrees/")
	return dir
}

// Ends returns the commit that some lines of a reference's log lead from, and the one that they lead to.
func Ends(lines string) (from, to string) {
	lines = strings.TrimSpace(lines)
	from, _, _ = strings.Cut(lines, " ")
	_, last, _ := strings.Cut(lines[strings.LastIndexByte(lines, '\n')+1:], " ")
	to, _, _ = strings.Cut(last, " ")
	return from, to
}

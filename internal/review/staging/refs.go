package staging

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A SideRef is a reference under which an apply has put commits, since the one that they were made on is to stay.
type SideRef struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

// settleRefs leaves the host's commits and checkouts as they are, and fails if the repository would not be whole.
func (m *landing) settleRefs() error {
	if m.partial {
		return nil
	}
	err := m.divertRefs()
	for _, name := range slices.Sorted(maps.Keys(m.outcomes)) {
		switch dir, rest := m.layout().Locate(name); {
		case err != nil:
			return err
		case rest == merge.HeadLog:
			err = m.settleHead(dir)
		case m.outcomes.MovesBeneathAnother(m.base, dir, rest, time.Time{}):
			err = m.divert(dir, rest, "you have "+ShortRef(rest)+" checked out, and the stage had not")
		}
	}
	if err != nil || m.hostDir() == "" {
		return err
	}
	return m.layout().CheckCommits(m.outcomes, m.base, m.hostDir())
}

func lastCommitIn(log *merge.File) string {
	_, last := merge.Ends(textOf(log))
	return last
}

// settleHead keeps a checkout where it is if the host has moved on there, and names the branch that has the stage's work.
func (m *landing) settleHead(dir string) error {
	log := m.outcomes[dir+"/"+merge.HeadLog]
	if log.Base == log.Ours || log.Theirs == nil {
		return nil
	}
	then, hosts, stages := lastCommitIn(log.Base), lastCommitIn(log.Ours), lastCommitIn(log.Theirs)
	if head := m.outcomes[dir+"/HEAD"]; hosts != "" && hosts != then && head != nil && head.Result != head.Ours {
		if err := m.divert(dir, "HEAD", "the host has moved on meanwhile"); err != nil {
			return err
		}
	}
	common := merge.CommonDir(dir)
	own, id := m.outcomes.HeadAfter(m.base, dir)
	if stages == then || stages == id || len(m.sideRefs) > 0 {
		return nil
	}
	branches := []string{strings.TrimPrefix(merge.RefAt(m.stage, dir, "HEAD"), "ref: ")}
	for _, name := range slices.Sorted(maps.Keys(m.outcomes)) {
		branches = append(branches, strings.TrimPrefix(name, common+"/"))
	}
	for _, ref := range branches {
		if strings.HasPrefix(ref, "refs/heads/") && m.outcomes.RefAfter(m.base, common, ref) == stages {
			m.sideRefs = append(m.sideRefs, SideRef{ShortRef(ref), "you have " + ShortRef(own) + " checked out, where their changes show as not committed"})
			break
		}
	}
	return nil
}

// divertRefs keeps each reference that the host has moved, and gives the stage's commits another name.
func (m *landing) divertRefs() error {
	for _, name := range slices.Sorted(maps.Keys(m.outcomes)) {
		dir, ref := m.layout().Locate(name)
		o, head := m.outcomes[name], m.outcomes[dir+"/HEAD"]
		if ref != "HEAD" && !merge.IsRef(ref) || o.Theirs.IsDir() || o.Ours.IsDir() {
			continue
		}
		isDropped := head != nil && head.Theirs == nil
		if (o.Conflict || m.wasPackedAway(dir, ref, o)) && !isDropped {
			if err := m.divert(dir, ref, "the host has moved "+ShortRef(ref)+" meanwhile"); err != nil {
				return err
			}
		}
	}
	return nil
}

// recallPacked finds, by their logs, the references that are no change since neither side has their files any more.
func (m *landing) recallPacked() error {
	for _, name := range slices.Sorted(maps.Keys(m.outcomes)) {
		dir, rest := m.layout().Locate(name)
		ref, isLog := strings.CutPrefix(rest, "logs/")
		if !isLog || !merge.IsRef(ref) || m.outcomes[dir+"/"+ref] != nil || m.stage.Keeps(dir+"/"+ref) != stage.KeepsItself {
			continue
		}
		// A missing file alone says nothing, since git removes empty directories. It deletes a log with its reference.
		log, hasPacked := m.outcomes[name], m.stage.Keeps(dir+"/"+merge.PackedRefs) != stage.KeepsNothing
		staged, _ := lstat(m.stage, dir+"/"+ref)
		if then := lastCommitIn(log.Base); staged == nil && then != "" && (hasPacked || log.Theirs == nil) {
			if err := m.outcomes.PackedMeanwhile(m.base, dir, ref, then, hasPacked); err != nil {
				return err
			}
		}
	}
	return nil
}

// wasPackedAway finds a reference that had no file when the stage made one, and has none now, but has moved in between.
func (m *landing) wasPackedAway(dir, ref string, o *merge.Outcome) bool {
	list := m.outcomes[dir+"/"+merge.PackedRefs]
	if o.Base != nil || o.Ours != nil || o.Theirs == nil || list == nil || list.Ours == nil || list.Ours != list.Theirs {
		return false
	}
	now := merge.RefAt(m.base, dir, ref)
	if now == "" || now == merge.RefAt(m.stage, dir, ref) {
		return false
	}
	if reflog := readGitFile(m.stage, dir, "logs", ref); reflog != "" {
		return !strings.Contains(reflog, now)
	}
	return list.Ours.Ctime.After(o.Theirs.Ctime)
}

// divert leaves a reference as the host has it. A why of "" also drops the stage's value.
func (m *landing) divert(dir, ref, why string) error {
	if err := m.outcomes.KeepRef(m.base, dir, ref); err != nil {
		return err
	}
	id := merge.RefAt(m.stage, dir, ref)
	if _, isID := object.ParseID(id); !isID || why == "" || id == merge.RefAt(m.base, dir, ref) || strings.HasPrefix(ref, "refs/remotes/") {
		return nil
	}
	if ref == "HEAD" {
		dir, ref = merge.CommonDir(dir), "refs/heads/detached"
	}
	side := ref + "-staged-" + id[:8]
	if !slices.ContainsFunc(m.sideRefs, func(known SideRef) bool { return known.Name == ShortRef(side) }) {
		m.sideRefs = append(m.sideRefs, SideRef{ShortRef(side), why})
	}
	return m.outcomes.SetRef(m.base, dir, side, id)
}

// ShortRef names a branch or a tag as a person would.
func ShortRef(ref string) string {
	return strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/tags/")
}

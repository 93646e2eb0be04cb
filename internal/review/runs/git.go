package runs

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
)

// settleGit goes by what references mean, and leaves a repository the objects that the host may have built on.
func (p *Past) settleGit(each *plan, opts Rollback) error {
	for _, name := range slices.Collect(maps.Keys(each.outcomes)) {
		dir, rest := each.layout.Locate(name)
		head, list := each.outcomes[dir+"/HEAD"], dir+"/"+merge.PackedRefs
		if stays := head == nil || head.Result != nil; stays && merge.IsObject(rest) && each.outcomes[name].Result == nil {
			each.outcomes.Keep(name)
		}
		if !merge.IsRef(rest) || each.outcomes[list] != nil {
			continue
		}
		if then, known := p.log.Met(path.Join(each.path, list), opts.Since); known {
			now, err := merge.At(each.files, list)
			if err != nil {
				return err
			}
			each.outcomes[list] = &merge.Outcome{Base: then, Ours: now, Theirs: then, Result: now}
		}
	}
	if err := each.layout.Refs(each.outcomes, each.files, cmp.Or(opts.Since, p.Started)); err != nil {
		return err
	}
	for name, o := range each.outcomes {
		if dir, rest := each.layout.Locate(name); o.Conflict && strings.HasPrefix(rest, "refs/remotes/") { // the host has fetched since
			if err := each.outcomes.KeepRef(each.files, dir, rest); err != nil {
				return err
			}
		}
	}
	return each.layout.CheckCommits(each.outcomes, each.files, each.path)
}

// checkoutsLeft returns each HEAD or branch from which the host has moved on, so that the old files would not belong with it.
func (each *plan) checkoutsLeft(since time.Time) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(each.outcomes)) {
		switch dir, rest := each.layout.Locate(name); {
		case rest == merge.HeadLog && each.hasLeft(dir):
			names = append(names, dir+"/HEAD")
		case each.outcomes.MovesBeneathAnother(each.files, dir, rest, since):
			names = append(names, name)
		}
	}
	return names
}

func (each *plan) hasLeft(checkout string) bool {
	log, head := each.outcomes[checkout+"/"+merge.HeadLog], each.outcomes[checkout+"/HEAD"]
	before, _ := log.Theirs.Bytes() // without them, the references' own outcomes stand
	after, _ := log.Base.Bytes()
	added, hasGrown := bytes.CutPrefix(after, before)
	start, end := merge.Ends(string(added))
	if !hasGrown || strings.Trim(start, "0") == "" || start == end && head == nil || head != nil && head.Theirs == nil {
		return false
	}
	_, now := merge.Outcomes{}.HeadAfter(each.files, checkout)
	_, next := each.outcomes.HeadAfter(each.files, checkout)
	return next != start || now != end && now != start
}

package runs

import (
	"cmp"
	"crypto"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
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
	return each.checkCommits()
}

// checkCommits fails if a reference would come back without what it names. No history holds what the host's git prunes.
func (each *plan) checkCommits() error {
	arriving := each.layout.ArrivingRefs(each.outcomes, each.files)
	for name, o := range each.outcomes {
		if dir, rest := each.layout.Locate(name); merge.IsObject(rest) && o.Ours == nil && o.Result != nil {
			delete(arriving, dir) // the repository itself comes back
		}
	}
	for dir, refs := range arriving {
		if err := checkRefs(path.Join(each.path, dir), refs); err != nil {
			return err
		}
	}
	return nil
}

func checkRefs(gitDir string, refs map[string]string) error {
	var db *objectdb.DB
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		id, isID := object.ParseID(refs[ref])
		if !isID {
			continue
		}
		if db == nil {
			format := crypto.SHA1
			if len(refs[ref]) == 2*crypto.SHA256.Size() {
				format = crypto.SHA256
			}
			db = objectdb.New(afero.NewOsFs(), gitDir+"/objects", format)
			defer db.Close()
			if err := db.Reload(); err != nil {
				return err
			}
		}
		if !db.Has(id) {
			return fmt.Errorf("nothing was done, since %s was at %.12s, which git has pruned: name the paths to restore, and leave out %s", ref, refs[ref], gitDir)
		}
	}
	return nil
}

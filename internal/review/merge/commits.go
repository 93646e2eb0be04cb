package merge

import (
	"crypto"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
)

// CheckCommits fails if a reference would come to need a commit that the host's git has pruned. Root is the host's path of the tree.
func (l Layout) CheckCommits(all Outcomes, host afero.Fs, root string) error {
	arriving := l.arrivingRefs(all, host)
	for name, o := range all {
		dir, rest := l.Locate(name)
		if isOpaque := rest == "HEAD" || strings.HasSuffix(rest, ".pack") || strings.HasSuffix(rest, "/alternates"); isOpaque && o.Ours == nil && o.Result != nil {
			delete(arriving, dir) // a whole repository arrives, or objects that cannot be looked up yet
		}
	}
	for dir, refs := range arriving {
		c := commitCheck{all: all, objects: dir + "/objects", sound: map[object.ID]bool{}}
		shallow, _ := all.after(host, dir+"/shallow").Bytes() // then it is whole
		for text := range strings.FieldsSeq(string(shallow)) {
			id, _ := object.ParseID(text)
			c.sound[id] = true
		}
		if err := c.check(refs, path.Join(root, dir)); err != nil {
			return err
		}
	}
	return nil
}

type commitCheck struct {
	all     Outcomes
	objects string
	sound   map[object.ID]bool
	db      *objectdb.DB
}

func (c *commitCheck) check(refs map[string]string, gitDir string) error {
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		id, isID := object.ParseID(refs[ref])
		if !isID {
			continue
		}
		if c.db == nil {
			format := crypto.SHA1
			if len(id) == crypto.SHA256.Size() {
				format = crypto.SHA256
			}
			c.db = objectdb.New(afero.NewOsFs(), gitDir+"/objects", format)
			defer c.db.Close()
			if err := c.db.Reload(); err != nil {
				return err
			}
		}
		if missing := c.missingFrom(id); missing != "" {
			return fmt.Errorf("nothing was done, since %s would need the commit %.12s, which git has pruned: name the paths that you want, and leave out %s", ref, missing, gitDir)
		}
	}
	return nil
}

// missingFrom follows the commits that arrive, up to those that the host has.
func (c *commitCheck) missingFrom(tip object.ID) object.ID {
	for queue := []object.ID{tip}; len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if c.sound[id] || c.db.Has(id) {
			continue
		}
		o := c.all[objectdb.LoosePath(c.objects, id)]
		if c.sound[id] = true; o == nil || !o.Result.IsRegular() {
			return id
		}
		queue = append(queue, parentsOf(o.Result)...)
	}
	return ""
}

// parentsOf returns none for a loose object that is no commit.
func parentsOf(f *File) []object.ID {
	file, err := f.Open()
	if err != nil {
		return nil
	}
	defer file.Close()
	loose, err := object.OpenLoose(file)
	if err != nil || loose.Kind != object.Commit {
		return nil
	}
	content, _ := loose.Content()
	links, _ := object.ParseCommit(content)
	return links.Parents
}

// arrivingRefs returns the new values of the references, by git directory and name.
func (l Layout) arrivingRefs(all Outcomes, host afero.Fs) map[string]map[string]string {
	byDir := map[string]map[string]string{}
	note := func(dir, ref, value string) {
		if dir = CommonDir(dir); byDir[dir] == nil {
			byDir[dir] = map[string]string{}
		}
		byDir[dir][ref] = value
	}
	for name, o := range all {
		switch dir, rest := l.Locate(name); {
		case o.Result == o.Ours:
		case rest == "HEAD" || IsRef(rest):
			note(dir, rest, all.RefAfter(host, dir, rest))
		case rest == PackedRefs:
			now, _ := parsePacked(o.Ours) // then all are new
			next, _ := parsePacked(o.Result)
			for ref, id := range next {
				if id != now[ref] && !all.after(host, dir+"/"+ref).IsRegular() {
					note(dir, ref, id)
				}
			}
		}
	}
	return byDir
}

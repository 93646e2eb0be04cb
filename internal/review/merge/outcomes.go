package merge

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// An Outcome is the merge of one path.
type Outcome struct {
	Base, Ours, Theirs *File
	// Result is Ours itself if nothing is to change, as after a conflict.
	Result   *File
	Conflict bool
	// Tangled is set if the sides took turns, so that Base and Theirs do not tell the whole change.
	Tangled bool
}

// Outcomes are by path.
type Outcomes map[string]*Outcome

// outcomeAt makes one that changes nothing, if there is none.
func (all Outcomes) outcomeAt(host afero.Fs, name string) (*Outcome, error) {
	if all[name] == nil {
		f, err := At(host, name)
		if err != nil {
			return nil, err
		}
		all[name] = &Outcome{Base: f, Ours: f, Theirs: f, Result: f}
	}
	return all[name], nil
}

// Complete gives each file that arrives the directories that it needs. Where something else stands in their
// place, the file is in conflict.
func (all Outcomes) Complete(host afero.Fs) error {
	sound := map[string]bool{"/": true}
	var settle func(dir string) (bool, error)
	settle = func(dir string) (bool, error) {
		if is, known := sound[dir]; known {
			return is, nil
		}
		o, err := all.outcomeAt(host, dir)
		if err != nil {
			return false, err
		}
		is := o.Result.IsDir() || o.Result == nil
		switch {
		case o.Result == nil && o.Ours.IsDir():
			o.Result = o.Ours
		case o.Result == nil:
			o.Result = New(mounts.NewAttr(fs.ModeDir|0o755, time.Now()), nil)
			if was := cmp.Or(o.Theirs, o.Base); was.IsDir() {
				o.Result.Mode = was.Mode
			}
		}
		if is && !o.Ours.IsDir() {
			is, err = settle(path.Dir(dir))
		}
		sound[dir] = is
		return is, err
	}
	for _, name := range slices.Collect(maps.Keys(all)) {
		if o := all[name]; o.Result != nil && o.Ours == nil {
			is, err := settle(path.Dir(name))
			if err != nil {
				return err
			} else if !is {
				o.Result, o.Conflict = nil, true
			}
		}
	}
	return nil
}

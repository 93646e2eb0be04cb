package merge

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"
)

// PackedRefs is the file of a git directory that has the references which have none of their own.
const PackedRefs = "packed-refs"

// Refs corrects the outcomes of references, which git moves between their own files and the packed list
// at will: one moves only if the host has not moved it. It adds the paths that this needs. A branch that the host has
// checked out since a moment is not deleted.
func (l Layout) Refs(all Outcomes, host afero.Fs, since time.Time) error {
	byDir := map[string][]string{}
	for name, o := range all {
		dir, rest := l.Locate(name)
		if rest == PackedRefs {
			byDir[dir] = slices.Clip(byDir[dir]) // so that the directory is there
		} else if IsRef(rest) && (o.Base.IsRegular() || o.Theirs.IsRegular()) {
			byDir[dir] = append(byDir[dir], rest)
		}
	}
	for dir, names := range byDir {
		if err := mergeRefs(all, host, dir, names); err != nil {
			return err
		}
		if err := all.keepCheckedOut(host, dir, since); err != nil {
			return err
		}
	}
	return l.settleStashes(all, host)
}

// after returns the file that a path is to have.
func (all Outcomes) after(host afero.Fs, name string) *File {
	if o := all[name]; o != nil {
		return o.Result
	}
	f, _ := At(host, name) // then it has none
	return f
}

// RefAfter returns the value that a reference is to have.
func (all Outcomes) RefAfter(host afero.Fs, dir, ref string) string {
	if loose := all.after(host, dir+"/"+ref); loose.IsRegular() {
		return valueOf(loose, "")
	}
	packed, _ := parsePacked(all.after(host, dir+"/"+PackedRefs))
	return packed[ref]
}

func mergeRefs(all Outcomes, host afero.Fs, dir string, names []string) error {
	packed, err := all.outcomeAt(host, dir+"/"+PackedRefs)
	if err != nil || packed.Tangled {
		return err
	}
	var lists [3]map[string]string
	for i, f := range []*File{packed.Base, packed.Ours, packed.Theirs} {
		if lists[i], err = parsePacked(f); err != nil {
			return nil //nolint:nilerr // the files' own outcomes stand
		}
	}
	base, ours, theirs := lists[0], lists[1], lists[2]
	result := theirs
	if packed.Conflict = false; !Same(packed.Result, packed.Theirs) {
		packed.Result, result = packed.Ours, ours
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(base)), slices.Collect(maps.Keys(theirs))) {
		if base[name] != theirs[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	gone := map[string]bool{}
	for _, name := range slices.Compact(names) {
		o, err := all.outcomeAt(host, dir+"/"+name)
		if err != nil {
			return err
		}
		if o.Tangled {
			continue
		}
		old, wanted, other := valueOf(o.Base, base[name]), valueOf(o.Ours, ours[name]), valueOf(o.Theirs, theirs[name])
		if o.Conflict = old != other && wanted != old && wanted != other; wanted == old {
			wanted = other
		}
		switch {
		case valueOf(o.Result, result[name]) == wanted:
		case wanted == "":
			o.Result, gone[name] = nil, true
		case valueOf(o.Ours, result[name]) == wanted:
			o.Result = o.Ours
		default:
			o.Result = newText(wanted + "\n")
		}
	}
	packed.Result, err = without(packed.Result, gone)
	return err
}

// valueOf returns an ID, a symbolic reference, or "" for none.
func valueOf(loose *File, packed string) string {
	if !loose.IsRegular() {
		return packed
	}
	content, err := loose.Bytes()
	if err != nil {
		return err.Error() // which is like no other value
	}
	return strings.TrimSpace(string(content))
}

func parsePacked(f *File) (map[string]string, error) {
	content, err := f.Bytes()
	return ParsePacked(string(content)), err
}

// ParsePacked returns the IDs in a packed list, by the names of their references.
func ParsePacked(content string) map[string]string {
	list := map[string]string{}
	for line := range strings.Lines(content) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if IsRef(name) && path.Clean(name) == name {
			list[name] = id
		}
	}
	return list
}

// without takes references out of a packed list, with the lines that say what their tags are on.
func without(packed *File, gone map[string]bool) (*File, error) {
	if packed == nil || len(gone) == 0 {
		return packed, nil
	}
	content, err := packed.Bytes()
	var kept []byte
	dropping := false
	for line := range strings.Lines(string(content)) {
		if _, name, _ := strings.Cut(strings.TrimSpace(line), " "); line[0] != '^' {
			dropping = gone[name]
		}
		if !dropping {
			kept = append(kept, line...)
		}
	}
	return New(packed.Attr, kept), err
}

// RefAt returns the value of a reference in a git directory: an ID, a symbolic reference, or "".
func RefAt(fsys afero.Fs, dir, ref string) string { return Outcomes{}.RefAfter(fsys, dir, ref) }

// KeepRef leaves a reference, and its log, as the host has them.
func (all Outcomes) KeepRef(host afero.Fs, dir, ref string) error {
	all.Keep(dir + "/logs/" + ref)
	return all.SetRef(host, dir, ref, RefAt(host, dir, ref))
}

// Keep leaves a path as the host has it.
func (all Outcomes) Keep(name string) {
	if o := all[name]; o != nil {
		o.Result, o.Conflict = o.Ours, false
	}
}

// SetRef gives a reference a value, whatever becomes of the packed list.
func (all Outcomes) SetRef(host afero.Fs, dir, ref, value string) error {
	o, err := all.outcomeAt(host, dir+"/"+ref)
	if err != nil {
		return err
	}
	list, err := all.outcomeAt(host, dir+"/"+PackedRefs)
	if err != nil {
		return err
	}
	packed, err := parsePacked(list.Result)
	switch o.Conflict = false; {
	case valueOf(o.Ours, packed[ref]) == value:
		o.Result = o.Ours
	case value == "":
		o.Result = nil
		list.Result, err = without(list.Result, map[string]bool{ref: true})
	default:
		o.Result = newText(value + "\n")
	}
	return err
}

// PackedMeanwhile tells of a reference whose own file their side has removed, and ours since, by packing it. It had the given value.
func (all Outcomes) PackedMeanwhile(host afero.Fs, dir, ref, value string, theyPacked bool) error {
	all[dir+"/"+ref] = &Outcome{Base: newText(value + "\n")}
	list, err := all.outcomeAt(host, dir+"/"+PackedRefs)
	if err != nil || theyPacked {
		return err
	}
	list.Theirs, err = without(list.Theirs, map[string]bool{ref: true})
	list.Base = list.Theirs
	return err
}

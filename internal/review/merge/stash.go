package merge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/afero"
)

// The stash is a list, which git keeps as the log of one reference. That names the last entry.
const stashRef, stashLog = "refs/stash", "logs/refs/stash"

// stashesIn returns the lines without their first word, which only repeats the ID of the line before.
func stashesIn(log *File) (entries []string, ok bool) {
	content, err := log.Bytes()
	for line := range strings.Lines(string(content)) {
		_, entry, _ := strings.Cut(line, " ")
		entries = append(entries, entry)
	}
	return entries, err == nil && (log == nil || log.IsRegular())
}

func idOfStash(entry string) string {
	id, _, _ := strings.Cut(entry, " ")
	return id
}

// threeOfStashes drops what they have dropped, and puts what they have added behind the entry that it follows there.
func threeOfStashes(base, ours, theirs *File) (*File, bool) {
	var lists [3][]string
	for i, f := range []*File{base, ours, theirs} {
		var ok bool
		if lists[i], ok = stashesIn(f); !ok {
			return ours, false
		}
	}
	old, other := lists[0], lists[2]
	merged := slices.DeleteFunc(lists[1], func(entry string) bool { return slices.Contains(old, entry) && !slices.Contains(other, entry) })
	next := 0
	for _, entry := range other {
		if i := slices.Index(merged, entry); i >= 0 {
			next = i + 1
		} else if !slices.Contains(old, entry) {
			merged, next = slices.Insert(merged, next, entry), next+1
		}
	}
	if len(merged) == 0 {
		return nil, true
	}
	var content []byte
	previous := strings.Repeat("0", len(idOfStash(merged[0])))
	for _, entry := range merged {
		content, previous = append(content, previous+" "+entry...), idOfStash(entry)
	}
	return New(cmp.Or(ours, theirs).Attr, content), true
}

// settleStashes has the reference follow a list that both sides have changed.
func (l Layout) settleStashes(all Outcomes, host afero.Fs) error {
	tops := map[string]string{}
	for name, o := range all {
		dir, rest := l.Locate(name)
		if rest != stashLog || o.Conflict || !o.Tangled && Same(o.Base, o.Ours) {
			continue
		}
		if entries, ok := stashesIn(o.Result); ok && len(entries) == 0 {
			tops[dir] = ""
		} else if ok {
			tops[dir] = idOfStash(entries[len(entries)-1])
		}
	}
	for dir, id := range tops {
		if err := all.SetRef(host, dir, stashRef, id); err != nil {
			return err
		}
	}
	return nil
}

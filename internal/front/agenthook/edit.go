package agenthook

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// edit reads a call that gives a file's whole content, or text to replace in it.
func (r *Request) edit(tool, field string) ([]use, error) {
	uses, err := r.on(tool, "", field)
	for i := range uses {
		uses[i].change = r.edited
	}
	return uses, err
}

func (r *Request) edited(before []byte) policy.Change {
	change := policy.Change{Kind: policy.Modified, Before: before, After: before}
	if before == nil {
		change.Kind = policy.Added
	}
	if r.Input["content"] != nil {
		change.After = []byte(r.Input.text("content"))
		return change
	}
	var edits []fields
	if json.Unmarshal(r.Input["edits"], &edits) != nil {
		edits = []fields{r.Input}
	}
	for _, edit := range edits {
		old, replacement := []byte(edit.text("old_string")+edit.text("oldString")), []byte(edit.text("new_string")+edit.text("newString"))
		switch {
		case !bytes.Contains(change.After, old): // the agent may still find it loosely, so show the texts themselves
			change.Before, change.After = old, replacement
		case len(old) > 0 && replacesMany(edit):
			change.After = bytes.ReplaceAll(change.After, old, replacement)
		default:
			change.After = bytes.Replace(change.After, old, replacement, 1)
		}
	}
	return change
}

func replacesMany(edit fields) bool {
	isSet := func(name string) bool { return string(edit[name]) == "true" }
	return isSet("replace_all") || isSet("replaceAll") || isSet("allow_multiple") || edit["expected_replacements"] != nil
}

// patched returns an edit for each file of a patch in Codex's format. Its change shows only the hunks.
func (r *Request) patched(patch string) (uses []use) {
	kinds := map[string]policy.ChangeKind{
		"*** Add File": policy.Added, "*** Update File": policy.Modified, "*** Delete File": policy.Deleted, "*** Move to": policy.Modified,
	}
	current := &policy.Change{}
	for line := range strings.Lines(patch) {
		header, name, _ := strings.Cut(strings.TrimSpace(line), ":")
		if kind, ok := kinds[header]; ok {
			change := &policy.Change{Kind: kind}
			current = change
			uses = append(uses, use{
				Call:   permission.Call{Tool: permission.Edit, Resource: strings.TrimSpace(name), Dir: r.Dir},
				change: func([]byte) policy.Change { return *change },
			})
			continue
		}
		if line[0] == ' ' || line[0] == '-' {
			current.Before = append(current.Before, line[1:]...)
		}
		if line[0] == ' ' || line[0] == '+' {
			current.After = append(current.After, line[1:]...)
		}
	}
	return uses
}

package agenthook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

func claudeUses(r *Request) ([]use, error) {
	switch r.Tool {
	case permission.Bash:
		return r.on(r.Tool, "", "command")
	case "Monitor":
		if r.Input["command"] != nil {
			return r.on(permission.Bash, "", "command")
		}
	case permission.Read:
		return r.on(r.Tool, "", "file_path")
	case "Grep", "Glob":
		return r.on(r.Tool, r.Dir, "path")
	case permission.Edit, "Write", "MultiEdit":
		return r.edit(r.Tool)
	case "NotebookEdit":
		return r.on(r.Tool, "", "notebook_path")
	case permission.WebFetch:
		return r.on(r.Tool, "", "url")
	}
	return []use{r.call(r.Tool)}, nil
}

func codexUses(r *Request) ([]use, error) {
	patch := r.Input.text("command")
	switch r.Tool {
	case "apply_patch":
		if uses := r.patched(patch); len(uses) > 0 {
			return uses, nil
		}
		return nil, fmt.Errorf("the patch of %s names no file", r.Tool)
	case permission.Bash:
		uses, err := r.on(r.Tool, "", "command")
		if strings.Contains(patch, "apply_patch") { // Codex applies a patch that a line hands to that command
			uses = append(uses, r.patched(patch)...)
		}
		return uses, err
	}
	return claudeUses(r)
}

func geminiUses(r *Request) ([]use, error) {
	switch r.Tool {
	case "run_shell_command":
		uses, err := r.on(permission.Bash, "", "command")
		for i := range uses {
			uses[i].Dir = absolute(r.Dir, cmp.Or(r.Input.text("dir_path"), r.Input.text("directory"), "."))
		}
		return uses, err
	case "read_file":
		return r.on(permission.Read, "", "file_path", "absolute_path")
	case "read_many_files":
		return r.readMany()
	case "list_directory", "glob":
		return r.on("Glob", r.Dir, "dir_path", "path")
	case "grep_search", "search_file_content":
		return r.on("Grep", r.Dir, "dir_path", "path")
	case "write_file":
		return r.edit("Write")
	case "replace":
		return r.edit(permission.Edit)
	case "web_fetch":
		return r.fetches()
	case "google_web_search":
		return []use{r.call("WebSearch")}, nil
	case "write_todos":
		return []use{r.call("TodoWrite")}, nil
	}
	return []use{r.call(r.Tool)}, nil
}

func absolute(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return dir + "/" + name // ".." is left for the links before it to decide
}

func (r *Request) readMany() (uses []use, err error) {
	u := r.call(permission.Read)
	for _, field := range []string{"include", "paths"} {
		var patterns []string
		if raw := r.Input[field]; raw != nil && json.Unmarshal(raw, &patterns) != nil {
			return nil, fmt.Errorf("the %s of %s is not a list of paths", field, r.Tool)
		}
		for _, pattern := range patterns {
			for _, u.Resource = range r.sight.expand(absolute(r.Dir, pattern)) {
				uses = append(uses, u)
			}
		}
	}
	if len(uses) == 0 {
		return nil, fmt.Errorf("the call of %s names no file", r.Tool)
	}
	return uses, nil
}

// fetches finds the addresses in a prompt.
func (r *Request) fetches() (uses []use, err error) {
	u := r.call(permission.WebFetch)
	for word := range strings.FieldsSeq(r.Input.text("url") + " " + r.Input.text("prompt")) {
		if start := strings.Index(strings.ToLower(word), "http"); start >= 0 && start < len(word) && strings.Contains(word[start:], "://") {
			u.Resource = strings.TrimRight(word[start:], `.,;:!?)>"'`)
			uses = append(uses, u)
		}
	}
	if len(uses) == 0 {
		return nil, fmt.Errorf("the call of %s names no http or https address", r.Tool)
	}
	return uses, nil
}

// edit reads a call that gives a file's whole content, or text to replace in it.
func (r *Request) edit(tool string) ([]use, error) {
	uses, err := r.on(tool, "", "file_path")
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
		old, replacement := []byte(edit.text("old_string")), []byte(edit.text("new_string"))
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
	return string(edit["replace_all"]) == "true" || string(edit["allow_multiple"]) == "true" || edit["expected_replacements"] != nil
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

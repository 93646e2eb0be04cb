package agenthook

import "github.com/mirage-mount/mirage-mount/policy/permission"

// claudeUses reads Claude Code's calls. It has trimmed each path and made it absolute by then.
func claudeUses(r *Request) ([]use, error) {
	switch r.Tool {
	case permission.Bash:
		return r.on(r.Tool, "", "command")
	case "PowerShell":
		// Its lines are near enough to the shell's for a deny to be seen, but not for an allow to be trusted.
		uses, err := r.on(permission.Bash, "", "command")
		return append([]use{r.call(r.Tool)}, restricting(uses)...), err
	case "Monitor":
		if r.Input["command"] != nil {
			return r.on(permission.Bash, "", "command")
		}
	case permission.Read:
		return r.on(r.Tool, "", "file_path")
	case "Grep", "Glob":
		return r.on(r.Tool, r.Dir, "path")
	case permission.Edit, "Write", "MultiEdit":
		return r.edit(r.Tool, "file_path")
	case "NotebookEdit":
		return r.on(r.Tool, "", "notebook_path")
	case permission.WebFetch:
		return r.on(r.Tool, "", "url")
	}
	// A tool that we do not know, such as one that uploads, may still name a file.
	files, _ := r.on(permission.Read, "", "file_path", "filePath", "scriptPath")
	return append([]use{r.call(r.Tool)}, restricting(files)...), nil
}

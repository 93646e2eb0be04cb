package tools

import "encoding/json"

// An Access is the most that a tool can do.
type Access string

// The kinds of access.
const (
	Reads  Access = "read"
	Writes Access = "write"
	Runs   Access = "run"
)

// A Tool describes itself to a model.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Access      Access `json:"access"`
	Schema      Schema `json:"input_schema"`

	run func(*use, json.RawMessage) (Result, error)
}

// A Schema is the JSON Schema of a tool's arguments.
type Schema struct {
	Type       string     `json:"type"`
	Properties properties `json:"properties"`
	Required   []string   `json:"required,omitempty"`
	Additional bool       `json:"additionalProperties"`
}

type properties map[string]struct {
	Type        string `json:"type"`
	Description string `json:"description"`
}

func object(p properties, required ...string) Schema {
	return Schema{Type: "object", Properties: p, Required: required}
}

func catalogue() []Tool {
	const file = "The file, absolute or relative to the shell's working directory."
	const start = "Where to look. The default is the shell's working directory."
	return []Tool{{
		Name: "shell", Access: Runs, run: typed((*use).shell),
		Description: "Run a bash line in the workspace. The working directory, variables and functions last from call to call.",
		Schema:      object(properties{"command": {"string", "The line to run."}}, "command"),
	}, {
		Name: "read", Access: Reads, run: typed((*use).read),
		Description: "Read a text file, with line numbers.",
		Schema: object(properties{
			"path":   {"string", file},
			"offset": {"integer", "How many lines to skip. The default is 0."},
			"limit":  {"integer", "How many lines to return at most. The default is 2000."},
		}, "path"),
	}, {
		Name: "write", Access: Writes, run: typed((*use).write),
		Description: "Make a file and its directories, or replace a file that you have read.",
		Schema:      object(properties{"path": {"string", file}, "content": {"string", "All that the file is to hold."}}, "path", "content"),
	}, {
		Name: "edit", Access: Writes, run: typed((*use).edit),
		Description: "Replace a piece of text in a file.",
		Schema: object(properties{
			"path":        {"string", file},
			"old_string":  {"string", "The exact text to replace, without line numbers. It must occur once, unless replace_all is set."},
			"new_string":  {"string", "The text to put in its place."},
			"replace_all": {"boolean", "Replace every occurrence."},
		}, "path", "old_string", "new_string"),
	}, {
		Name: "ls", Access: Reads, run: typed((*use).ls),
		Description: `List a directory. The name of a directory ends in "/".`,
		Schema:      object(properties{"path": {"string", start}}),
	}, {
		Name: "glob", Access: Reads, run: typed((*use).glob),
		Description: "Find files by name.",
		Schema: object(properties{
			"pattern": {"string", "A pattern such as src/**/*.{go,md}. Only ** crosses directories."},
			"path":    {"string", start},
		}, "pattern"),
	}, {
		Name: "grep", Access: Reads, run: typed((*use).grep),
		Description: "Search the text files beneath a path.",
		Schema: object(properties{
			"pattern":            {"string", "An extended regular expression, as for grep -E."},
			"path":               {"string", start},
			"ignore_case":        {"boolean", "Match letters of either case."},
			"fixed_strings":      {"boolean", "Take the pattern as plain text."},
			"include":            {"string", "Search only files whose name matches this pattern, such as *.go."},
			"context":            {"integer", "How many lines to show on each side of a match."},
			"files_with_matches": {"boolean", "Give only the names of the files."},
			"count":              {"boolean", "Give only the number of matching lines in each file."},
			"max_count":          {"integer", "Stop after so many matching lines in each file."},
		}, "pattern"),
	}, {
		Name: "changes", Access: Reads, run: typed((*use).changes),
		Description: "List the user's files that have been added, modified or deleted in this workspace, with their numbers of lines.",
		Schema:      object(properties{}),
	}}
}

package agenthook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/afero"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/policy/permission"
)

func geminiUses(r *Request) ([]use, error) {
	switch r.Tool {
	case "run_shell_command":
		return r.lineIn("dir_path", "directory")
	case "read_file":
		return r.geminiPaths(r.on(permission.Read, "", "file_path", "absolute_path"))
	case "read_many_files":
		return r.readMany()
	case "list_directory", "glob":
		return r.geminiPaths(r.on("Glob", r.Dir, "dir_path", "path"))
	case "grep_search", "search_file_content":
		return r.geminiPaths(r.on("Grep", r.Dir, "dir_path", "path"))
	case "write_file":
		return r.geminiPaths(r.edit("Write", "file_path"))
	case "replace":
		return r.geminiPaths(r.edit(permission.Edit, "file_path"))
	case "web_fetch":
		return r.fetches()
	case "google_web_search":
		return []use{r.call("WebSearch")}, nil
	case "invoke_agent":
		return []use{r.call("Agent")}, nil
	}
	if joined, isMCP := strings.CutPrefix(r.Tool, "mcp_"); isMCP || r.MCP.Server != "" {
		return r.mcp(joined), nil
	}
	return []use{r.call(r.Tool)}, nil
}

// geminiPaths puts for each path the files that Gemini takes it to mean.
func (r *Request) geminiPaths(given []use, err error) (uses []use, _ error) {
	for _, u := range given {
		typed := strings.ReplaceAll(u.Resource, "\x00", "")
		takesDir := u.Tool == "Glob" || u.Tool == "Grep"
		name := typed
		if !takesDir {
			name = r.withoutAt(typed)
		}
		literal := path.Clean(absolute(r.Dir, name))
		names := []string{percentDecoded(literal)}
		if takesDir {
			names = append(names, literal)
		}
		if r.Tool == "replace" && !path.IsAbs(typed) && r.Input.text("old_string") != "" {
			names = r.corrected(names[0], name)
		}
		for _, u.Resource = range slices.Compact(names) {
			uses = append(uses, u)
		}
	}
	return uses, err
}

// withoutAt drops the "@" with which a prompt refers to a file, unless a name really starts with one.
func (r *Request) withoutAt(name string) string {
	rest, found := strings.CutPrefix(name, "@")
	stripped := strings.TrimLeft(rest, `/\`)
	if !found || stripped == "" || r.sight.exists(path.Join(r.Dir, name)) {
		return name
	}
	first := stripped[:strings.IndexAny(stripped+"/", `/\`)]
	if stripped == rest && r.sight.exists(path.Join(r.Dir, "@"+first)) {
		return name
	}
	return stripped
}

func percentDecoded(name string) string {
	if decoded, err := url.PathUnescape(name); err == nil {
		return path.Clean(decoded)
	}
	return name
}

// maxSearchedDirs bounds a search of the project on behalf of one call.
const maxSearchedDirs = 5000

// corrected returns what an edit may change: the file, or if there is none, those nearby whose path ends as typed.
func (r *Request) corrected(direct, typed string) (names []string) {
	if r.sight.exists(direct) {
		return []string{direct, percentDecoded(direct)} // Gemini decodes the name that it has found once more
	}
	dirs := []string{r.Dir}
	for searched := 0; len(dirs) > 0 && searched < maxSearchedDirs; searched++ {
		dir := dirs[0]
		dirs = dirs[1:]
		entries, _ := r.entriesOf(dir) // Gemini cannot search there either
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			if entry.IsDir() {
				dirs = append(dirs, name)
			} else if entry.Name() == path.Base(typed) && strings.HasSuffix(name, typed) {
				names = append(names, percentDecoded(name))
			}
		}
	}
	if len(names) == 0 {
		return []string{direct}
	}
	return names
}

// entriesOf leaves out the directories that Gemini passes over, unless it is told otherwise.
func (r *Request) entriesOf(dir string) (entries []fs.DirEntry, err error) {
	infos, err := afero.ReadDir(r.sight.files(), dir)
	for _, info := range infos {
		skipped := info.IsDir() && (info.Name() == ".git" || info.Name() == "node_modules")
		if !skipped || string(r.Input["useDefaultExcludes"]) == "false" {
			entries = append(entries, fs.FileInfoToDirEntry(info))
		}
	}
	return entries, err
}

func (r *Request) readMany() (uses []use, err error) {
	for _, field := range []string{"include", "paths"} {
		var patterns []string
		if raw := r.Input[field]; raw != nil {
			if json.Unmarshal(raw, &patterns) != nil {
				return nil, fmt.Errorf("the %s of %s is not a list of paths", field, r.Tool)
			}
		}
		for _, pattern := range patterns {
			names, err := r.globIgnoringCase(strings.ReplaceAll(pattern, `\`, "/"))
			if err != nil {
				return nil, fmt.Errorf("%s cannot be judged: %w", pattern, err)
			}
			u := r.call(permission.Read)
			u.Resource = absolute(r.Dir, pattern)
			uses, u.pattern = append(uses, u), pattern
			for _, u.Resource = range names {
				uses = append(uses, u)
			}
		}
	}
	if len(uses) == 0 {
		return nil, fmt.Errorf("the call of %s names no file", r.Tool)
	}
	return uses, nil
}

// globIgnoringCase knows braces and "**", and matches dot files too.
func (r *Request) globIgnoringCase(pattern string) (names []string, err error) {
	searched := 0
	config := &expand.Config{
		Env: expand.ListEnviron("PWD=" + r.Dir), GlobStar: true, DotGlob: true, NullGlob: true, NoCaseGlob: true, ExtGlob: true,
		ReadDir2: func(dir string) ([]fs.DirEntry, error) {
			if searched++; searched > maxSearchedDirs {
				return nil, nil
			}
			return r.entriesOf(dir)
		},
	}
	for name, err := range expand.FieldsSeq(config, &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: bracketLetters(pattern)}}}) {
		if err != nil {
			return nil, err
		}
		names = append(names, absolute(r.Dir, name))
	}
	if searched > maxSearchedDirs {
		return nil, errors.New("it searches too many directories: name fewer")
	}
	return names, nil
}

// bracketLetters makes a pattern of every name in a path, so that case is ignored in those too.
func bracketLetters(pattern string) string {
	var result strings.Builder
	inBrackets := false
	for _, r := range pattern {
		inBrackets = r == '[' || inBrackets && r != ']'
		if unicode.IsLetter(r) && !inBrackets {
			result.WriteString("[" + string(r) + "]")
		} else {
			result.WriteRune(r)
		}
	}
	return result.String()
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

// mcp gives an MCP tool the name that rules use, mcp__SERVER__TOOL. If the call does not say where
// the server's name ends in SERVER_TOOL, a rule that restricts any reading of it holds.
func (r *Request) mcp(joined string) (uses []use) {
	if r.MCP.Server != "" {
		uses = append(uses, r.call("mcp__"+r.MCP.Server+"__"+cmp.Or(r.MCP.Tool, joined)))
	}
	for i := 1; i < min(len(joined), maxToolName) && r.MCP.Server == ""; i++ {
		if joined[i] == '_' {
			uses = append(uses, r.call("mcp__"+joined[:i]+"__"+joined[i+1:]))
		}
	}
	uses = append(uses, r.call(r.Tool))
	return append(uses[:1], restricting(uses[1:])...)
}

const maxToolName = 128

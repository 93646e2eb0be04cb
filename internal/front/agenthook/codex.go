package agenthook

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/analysis"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

func codexUses(r *Request) ([]use, error) {
	switch r.Tool {
	case "apply_patch":
		return r.patch("command")
	case permission.Bash:
		return r.codexLine()
	case "view_image":
		return r.on(permission.Read, "", "path")
	case "spawn_agent":
		return []use{r.call("Agent")}, nil
	}
	return claudeUses(r)
}

// codexLine also finds a patch that the line hands to the command which Codex provides for that.
func (r *Request) codexLine() ([]use, error) {
	uses, err := r.on(permission.Bash, "", "command")
	if err != nil || !strings.Contains(uses[0].Resource, "*** Begin Patch") {
		return uses, err
	}
	text := uses[0].Resource
	line := analysis.Analyze(text, analysis.Place{Dir: path.Clean(r.Dir)})
	var edits []use
	onlyPatches := line.Unclear == ""
	for _, c := range line.Commands {
		program := c.Program()
		if program != "apply_patch" && program != "applypatch" {
			onlyPatches = onlyPatches && c.Inert && len(c.Outputs) == 0
			continue
		}
		if len(c.Dirs) == 0 {
			return nil, errors.New("the patch is applied in a directory that is known only at run time: name it plainly")
		}
		for _, dir := range c.Dirs {
			for _, edit := range r.patched(text) {
				edit.Dir = dir
				edits = append(edits, edit)
			}
		}
	}
	if onlyPatches && len(edits) > 0 {
		return append(edits, restricting(uses)...), nil
	}
	return append(uses, edits...), nil
}

// codexProject returns where the session began. A call's cwd will not do, since the model chooses that.
func codexProject(r *Request) string {
	var first struct{ Payload struct{ Cwd string } }
	if file, err := os.OpenFile(r.Transcript, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		defer file.Close()
		_ = json.NewDecoder(bufio.NewReader(io.LimitReader(file, maxTranscriptBytes))).Decode(&first) // the others then stand in
	}
	return cmp.Or(first.Payload.Cwd, r.WorkspaceDir)
}

// patch reads a call whose field holds a patch.
func (r *Request) patch(field string) ([]use, error) {
	if uses := r.patched(r.Input.text(field)); len(uses) > 0 {
		return uses, nil
	}
	return nil, fmt.Errorf("the patch of %s names no file", r.Tool)
}

package hostview

import (
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

const maxStateSize = 128 << 20

// stateWaiver lets Claude Code replace its state file, which it does all the time, as long as
// the new one names no MCP server that the old one lacked.
type stateWaiver struct{ files *dispatcher.View }

var _ ruleset.Waiver = stateWaiver{}

func (stateWaiver) Changed(string) {}

func (w stateWaiver) Waives(q ruleset.Query) bool {
	if q.From == "" {
		return q.Call == policy.CallSetAttr
	}
	// With a second link the content could be changed afterwards.
	if info, err := w.files.Lstat(q.From); err != nil || !info.Mode().IsRegular() || mounts.AttrOf(info).Nlink != 1 {
		return false
	}
	after, err := gitindex.ReadFile(w.files, q.From, maxStateSize)
	if err != nil {
		return false
	}
	before, err := gitindex.ReadFile(w.files, q.Path, maxStateSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	return addsNoServer(before, after)
}

func addsNoServer(before, after []byte) bool {
	known, _ := servers(before)
	found, ok := servers(after)
	return ok && !slices.ContainsFunc(found, func(server string) bool { return !slices.Contains(known, server) })
}

type object = map[string]json.RawMessage

// servers returns each server's place and definition. It fails for text that might hold a
// server although it is not the JSON that we expect.
func servers(data []byte) (found []string, ok bool) {
	var top object
	if json.Unmarshal(data, &top) != nil {
		return nil, !slices.Contains(data, '{')
	}
	places := map[string]object{}
	if projects := top["projects"]; projects != nil && json.Unmarshal(projects, &places) != nil {
		return nil, false
	}
	add := func(place string, settings object) bool {
		var named map[string]any // whatever they hold, to be written again in one spelling
		if list := settings["mcpServers"]; list != nil && json.Unmarshal(list, &named) != nil {
			return false
		}
		for name, server := range named {
			text, _ := json.Marshal([]any{place, name, server})
			found = append(found, string(text))
		}
		return true
	}
	ok = add("", top)
	for project, settings := range places {
		ok = add("project "+project, settings) && ok
	}
	return found, ok
}

package agenthook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"mvdan.cc/sh/v3/syntax"
)

type hookGroup struct {
	Matcher string      `json:"matcher"`
	Hooks   []hookEntry `json:"hooks"`
}

type hookEntry struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
}

// withHook adds to the text of a settings file, and leaves every other byte. It returns nil if
// there is nothing to add.
func withHook(a Agent, data []byte, program string) ([]byte, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{}\n")
	}
	settings, err := a.parseSettings(data)
	if err != nil {
		return nil, err
	}
	l := layoutOf(data)
	hooks, err := l.member(&settings, "hooks", &hujson.Object{}, 1)
	if err != nil {
		return nil, err
	}
	list, err := l.member(hooks, a.event, &hujson.Array{}, 2)
	if err != nil {
		return nil, err
	}
	groups, ok := list.Value.(*hujson.Array)
	if !ok {
		return nil, fmt.Errorf("its %s is not a list", a.event)
	}
	command, err := a.command(program)
	if err != nil || slices.ContainsFunc(groups.Elements, func(group hujson.Value) bool { return a.isOurs(group, command) }) {
		return nil, err
	}
	group, err := l.format(hookGroup{a.everyTool, []hookEntry{{"command", command, a.timeout}}}, 3)
	group.BeforeExtra, groups.AfterExtra = l.atEnd(groups.AfterExtra, 3)
	groups.Elements = append(groups.Elements, group)
	return settings.Pack(), err
}

// parseSettings accepts only what the agent does, since it would run without the hook otherwise.
func (a Agent) parseSettings(data []byte) (hujson.Value, error) {
	if bytes.HasPrefix(data, []byte("\ufeff")) {
		return hujson.Value{}, errors.New("it starts with a byte order mark")
	}
	settings, err := hujson.Parse(data)
	if err != nil {
		var endErr error // a comment may end the file
		if settings, endErr = hujson.Parse(append(slices.Clip(data), '\n')); endErr != nil {
			return settings, err
		}
	}
	for value := range settings.All() {
		if endsWithComma(value) {
			return settings, fmt.Errorf("it has a comma before a closing bracket, which %s cannot read", a.Name)
		}
	}
	if !a.allowsComments && !settings.IsStandard() {
		return settings, fmt.Errorf("it has a comment, which %s cannot read", a.Name)
	}
	return settings, nil
}

func endsWithComma(v *hujson.Value) bool {
	switch v := v.Value.(type) {
	case *hujson.Object:
		return len(v.Members) > 0 && v.Members[len(v.Members)-1].Value.AfterExtra != nil
	case *hujson.Array:
		return len(v.Elements) > 0 && v.Elements[len(v.Elements)-1].AfterExtra != nil
	}
	return false
}

// command ends in "|| exit 2", so that a program that is missing or killed blocks the tool too.
func (a Agent) command(program string) (string, error) {
	quoted, err := syntax.Quote(program, syntax.LangPOSIX)
	return quoted + " hook " + a.Name + " || exit 2", err
}

func (a Agent) isOurs(group hujson.Value, command string) bool {
	group = group.Clone()
	group.Standardize()
	var g hookGroup
	return json.Unmarshal(group.Pack(), &g) == nil && slices.Contains([]string{"", "*", ".*"}, g.Matcher) &&
		slices.ContainsFunc(g.Hooks, func(h hookEntry) bool {
			return h.Command == command || strings.Contains(h.Command, "mirage-mount hook "+a.Name)
		})
}

// A layout is how a file ends and indents its lines.
type layout struct{ newline, indent string }

func layoutOf(data []byte) layout {
	l := layout{"\n", "  "}
	if bytes.Contains(data, []byte("\r\n")) {
		l.newline = "\r\n"
	}
	for line := range strings.Lines(string(data)) {
		if text := strings.TrimLeft(line, " \t"); text != line && strings.HasPrefix(text, `"`) {
			l.indent = strings.TrimSuffix(line, text)
			break
		}
	}
	return l
}

// atEnd returns what goes before and after a new last item, given what stood before the closing bracket.
func (l layout) atEnd(old hujson.Extra, depth int) (before, after hujson.Extra) {
	comments := strings.TrimRight(string(old), " \t\r\n")
	return hujson.Extra(comments + l.newline + strings.Repeat(l.indent, depth)), hujson.Extra(l.newline + strings.Repeat(l.indent, depth-1))
}

// member returns the last of that name, which is the one that counts. It adds one that is missing or null.
func (l layout) member(parent *hujson.Value, name string, empty hujson.ValueTrimmed, depth int) (*hujson.Value, error) {
	object, ok := parent.Value.(*hujson.Object)
	if !ok {
		return nil, fmt.Errorf("what should hold %q is not an object", name)
	}
	for i := range slices.Backward(object.Members) {
		if m := &object.Members[i]; m.Name.Value.(hujson.Literal).String() == name {
			if m.Value.Value.Kind() == 'n' {
				m.Value.Value = empty
			}
			return &m.Value, nil
		}
	}
	m := hujson.ObjectMember{Name: hujson.Value{Value: hujson.String(name)}, Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: empty}}
	m.Name.BeforeExtra, object.AfterExtra = l.atEnd(object.AfterExtra, depth)
	object.Members = append(object.Members, m)
	return &object.Members[len(object.Members)-1].Value, nil
}

func (l layout) format(group hookGroup, depth int) (hujson.Value, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(strings.Repeat(l.indent, depth), l.indent)
	if err := encoder.Encode(group); err != nil {
		return hujson.Value{}, err
	}
	return hujson.Parse([]byte(strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", l.newline)))
}

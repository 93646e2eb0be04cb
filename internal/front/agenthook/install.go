package agenthook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// An Installation says where the hook is to go.
type Installation struct {
	// Dir lies in the project, and User is set for all of the user's projects.
	Dir  string
	User bool
}

// Install adds the hook to the agent's settings, and keeps all else in them. It returns their
// path, and reports false if the hook is there already.
func (a Agent) Install(at Installation) (path string, added bool, err error) {
	if path, err = a.settingsPath(at); err != nil {
		return "", false, err
	}
	program, err := ownName()
	if err != nil {
		return "", false, err
	}
	added, err = a.installIn(path, program)
	return path, added, err
}

func (a Agent) settingsPath(at Installation) (string, error) {
	if !at.User {
		found, err := config.Locate(at.Dir, "")
		return filepath.Join(found.Project, a.settings), err
	}
	if dir := os.Getenv(a.homeVariable); dir != "" {
		return filepath.Join(dir, filepath.Base(a.settings)), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, a.settings), err
}

// ownName returns how to run this program: by its bare name if PATH finds it, since a project's
// settings are shared between machines.
func ownName() (string, error) {
	const program = "mirage-mount"
	self, err := os.Executable()
	if found, lookErr := exec.LookPath(program); lookErr == nil {
		if resolved, _ := filepath.EvalSymlinks(found); resolved == self {
			return program, nil
		}
	}
	return self, err
}

type hookGroup struct {
	Matcher string      `json:"matcher"`
	Hooks   []hookEntry `json:"hooks"`
}

type hookEntry struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
}

func (a Agent) installIn(path, program string) (added bool, err error) {
	path = sight{}.realPath(path)
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if data, err = a.withHook(data, program); err != nil {
		return false, fmt.Errorf("%s is left as it is, since it is not plain JSON with the usual shape: %w", path, err)
	} else if data == nil {
		return false, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return false, err
	}
	return true, state.ReplaceFile(path, data, mode)
}

// withHook returns nil if there is nothing to add.
func (a Agent) withHook(data []byte, program string) ([]byte, error) {
	settings, err := readObject(data)
	if err != nil {
		return nil, err
	}
	hooks, err := readObject(settings.get("hooks"))
	if err != nil {
		return nil, err
	}
	var groups []json.RawMessage
	if list := hooks.get(a.event); list != nil {
		if err := json.Unmarshal(list, &groups); err != nil {
			return nil, err
		}
	}
	command, err := a.command(program)
	if err != nil || slices.ContainsFunc(groups, func(group json.RawMessage) bool { return a.isOurs(group, command) }) {
		return nil, err
	}
	matcher := "*"
	if a.Name != "claude" {
		matcher = ".*"
	}
	groups = append(groups, encode(hookGroup{matcher, []hookEntry{{"command", command, a.timeout}}}))
	hooks.set(a.event, encode(groups))
	settings.set("hooks", hooks.encode())
	var indented bytes.Buffer
	err = json.Indent(&indented, settings.encode(), "", "  ")
	return append(indented.Bytes(), '\n'), err
}

// command ends in "|| exit 2", so that a program that is missing or killed blocks the tool too.
func (a Agent) command(program string) (string, error) {
	quoted, err := syntax.Quote(program, syntax.LangPOSIX)
	return quoted + " hook " + a.Name + " || exit 2", err
}

func (a Agent) isOurs(group json.RawMessage, command string) bool {
	var g hookGroup
	return json.Unmarshal(group, &g) == nil && slices.Contains([]string{"", "*", ".*"}, g.Matcher) &&
		slices.ContainsFunc(g.Hooks, func(h hookEntry) bool {
			return h.Command == command || strings.Contains(h.Command, "mirage-mount hook "+a.Name)
		})
}

// An object is a JSON object that keeps the order of its members, and their text.
type object []member

type member struct {
	name  string
	value json.RawMessage
}

func readObject(data []byte) (o object, err error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(data, new(fields)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for _, err = decoder.Token(); err == nil && decoder.More(); {
		var name json.Token
		var value json.RawMessage
		if name, err = decoder.Token(); err == nil {
			err = decoder.Decode(&value)
			o.set(fmt.Sprint(name), value)
		}
	}
	return o, err
}

func (o object) get(name string) json.RawMessage {
	if i := slices.IndexFunc(o, func(m member) bool { return m.name == name }); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o *object) set(name string, value json.RawMessage) {
	if i := slices.IndexFunc(*o, func(m member) bool { return m.name == name }); i >= 0 {
		(*o)[i].value = value
	} else {
		*o = append(*o, member{name, value})
	}
}

func (o object) encode() json.RawMessage {
	members := make([]string, len(o))
	for i, m := range o {
		members[i] = fmt.Sprintf("%s:%s", encode(m.name), m.value)
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// encode leaves "&" and ">" as they are, since commands are full of them.
func encode[T string | hookGroup | []json.RawMessage](value T) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // these types always encode
	return bytes.TrimSpace(text.Bytes())
}

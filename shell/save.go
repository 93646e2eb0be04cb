package shell

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

const savedVersion = 1

// saved is a session's state as it is stored, so its names must stay.
type saved struct {
	Version int    `json:"version"`
	Started bool   `json:"started,omitempty"`
	Dir     string `json:"cwd,omitempty"`
	// Vars has nil for a variable that was unset.
	Vars          map[string]*savedVar `json:"vars,omitempty"`
	Funcs         map[string]string    `json:"functions,omitempty"`
	ExportedFuncs []string             `json:"exported_functions,omitempty"`
	Options       []string             `json:"options,omitempty"`
	Aliases       map[string]string    `json:"aliases,omitempty"`
	Traps         map[string]string    `json:"traps,omitempty"`
	Umask         fs.FileMode          `json:"umask,omitempty"`
	DirStack      []string             `json:"dirs,omitempty"`
	Name          string               `json:"name,omitempty"`
	Params        [][]byte             `json:"params,omitempty"`
	Status        int                  `json:"status,omitempty"`
}

// A savedVar holds bytes, since a value need not be UTF-8.
type savedVar struct {
	Attrs  interp.Attrs `json:"attrs,omitempty"`
	Value  []byte       `json:"value,omitempty"`
	Keys   [][]byte     `json:"keys,omitempty"`
	Values [][]byte     `json:"values,omitempty"`
}

func convert[To, From string | []byte](from []From) (to []To) {
	for _, item := range from {
		to = append(to, To(item))
	}
	return to
}

func saveVar(v interp.Variable) *savedVar {
	return &savedVar{v.Attrs, []byte(v.Value), convert[[]byte](v.Keys), convert[[]byte](v.Values)}
}

// Save returns, as opaque JSON, what the session's finished lines have made of it. The directory and
// the variables that it started with are left out unless a line changed them.
func (s *Session) Save() ([]byte, error) {
	now := s.state.Load()
	out := saved{
		Version: savedVersion,
		Started: now.Started, Vars: map[string]*savedVar{}, Funcs: now.Funcs, ExportedFuncs: now.ExportedFuncs,
		Options: now.Options, Aliases: now.Aliases, Traps: now.Traps, Umask: now.Umask, DirStack: now.DirStack,
		Name: now.Name, Params: convert[[]byte](now.Params), Status: now.Status,
	}
	if now.Dir != s.first.Dir {
		out.Dir = now.Dir
	}
	for name := range s.first.Vars {
		if _, kept := now.Vars[name]; !kept {
			out.Vars[name] = nil
		}
	}
	for name, v := range now.Vars {
		if first, had := s.first.Vars[name]; !had || !reflect.DeepEqual(saveVar(first), saveVar(v)) {
			out.Vars[name] = saveVar(v)
		}
	}
	return json.Marshal(out)
}

// Restore gives a session that has run nothing the state that [Session.Save] returned. Its own
// read-only and hidden variables stay as they are.
func (s *Session) Restore(data []byte) error {
	if len(data) > 2*s.shell.limits.State {
		return fmt.Errorf("the saved session is over the limit of %s", size(s.shell.limits.State))
	}
	var in saved
	if err := json.Unmarshal(data, &in); err != nil {
		return fmt.Errorf("the saved session is damaged: %w", err)
	}
	if in.Version > savedVersion {
		return fmt.Errorf("the saved session has version %d, and this release reads up to %d: upgrade mirage-mount", in.Version, savedVersion)
	}
	next := wire.State{
		Started: in.Started, Dir: s.first.Dir, Vars: maps.Clone(s.first.Vars), Funcs: in.Funcs, ExportedFuncs: in.ExportedFuncs,
		Options: in.Options, Aliases: in.Aliases, Traps: in.Traps, Umask: in.Umask.Perm(), DirStack: in.DirStack,
		Name: in.Name, Params: convert[string](in.Params), Status: in.Status,
	}
	if !in.Started {
		next.Umask = s.first.Umask
	}
	if path.IsAbs(in.Dir) {
		next.Dir = path.Clean(in.Dir)
	}
	for name, v := range in.Vars {
		switch {
		case next.Vars[name].Attrs&interp.ReadOnly != 0:
		case v == nil:
			delete(next.Vars, name)
		case len(v.Keys) != len(v.Values):
			return fmt.Errorf("the saved session is damaged: the array %q has unequal keys and values", name)
		default:
			next.Vars[name] = interp.Variable{Attrs: v.Attrs, Value: string(v.Value), Keys: convert[string](v.Keys), Values: convert[string](v.Values)}
		}
	}
	if _, has := next.Vars["PWD"]; has {
		next.Vars["PWD"] = interp.Variable{Attrs: next.Vars["PWD"].Attrs, Value: next.Dir}
	}
	if !s.state.CompareAndSwap(s.first, s.court().adopt(next)) {
		return errors.New("only a new session can be restored")
	}
	return nil
}

package assembly

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell"
)

// inherited is all that a session takes from this process's environment.
var inherited = []string{
	"COLORTERM", "LANG", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME",
	"LOGNAME", "NO_COLOR", "PATH", "TERM", "TZ", "USER",
}

// Shell returns the session's shell.
func (s *Session) Shell() *shell.Session { return s.shell }

// A sessionState is what hooks are told of a session.
type sessionState struct{ *Session }

var _ policy.Session = sessionState{}

func (s sessionState) Profile() string { return s.binding().profile.Name }

func (s sessionState) Lookup(name string) (value string, ok bool) { return s.shell.Lookup(name) }

// shells is what the shells of all sessions share.
type shells struct {
	*shell.Shell
	commands map[string]shell.Command
	runtimes map[string]shell.Runtime
	captures map[string]string
}

func (w *Workspace) openShell(opts Options, recorder policy.Recorder) (err error) {
	file := w.settings.File
	given := opts.ShellLimits
	w.shells.Shell, err = shell.New(shell.Options{Recorder: recorder, Limits: shell.Limits{
		Time:      given.Time,
		Memory:    cmp.Or(given.Memory, file.MaxMemory),
		State:     cmp.Or(given.State, int(file.MaxEnv)),
		LineSize:  cmp.Or(given.LineSize, int(file.Shell.MaxLine)),
		Output:    cmp.Or(given.Output, int(file.Shell.MaxOutput)),
		ValueSize: cmp.Or(given.ValueSize, int(file.Shell.MaxValue)),
		Depth:     cmp.Or(given.Depth, int(file.Shell.MaxDepth)),
		Jobs:      cmp.Or(given.Jobs, int(file.Shell.MaxJobs)),
	}})
	if err != nil {
		return &config.Error{Source: file.Name, Err: err}
	}
	w.closers = append(w.closers, w.shells.Shell)
	w.shells.commands = maps.Clone(opts.Commands)
	w.shells.runtimes = map[string]shell.Runtime{}
	maps.Copy(w.shells.runtimes, opts.Runtimes)
	w.shells.captures, err = captures(file.Runtimes, slices.Collect(maps.Keys(w.shells.runtimes)))
	return err
}

// captures maps each command to the first runtime that captures it.
func captures(runtimes []config.Runtime, registered []string) (map[string]string, error) {
	known := slices.Concat(registered, []string{shell.Workspace, shell.Sandbox, shell.Auto})
	captors := map[string]string{}
	for _, runtime := range slices.Backward(runtimes) {
		name := runtime.Name
		if !slices.Contains(known, name.Text) {
			return nil, config.Errorf(name.Source, "there is no runtime %q: %s", name.Text, suggest.Fix(name.Text, known))
		}
		for _, command := range runtime.Captures {
			captors[command.Text] = name.Text
		}
	}
	return captors, nil
}

func (w *Workspace) newShell(s *Session) (*shell.Session, error) {
	b := s.binding()
	return w.shells.NewSession(shell.SessionOptions{
		View: s.view, Dir: w.startDir(b), Vars: w.variables(b),
		Gate: s.Gate(), MaxBody: w.settings.File.MaxBodyBytes,
		Limits: w.commandLimits(b), Commands: w.shells.commands, Runtimes: s.runtimes(), Captures: w.shells.captures,
	})
}

func (w *Workspace) variables(b *binding) []shell.Var {
	home := cmp.Or(w.settings.Home, "/")
	if w.settings.WholeTree {
		home = "/"
	}
	vars := []shell.Var{
		{Name: "HOME", Value: home, Export: true},
		{Name: "PATH", Value: "/usr/local/bin:/usr/bin:/bin", Export: true},
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			vars = append(vars, shell.Var{Name: name, Value: value, Export: true})
		}
	}
	for _, layer := range b.layers {
		for _, name := range layer.PassedVars {
			if value, ok := os.LookupEnv(name.Text); ok {
				vars = append(vars, shell.Var{Name: name.Text, Value: value, Export: true})
			}
		}
	}
	for _, layer := range b.layers {
		for _, v := range layer.Env {
			vars = append(vars, shell.Var{Name: v.Name, Value: v.Value, Export: v.Export, ReadOnly: v.ReadOnly})
		}
	}
	return withStandIns(vars, b.Secrets)
}

// commandLimits lists the limits of the profile, then of each mount, then of the file.
func (w *Workspace) commandLimits(b *binding) []shell.CommandLimit {
	limits := listLimits(b.profile.Limits, "")
	deepestFirst := func(a, b config.Mount) int { return len(b.Prefix) - len(a.Prefix) }
	for _, m := range slices.SortedFunc(slices.Values(w.settings.File.Mounts), deepestFirst) {
		limits = append(limits, listLimits(m.Limits, m.Prefix)...)
	}
	for _, level := range slices.Backward(w.settings.Stack) {
		limits = append(limits, listLimits(level.Limits, "")...)
	}
	return limits
}

// listLimits puts the limit for all commands after those for one.
func listLimits(limits config.Limits, mount string) []shell.CommandLimit {
	var named, general []shell.CommandLimit
	for name, l := range limits {
		limit := shell.CommandLimit{Command: name, Mount: mount, Limit: l.Limit, Truncate: l.HasFail && !l.Fail}
		if name == config.AllCommands {
			general = append(general, limit)
		} else {
			named = append(named, limit)
		}
	}
	return append(named, general...)
}

package hostview

import (
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
)

// env returns the variables that the presets set, and those of the host's that toolchains need.
func (in *intake) env() (set, inherited []string) {
	for name, staysSet := range in.movers() {
		if staysSet {
			set = append(set, name+"="+os.Getenv(name))
		}
	}
	for _, p := range in.presets {
		for _, pair := range p.Env {
			value, ok := in.expand(p, pair.Value)
			if strings.HasPrefix(value, "~/") {
				var at place
				at, ok = in.placeOf(p, pair.Value)
				value, ok = at.inside, ok && in.private != nil
			}
			if ok {
				set = append(set, pair.Key+"="+value)
			}
		}
		for _, name := range p.Variables {
			value, isSet := os.LookupEnv(name.Text)
			if isSet && len(p.Toolchain) > 0 && !standin.IsSecretValue(value) {
				inherited = append(inherited, name.Text+"="+value)
			}
		}
	}
	set = append(set, in.variables...)
	parameters := in.gitParameters
	if in.Signs() { // The repository's own settings may ask for it, too.
		parameters = slices.Concat([]string{"'commit.gpgsign=false' 'tag.gpgsign=false'"}, parameters)
	}
	if len(parameters) > 0 {
		set = append(set, strings.TrimSpace("GIT_CONFIG_PARAMETERS="+strings.Join(parameters, " ")+" "+withoutSecret(os.Getenv("GIT_CONFIG_PARAMETERS"))))
	}
	return set, inherited
}

func withoutSecret(value string) string {
	if standin.IsSecretValue(value) {
		return ""
	}
	return value
}

// movers returns the variables that move settings on the host, and whether programs inside can follow each.
func (in *intake) movers() map[string]bool {
	moves := standardMoves()
	for _, p := range in.presets {
		moves = append(moves, p.Moved...)
	}
	movers := map[string]bool{}
	for _, move := range moves {
		if to := in.movedTo(move); to != "" {
			name := strings.Trim(strings.Split(move.Value, "/")[0], "${}")
			movers[name] = in.staysMoved(to)
		}
	}
	return movers
}

// Signs reports whether git on the host would sign the project's commits.
func (v *View) Signs() bool {
	in, err := v.intake()
	if err != nil {
		return false
	}
	v.findSigning.Do(func() {
		system, _ := home.ReadSettings(afero.NewOsFs(), "/etc/gitconfig") // without it, nothing is set there
		settings, _ := gitconfig.Parse(system)
		v.signs = in.signs || isYes(gitconfig.Last(settings, "commit", "gpgsign"))
		if repo, ok := gitindex.Find(afero.NewOsFs(), v.Settings.Project); ok {
			settings, _ = repo.Settings()
			if value := gitconfig.Last(settings, "commit", "gpgsign"); value != "" {
				v.signs = isYes(value)
			}
		}
	})
	return v.signs
}

// Environ returns the host's variables without those that look secret or lead to the host's
// sockets and settings. Named holds NAME, which lets one through, or NAME=value.
func (v *View) Environ(named []string) (kept, given []string) {
	for _, p := range v.chosen {
		for _, entry := range p.Variables {
			named = slices.Concat(v.values(p, entry.Text), named)
		}
	}
	if in, err := v.intake(); err == nil {
		named = slices.Concat(in.passed, named)
	}
	for _, text := range named {
		if strings.Contains(text, "=") {
			given = append(given, text)
		} else if value, ok := os.LookupEnv(text); ok {
			given = append(given, text+"="+value)
		}
	}
	var movers map[string]bool
	if in, err := v.intake(); err == nil {
		movers = in.movers()
	}
	return slices.DeleteFunc(filterEnv(os.Environ()), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		_, moves := movers[name]
		return moves || v.Settings.File.Credentials.InVariable(pair)
	}), given
}

// Arguments returns a command line in which the presets have replaced what cannot work inside.
func (v *View) Arguments(args []string) []string {
	for _, p := range v.chosen {
		if !slices.Contains(v.catalog.ForProgram(args[0]), p.Name) {
			continue
		}
		for _, pair := range p.Arguments {
			from := strings.Fields(pair.Key)
			for i := 1; i+len(from) <= len(args) && args[i] != "--"; i++ {
				if slices.Equal(args[i:i+len(from)], from) {
					args = slices.Concat(args[:i], strings.Fields(pair.Value), args[i+len(from):])
					break
				}
			}
		}
	}
	return args
}

// Hosts returns what the presets must reach, with the endpoints that the person has given their agent.
func (v *View) Hosts() (granted []netrules.Rule) {
	for _, p := range v.chosen {
		entries := p.Hosts
		for _, account := range v.accountsOf(p) {
			entries = slices.Concat(entries, account.Hosts)
		}
		for _, entry := range entries {
			for _, pattern := range v.patternsOf(p, entry) {
				granted = append(granted, netrules.Rule{Pattern: pattern, Source: preset.Source(p.Name)})
			}
		}
	}
	return granted
}

// patternsOf leaves out a value of the person's that is no address, which is the agent's to complain of.
func (v *View) patternsOf(p *config.Preset, entry config.Entry) (patterns []string) {
	if !strings.ContainsAny(entry.Text, "$#") && grantsFor(entry.Text) == nil {
		return []string{entry.Text}
	}
	for _, value := range v.values(p, entry.Text) {
		found := grantsFor(value)
		_, _, err := net.SplitHostPort(value)
		if found == nil && err == nil {
			found = []string{value}
		}
		for _, pattern := range found {
			_, err := netrules.Compile(netrules.Layer{Allow: []netrules.Rule{{Pattern: pattern}}})
			if err == nil && !strings.Contains(pattern, "*") {
				patterns = append(patterns, pattern)
			}
		}
	}
	return patterns
}

// Agents returns the programs of the agents whose presets are on, and the hosts that they call as a matter of routine.
func (v *View) Agents() (programs, quiet []string) {
	for _, p := range v.chosen {
		programs, quiet = append(programs, p.Agent...), append(quiet, p.Quiet...)
	}
	return programs, quiet
}

// IsRoutine reports whether a program is an agent that calls a host by itself.
func (v *View) IsRoutine(program, host string) bool {
	return slices.ContainsFunc(v.chosen, func(p *config.Preset) bool {
		return slices.Contains(p.Agent, program) && slices.Contains(p.Routine, host)
	})
}

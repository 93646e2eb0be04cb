package catalog

import (
	"slices"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/config"
)

func TestEveryBuiltInPresetParses(t *testing.T) {
	for _, name := range New(nil).Names() {
		if presets, err := New(nil).Named(name); err != nil || len(presets) != 1 {
			t.Errorf("%s: %d presets, %v", name, len(presets), err)
		}
	}
}

// An agent's file is found by the program's name, without being read.
func TestAnAgentsFileIsNamedAfterItsProgram(t *testing.T) {
	agents, _ := New(nil).Agents()
	for _, p := range agents {
		if !slices.Equal(p.Agent, []string{p.Name}) {
			t.Errorf("%s is for %q", p.Name, p.Agent)
		}
	}
}

func TestAUsersPresetAddsToOneOfItsName(t *testing.T) {
	c := New([]*config.Preset{{Name: "git"}, {Name: "claude"}, {Name: "absent", Toolchain: []string{"absent"}}})
	toolchains, _ := c.Toolchains(func(program string) bool { return program == "git" })
	agents, _ := c.Named("claude")
	if len(toolchains) != 2 || len(agents) != 2 {
		t.Errorf("%d presets for git, and %d for claude", len(toolchains), len(agents))
	}
}

func FuzzParsePreset(f *testing.F) {
	data, _ := builtIn.ReadFile("agents/claude.yaml")
	f.Add(data)
	f.Fuzz(func(_ *testing.T, data []byte) { _, _ = config.ParsePreset("p", "p.yaml", data) })
}

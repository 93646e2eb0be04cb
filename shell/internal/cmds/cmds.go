// Package cmds gathers the families of built-in commands.
package cmds

import (
	"maps"
	"slices"
	"sync"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/archive"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/awk"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/diff"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/encoding"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/expr"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/files"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/find"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/grep"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/jq"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/sed"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/system"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/text"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/web"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

func families() [][]command.Command {
	return [][]command.Command{
		// One line for each family, in alphabetical order.
		archive.Commands(),
		awk.Commands(),
		diff.Commands(),
		encoding.Commands(),
		expr.Commands(),
		files.Commands(),
		find.Commands(),
		grep.Commands(),
		jq.Commands(),
		sed.Commands(),
		system.Commands(),
		text.Commands(),
		web.Commands(),
	}
}

var byName = sync.OnceValue(func() map[string]command.Command {
	all := map[string]command.Command{}
	for _, family := range families() {
		for _, c := range family {
			all[c.Name] = c
		}
	}
	return all
})

// Lookup returns the built-in command with that name.
func Lookup(name string) (command.Command, bool) {
	c, ok := byName()[name]
	return c, ok
}

// Names returns those of all the built-in commands, in order.
func Names() []string { return slices.Sorted(maps.Keys(byName())) }

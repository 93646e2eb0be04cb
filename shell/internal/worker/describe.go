package worker

import (
	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// Describe fills in the files that a command names.
func Describe(cmd *wire.Command, redirects ...interp.Redirect) {
	for _, r := range redirects {
		cmd.Operands = append(cmd.Operands, wire.Operand{Path: r.Path, Write: r.Write, Redirect: true})
	}
	name := cmd.Args[0]
	namesFiles := name == "source" || name == "." || name == "cd" || name == "pushd" || !interp.IsBuiltin(BareName(name))
	if cmd.Function || !namesFiles {
		return
	}
	effects := catalog.Describe(cmd.Args)
	cmd.Walks = effects.Walks
	for _, f := range effects.Files {
		if f.Use.Has(catalog.Perhaps) {
			continue // the dispatcher judges that name if it comes to be used
		}
		cmd.Operands = append(cmd.Operands, wire.Operand{
			Path: f.Path, Write: f.Use.Has(catalog.Write), NoFollow: f.Use.Has(catalog.NoFollow), Subtree: f.Use.Has(catalog.Subtree),
			Loose: f.Use.Has(catalog.Look | catalog.Guessed),
		})
	}
}

package worker

import (
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// lookers read no content, so they work on a denied file, which is listed and can be stat'ed.
var lookers = []string{"df", "du", "find", "ln", "ls", "readlink", "realpath", "stat", "tree"}

// describe fills in the files that a command names.
func describe(cmd *wire.Command, redirects []interp.Redirect) {
	for _, r := range redirects {
		cmd.Operands = append(cmd.Operands, wire.Operand{Operand: command.Operand{Path: r.Path, Write: r.Write}, Redirect: true})
	}
	if cmd.Function {
		return
	}
	name, args := BareName(cmd.Args[0]), cmd.Args[1:]
	builtin, ours := cmds.Lookup(name)
	switch {
	case ours && builtin.Operands != nil:
		operands := builtin.Operands(args)
		cmd.Walks = operands.Walks
		for _, o := range operands.Paths {
			// find -delete decides file by file what it removes.
			loose := slices.Contains(lookers, name) && (!o.Write || name == "find")
			cmd.Operands = append(cmd.Operands, wire.Operand{Operand: o, Loose: loose})
		}
	case name == "source" || name == ".":
		if len(args) > 0 {
			cmd.Operands = append(cmd.Operands, wire.Operand{Operand: command.Operand{Path: args[0]}})
		}
	case name == "cd" || name == "pushd" || !ours && !interp.IsBuiltin(name):
		cmd.Operands = append(cmd.Operands, Guess(args)...)
	}
}

// Guess returns every word that may be a file to a program whose options are not known.
func Guess(args []string) []wire.Operand {
	var operands []wire.Operand
	ended := false
	for _, word := range args {
		if !ended && strings.HasPrefix(word, "-") {
			ended = word == "--"
			_, word, _ = strings.Cut(word, "=")
		}
		if word != "" {
			operands = append(operands, wire.Operand{Operand: command.Operand{Path: word}, Loose: true})
		}
	}
	return operands
}

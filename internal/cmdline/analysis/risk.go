package analysis

import (
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
)

func riskOf(c *Command) Risk {
	switch {
	case c.traits.Has(catalog.Far):
		return High
	case len(c.Env) == 0 && (c.traits.Has(catalog.Pure) || isPureBuiltin(c)):
		return Low
	}
	return Medium
}

// isPureBuiltin knows the builtins of the shell that can set a variable or evaluate one.
func isPureBuiltin(c *Command) bool {
	switch args := c.Argv[1:]; c.Argv[0] {
	case "printf":
		return c.known > 1 && !isOption(args[0])
	case "test", "[":
		return !c.Open && !slices.Contains(args, "-v") // -v evaluates a subscript
	case "export":
		return !c.Open && !slices.ContainsFunc(args, func(word string) bool { return !isHarmless(word) })
	}
	return false
}

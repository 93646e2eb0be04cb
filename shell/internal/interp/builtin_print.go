package interp

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/format"
)

func builtinEcho(c *builtinCall) int {
	args, newline, escapes := c.args, true, !c.external && c.sh.opts.on("xpg_echo")
	for ; len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == ""; args = args[1:] {
		for _, letter := range args[0][1:] {
			if letter == 'n' {
				newline = false
			} else {
				escapes = letter == 'e'
			}
		}
	}
	out := make([]byte, 0, 64)
	for i, arg := range args {
		if i > 0 {
			out = append(out, ' ')
		}
		if !escapes {
			out = append(out, arg...)
			continue
		}
		var stopped bool
		if out, stopped = format.AppendEcho(out, arg); stopped {
			return c.write(out)
		}
	}
	if newline {
		out = append(out, '\n')
	}
	return c.write(out)
}

func builtinPrintf(c *builtinCall) int {
	args, ok := c.options("v=")
	if !ok {
		return 2
	}
	if len(args.Operands) == 0 {
		return c.usage("usage: printf [-v var] format [arguments]")
	}
	sh := c.sh
	name, assigns := args.Value("v")
	if _, _, valid := sh.cutSubscript(name); assigns && !valid {
		return c.usage("%v", invalidName(name))
	}
	printer := format.Printer{Time: sh.formatTime, Limit: sh.runner.config.Limits.ValueSize}
	out := printer.Run(args.Operands[0], args.Operands[1:])
	if printer.TooLarge {
		sh.checkSize(printer.Limit + 1)
	}
	for _, problem := range printer.Problems {
		c.fail("%s", problem)
	}
	if assigns {
		value, _, _ := strings.Cut(string(out), "\x00")
		return max(c.failure(sh.assignName(name, value)), statusOf(!printer.Failed))
	}
	return max(c.write(out), statusOf(!printer.Failed))
}

package interp

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// setOption changes one of the options whose names are listed.
func (sh *shell) setOption(names, name string, on bool) error {
	if !listed(names, name) {
		return fmt.Errorf("%s: invalid option name", name)
	}
	if on != sh.opts.on(name) && listed(fixedOptionNames, name) {
		return fmt.Errorf("%s: changing this option is not supported", name)
	}
	if on && (name == "vi" || name == "emacs") {
		sh.opts.set("vi", false)
		sh.opts.set("emacs", false)
	}
	sh.opts.set(name, on)
	sh.changed = true
	return nil
}

// applyOptions applies the options of set or of a new shell, up to "--" or an operand. It
// returns those of the extra letters that it met.
func (sh *shell) applyOptions(args []string, extra string) (flags string, operands []string, err error) {
	for len(args) > 0 && args[0] != "--" && args[0] != "-" && args[0] != "" && (args[0][0] == '-' || args[0][0] == '+') {
		arg, on := args[0], args[0][0] == '-'
		args = args[1:]
		for _, letter := range arg[1:] {
			switch i := strings.IndexRune(optionLetters, letter); {
			case i >= 0:
				err = sh.setOption(setOptionNames, strings.Fields(letterNames)[i], on)
			case letter == 'o' && len(args) > 0:
				err, args = sh.setOption(setOptionNames, args[0], on), args[1:]
			case letter == 'O' && len(args) > 0 && strings.Contains(extra, "c"):
				err, args = sh.setOption(shoptNames, args[0], on), args[1:]
			case strings.ContainsRune(extra, letter):
				flags += arg[:1] + string(letter)
			default:
				err = fmt.Errorf("%s: invalid option", arg)
			}
			if err != nil {
				return "", nil, err
			}
		}
	}
	return flags, args, nil
}

func builtinSet(c *builtinCall) int {
	if len(c.args) == 0 {
		return c.listVariables()
	}
	sh := c.sh
	flags, operands, err := sh.applyOptions(c.args, "o")
	switch {
	case err != nil:
		return c.usage("%v", err)
	case flags != "":
		return c.listOptions(strings.Fields(setOptionNames), flags[0] == '+', true)
	case len(operands) == 0:
		return 0
	case operands[0] == "-":
		sh.opts.xtrace, sh.opts.verbose = false, false
		if len(operands) > 1 {
			sh.params = operands[1:]
		}
	case operands[0] == "--":
		sh.params = operands[1:]
	default:
		sh.params = operands
	}
	sh.changed = true
	return 0
}

// listOptions prints options as a table, or as the commands that would set them.
func (c *builtinCall) listOptions(names []string, asCommands, ofSet bool) int {
	var out strings.Builder
	for _, name := range names {
		state, setFlag, shoptFlag := "off", "+o", "-u"
		if c.sh.opts.on(name) {
			state, setFlag, shoptFlag = "on", "-o", "-s"
		}
		switch {
		case !asCommands:
			fmt.Fprintf(&out, "%-15s\t%s\n", name, state)
		case ofSet:
			fmt.Fprintln(&out, "set", setFlag, name)
		default:
			fmt.Fprintln(&out, "shopt", shoptFlag, name)
		}
	}
	return c.print(out.String())
}

func builtinShopt(c *builtinCall) (status int) {
	args, ok := c.options("s u q p o")
	if !ok {
		return 2
	}
	if args.Has("s") && args.Has("u") {
		return c.fail("cannot set and unset shell options simultaneously")
	}
	sh, known := c.sh, shoptNames
	if args.Has("o") {
		known = setOptionNames
	}
	var shown []string
	if len(args.Operands) == 0 {
		shown = slices.DeleteFunc(strings.Fields(known), func(name string) bool {
			return args.Has("s", "u") && sh.opts.on(name) != args.Has("s")
		})
	}
	for _, name := range args.Operands {
		switch {
		case !listed(known, name):
			status = c.fail("%s: invalid shell option name", name)
		case args.Has("s", "u"):
			status = max(status, c.failure(sh.setOption(known, name, args.Has("s"))))
		default:
			shown, status = append(shown, name), max(status, statusOf(sh.opts.on(name)))
		}
	}
	if args.Has("q") {
		return status
	}
	return max(status, c.listOptions(shown, args.Has("p"), args.Has("o")))
}

func builtinUmask(c *builtinCall) int {
	args, ok := c.options("p S")
	if !ok {
		return 2
	}
	sh := c.sh
	if len(args.Operands) > 0 {
		mask, ok := parseUmask(args.Operands[0], sh.umask)
		if !ok {
			return c.fail("%s: invalid mode", args.Operands[0])
		}
		if sh.umask, sh.changed = mask, true; !args.Has("S") {
			return 0
		}
	}
	text, command := fmt.Sprintf("%04o", uint32(sh.umask)), "umask "
	if args.Has("S") {
		allowed := (fs.ModePerm &^ sh.umask).String()
		text, command = strings.ReplaceAll("u="+allowed[1:4]+",g="+allowed[4:7]+",o="+allowed[7:], "-", ""), "umask -S "
	}
	if args.Has("p") {
		text = command + text
	}
	return c.print(text + "\n")
}

func parseUmask(text string, old fs.FileMode) (_ fs.FileMode, ok bool) {
	if text != "" && '0' <= text[0] && text[0] <= '9' {
		mask, err := strconv.ParseUint(text, 8, 12)
		return fs.FileMode(mask) & fs.ModePerm, err == nil
	}
	// Unlike chmod, umask takes one operator in a clause, and only r, w and x after it.
	for clause := range strings.SplitSeq(text, ",") {
		if len(strings.TrimRight(strings.TrimLeft(clause, "ugoa"), "rwx")) != 1 {
			return 0, false
		}
	}
	change, err := filemode.Parse(text)
	if err != nil {
		return 0, false
	}
	return fs.ModePerm &^ change.Apply(fs.ModePerm&^old, 0).Mode(), true
}

// An optionStep is what one call of getopts finds.
type optionStep struct {
	option, argument string
	hasArgument      bool
	// index and pos say where the next call starts.
	index, pos int
	ended      bool
}

func builtinGetopts(c *builtinCall) int {
	operands := c.operands()
	if len(operands) < 2 {
		return c.usage("usage: getopts optstring name [arg ...]")
	}
	sh, name, args := c.sh, operands[1], operands[2:]
	if len(args) == 0 {
		args = sh.params
	}
	index, _ := strconv.Atoi(sh.text("OPTIND"))
	step := c.nextOption(operands[0], args, max(index, 1))
	err := sh.assignName("OPTIND", strconv.Itoa(step.index))
	if sh.optionPos = step.pos; err == nil && step.hasArgument {
		err = sh.assignName("OPTARG", step.argument)
	} else if err == nil && sh.vars["OPTARG"] != nil {
		err = sh.unset("OPTARG")
	}
	if err == nil && !tree.IsName(name) {
		err = invalidName(name)
	} else if err == nil {
		err = sh.assignName(name, step.option)
	}
	return max(c.failure(err), statusOf(!step.ended))
}

func (c *builtinCall) nextOption(spec string, args []string, index int) optionStep {
	if index > len(args) {
		return optionStep{option: "?", index: len(args) + 1, ended: true}
	}
	arg, pos := args[index-1], max(c.sh.optionPos, 1)
	if arg == "--" {
		return optionStep{option: "?", index: index + 1, ended: true}
	}
	if len(arg) < 2 || arg[0] != '-' {
		return optionStep{option: "?", index: index, ended: true}
	}
	if pos >= len(arg) {
		pos = 1
	}
	letter, rest := arg[pos:pos+1], arg[pos+1:]
	step := optionStep{option: letter, index: index, pos: pos + 1}
	if rest == "" {
		step.index, step.pos = index+1, 0
	}
	switch {
	case letter == ":" || !strings.Contains(spec, letter):
		return c.badOption(step, spec, "?", "illegal option")
	case !strings.Contains(spec, letter+":"):
		return step
	case rest != "":
		return optionStep{option: letter, argument: rest, hasArgument: true, index: index + 1}
	case index < len(args):
		return optionStep{option: letter, argument: args[index], hasArgument: true, index: index + 2}
	}
	return c.badOption(step, spec, ":", "option requires an argument")
}

// badOption reports a problem, or if spec starts with a colon leaves that to the script.
func (c *builtinCall) badOption(step optionStep, spec, mark, problem string) optionStep {
	if strings.HasPrefix(spec, ":") {
		step.option, step.argument, step.hasArgument = mark, step.option, true
		return step
	}
	if c.sh.text("OPTERR") != "0" {
		fmt.Fprintf(c.stderr, "%s: %s -- %s\n", c.sh.name, problem, step.option)
	}
	step.option = "?"
	return step
}

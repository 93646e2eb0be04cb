package catalog

import (
	"slices"
	"strings"
)

// interpreters run a program in their own language.
var interpreters = []entry{
	{names: "sh bash dash ash zsh ksh mksh", traits: plainWrapper | Interprets, operands: uses{text}, more: shell},
	{names: "fish csh tcsh nu", options: "+ c|command|commands=", traits: Interprets, scripts: "c"},
	{names: "pwsh powershell", options: "- + c|command|Command= f|file|File= ExecutionPolicy|ep=", traits: Interprets, scripts: "c"},
	// PowerShell's own commands.
	{names: "remove-item del rd", options: cmdletOptions, reword: lowerOptions, operands: uses{Remove}, destroys: harms{{deletesTree, "-r"}}},
	{names: "move-item rename-item", options: cmdletOptions, reword: lowerOptions, operands: uses{Write | NoFollow}},
	{names: "copy-item", options: cmdletOptions, reword: lowerOptions, operands: uses{Read, Write}},
	{names: "set-content add-content out-file new-item", options: cmdletOptions, reword: lowerOptions, operands: uses{Write, text}},
	{names: "clear-content", options: cmdletOptions, reword: lowerOptions, operands: uses{Write}, destroys: harms{{emptiesFile, always}}},
	{names: "format-volume clear-disk remove-partition", destroys: harms{{changesDisks, always}}},
	{names: "python pypy ipython", options: "+ c= m= W= X=", reword: endAtProgram, traits: Interprets, language: Script, code: "c", more: runsScript},
	{names: "node nodejs tsx ts-node", options: "+ ! e|eval= p|print= r|require= import= input-type=", reword: joinPrintEval, traits: Interprets, language: Script, code: "e p", more: interpreter},
	{names: "deno", traits: Interprets, sub: []entry{{names: "eval", more: func(c *call) { c.addCode(Script, c.Operands) }}}},
	{names: "lua luajit Rscript julia osascript elixir groovy", options: "+ e|eval= l=", traits: Interprets, language: Script, code: "e", more: interpreter},
	{names: "perl", options: "+ e|E= i? I= M? m? F? x? C?", traits: Interprets, language: Backtick, code: "e", more: perl},
	{names: "ruby", options: "+ e= i? I= r= C= F? x? W? E=", traits: Interprets, language: Backtick, code: "e", more: interpreter},
	{names: "php", options: "+ r= f= d= c= S= t=", traits: Interprets, language: Backtick, code: "r", more: runsScript},
	{names: "source .", options: "+", traits: Interprets, operands: uses{Read, Read | Guessed}},
	{names: "trap", traits: Interprets, operands: uses{text}},
}

// cmdletOptions leaves out -Path and its kin, whose values are then the operands that they stand for.
const cmdletOptions = "- r|recurse value= encoding= itemtype= filter= include= exclude= erroraction="

func lowerOptions(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") {
			args[i] = strings.ToLower(arg)
		}
	}
	return args
}

// shell finds the text of sh -c, or that sh reads its input.
func shell(c *call) {
	args, hasText, readsInput, checksOnly := c.args, false, false, false
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")) {
		option, letters := args[0], args[0][1:]
		if args = args[1:]; strings.HasPrefix(letters, "-") {
			letters = ""
		}
		if (strings.ContainsAny(letters, "oO") || oneOf(option, "--rcfile --init-file")) && len(args) > 0 {
			args = args[1:]
		}
		hasText, readsInput = hasText || strings.Contains(letters, "c"), readsInput || strings.Contains(letters, "s")
		checksOnly = oneOf(option, "-n --version --help") || checksOnly && option[0] == '-'
		if strings.Trim(option, "-celuxo") != "" {
			c.Traits &^= Transparent
		}
	}
	switch {
	case checksOnly:
		c.guess(args)
	case hasText && len(args) > 0:
		c.Runs = append(c.Runs, Run{Script: args[0]})
		c.guess(args[1:])
		return
	case len(args) > 0 && IsUnknown(args[0]):
		c.Unclear = "the script that " + c.name + " runs is known only at run time"
	case len(args) > 0 && !readsInput && args[0] != "/dev/stdin":
		c.guess(args)
	default:
		c.Input = Shell
		return
	}
	c.Traits &^= Transparent
}

// interpreter reads its program from its input only if it is given none.
func interpreter(c *call) {
	if len(c.Code) > 0 || len(c.Operands) > 0 && c.Operands[0] != "-" || c.has("f") {
		c.Input = 0
	}
	if c.has("i") && len(c.Code) > 0 && oneOf(c.name, "perl ruby") {
		c.add(Write, c.Operands...)
	}
}

func perl(c *call) {
	if interpreter(c); strings.Contains(strings.Join(strings.Fields(strings.Join(c.values("e"), " ")), ""), "system(") {
		c.forbid("system(", "its program runs commands that are not judged")
	}
}

// endAtProgram ends python's options after -m MODULE, as python does.
func endAtProgram(args []string) []string {
	for i, word := range args {
		if word == "-m" && i+1 < len(args) {
			return slices.Concat(args[:i+2], []string{"--"}, args[i+2:])
		}
		if !strings.HasPrefix(word, "-") {
			break
		}
	}
	return args
}

// runsScript passes on a module or a script, so that manage.py or artisan is known by its name.
func runsScript(c *call) {
	argv := c.Operands
	if interpreter(c); c.has("m") {
		argv, c.Input = slices.Concat([]string{c.value("m")}, argv), 0
	}
	if len(c.Code) == 0 && len(argv) > 1 && argv[0] != "-" && !IsUnknown(argv[0]) {
		c.run(argv)
	}
}

// joinPrintEval reads node's -pe as one option.
func joinPrintEval(args []string) []string {
	if len(args) > 0 && args[0] == "-pe" {
		return slices.Concat([]string{"-p"}, args[1:])
	}
	return args
}

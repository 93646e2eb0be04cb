package catalog

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
)

const plainWrapper = Wraps | Transparent

// wrappers run the command in their arguments.
var wrappers = []entry{
	{names: "builtin nohup", options: "+", traits: plainWrapper, runs: wordsAfter(0)},
	{names: "nice", options: "+ n|adjustment=", reword: withoutNiceness, traits: plainWrapper, runs: wordsAfter(0)},
	{names: "stdbuf", options: "+ i|input= o|output= e|error=", traits: plainWrapper, runs: wordsAfter(0)},
	{names: "timeout gtimeout", options: "+ k|kill-after= s|signal=", traits: plainWrapper, operands: uses{text}, runs: wordsAfter(1)},
	{names: "time", options: "+ f|format= o|output=", traits: plainWrapper, operands: uses{text}, writes: "o", runs: wordsAfter(0), more: opaqueWithOptions},
	{names: "exec", options: "+ a=", traits: plainWrapper, runs: wordsAfter(0), more: opaqueWithOptions},
	{names: "command", options: "+ p v V", traits: plainWrapper, operands: uses{text}, runs: wordsAfter(0), more: command},
	{names: "env", options: envOptions, reword: splitEnvString, traits: plainWrapper | Interprets, operands: uses{text}, chdir: "C", more: assignsThenRuns},
	{
		names: "xargs", traits: plainWrapper | Interprets, operands: uses{text}, reads: "a", runs: wordsAfter(0), more: xargs,
		options: "+ a|arg-file= d|delimiter= E= e|eof? I= J= i|replace? L= l|max-lines? n|max-args= P|max-procs= s|max-chars= process-slot-var=",
	},
	{names: "busybox toybox", options: "+", traits: Wraps | Interprets, runs: wordsAfter(0)},
	{names: "setsid", options: "+", traits: Wraps | Interprets, runs: wordsAfter(0)},
	{names: "chrt taskset", options: "+", traits: Wraps, runs: wordsAfter(1)},
	{names: "ionice", options: "+ c|class= n|classdata=", traits: Wraps, runs: wordsAfter(0)},
	{names: "flock", options: "+ w|timeout|wait= E|conflict-exit-code= c|command=", traits: Wraps | Interprets, scripts: "c", more: flock},
	{names: "watch", options: "+ n|interval= x|exec q|equexit= d|differences?", traits: Wraps | Interprets, operands: uses{text}, more: watch},
	{names: "script", options: "c|command=", traits: Wraps, scripts: "c"},
	{
		names: "parallel sem", traits: Wraps | Interprets, more: parallel,
		options: "+ ! j|jobs|P|max-procs= n|max-args= N|max-replace-args= L= I= a|arg-file= d|delimiter= C|colsep= S|sshlogin= " +
			"sshloginfile|slf= joblog= results= tmpdir= workdir|wd= timeout= delay= retries= halt= load= memfree= tagstring= env= block= header=",
	},

	{
		names: "sudo", traits: Wraps | Far, operands: uses{text}, chdir: "D", more: sudo, destroys: harms{{actsAsAnother, always}}, spares: "-l, -V, -k !~*",
		options: "+ u|user= g|group= C|close-from= D|chdir= h|host= p|prompt= r|role= t|type= U|other-user= R|chroot= T|command-timeout= " +
			"l|list V|version s|shell i|login",
	},
	{names: "doas pkexec run0", options: "+ u|user= C=", traits: Wraps | Far, runs: wordsAfter(0), destroys: harms{{actsAsAnother, always}}},
	{names: "su", options: "c|command|session-command= s|shell= g|group=", traits: Wraps | Far, scripts: "c", destroys: harms{{actsAsAnother, always}}},
	{names: "runuser", options: "c|command= u|user= s|shell= g|group=", traits: Wraps | Far, scripts: "c", runs: wordsAfterDashes, destroys: harms{{actsAsAnother, always}}},
	{names: "chroot gosu su-exec", options: "+ userspec= groups=", runs: wordsAfter(1), destroys: harms{{actsAsAnother, always}}},
	{names: "nsenter", options: "+ t|target= S|setuid= G|setgid=", runs: wordsAfter(0), destroys: harms{{actsAsAnother, always}}},

	// These do something of their own, so that a rule which allows one covers what it runs.
	{names: "chronic unbuffer caffeinate fakeroot eatmydata torsocks proxychains catchsegv dbus-run-session valgrind entr", options: "+", runs: wordsAfter(0)},
	{names: "unshare setpriv prlimit numactl firejail", options: "+ S|setuid= G|setgid= reuid= regid= R|root= w|wd=", runs: wordsAfter(0)},
	{names: "strace ltrace", options: "+ e= o|output= p= s= u= E= P= a= b= I= O= S= X=", writes: "o", runs: wordsAfter(0)},
	{names: "xvfb-run", options: "+ s|server-args= n|server-num= e|error-file= f|auth-file=", runs: wordsAfter(0)},
	{names: "sshpass", options: "+ p= f= d= P=", runs: wordsAfter(0)},
	{names: "systemd-run", options: "+ u|unit= p|property= E|setenv= uid= gid= slice= description= on-calendar= on-active= M|machine= H|host=", runs: wordsAfter(0)},
	{names: "cross-env", options: "+", traits: Wraps, more: assignsThenRuns},
	{names: "sg", options: "c=", scripts: "c"},
	{names: "at batch", options: "f= q= t=", language: Shell},
	{names: "hyperfine concurrently", options: "w|warmup= r|runs= p|prepare= n|names=", scripts: "p", more: eachIsAScript},
	{names: "dotenv op doppler aws-vault infisical chamber bwrap watchexec mise retry", runs: wordsAfterDashes, destroys: harms{{destroysByVerb, "... " + ruinous}}},
	{names: "direnv", sub: []entry{{names: "exec", options: "+", runs: wordsAfter(1)}}},
	{names: "nix-shell", options: "run|command=", scripts: "run"},
	{names: "nix", reword: dashesForCommand, runs: wordsAfterDashes, destroys: harms{{deletesFiles, "store delete, profile wipe-history"}}},
	{names: "screen", options: "+ S= c= X", runs: wordsAfter(0)},
	{names: "tmux", options: "L= S= f=", destroys: harms{{stopsPrograms, "kill-server"}}, sub: []entry{
		{names: "new new-session new-window neww split-window splitw run-shell run", options: "+ s= n= t= c= e= x= y= l= F=", runs: asScript},
		{names: "send-keys send", options: "+ t= N=", more: sendKeys},
	}},
}

// withoutNiceness drops the -5 in "nice -5 make", also when it is written --5.
func withoutNiceness(args []string) []string {
	if len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && args[0] != "--" && strings.Trim(args[0], "-+0123456789") == "" {
		return args[1:]
	}
	return args
}

func opaqueWithOptions(c *call) {
	if len(c.Options) > 0 {
		c.Traits &^= Transparent
	}
}

func command(c *call) {
	if c.has("v V") { // it only describes the command
		c.Runs, c.Traits = nil, c.Traits|Pure
	}
}

const envOptions = "+ i|ignore-environment u|unset= C|chdir= S|split-string= a|argv0="

// splitEnvString puts the words of -S in its place.
func splitEnvString(args []string) []string {
	const maxNesting = 8
	for range maxNesting {
		s := getopt.Spec(envOptions).Skim(args)
		if !s.Has("S") {
			break
		}
		args = nil
		for _, o := range s.Options {
			switch o.Name {
			case "S":
				words, _ := Words(o.Value) // with an open quote, env runs nothing
				args = append(args, words...)
			case "C":
				args = append(args, "-C", o.Value)
			}
		}
		args = slices.Concat([]string{"-v"}, args, s.Operands) // an option stays, so that it is not taken for a plain env
	}
	return args
}

func assignsThenRuns(c *call) {
	words := c.Operands
	for len(words) > 0 && (words[0] == "-" || strings.Contains(words[0], "=")) {
		words = words[1:]
	}
	if opaqueWithOptions(c); len(words) > 0 {
		c.Runs = append(c.Runs, Run{Argv: words, Env: c.Operands[:len(c.Operands)-len(words)], Dir: c.dir})
	}
}

func sudo(c *call) {
	if !c.has("l") {
		assignsThenRuns(c)
	}
}

func xargs(c *call) {
	for i := range c.Runs {
		c.Runs[i].Placeholder, c.Runs[i].Appends, c.Runs[i].FromInput = c.value("I J i"), true, !c.has("a")
		if c.has("i") {
			c.Runs[i].Placeholder = cmp.Or(c.Runs[i].Placeholder, "{}")
		}
	}
}

func flock(c *call) {
	if oneOf(c.operand(1), "-c --command") {
		c.runScript(c.operand(2))
	} else {
		c.run(c.operandsFrom(1))
	}
}

// watch hands its words to a shell, so they are text unless they are all plain.
func watch(c *call) {
	if c.has("x") || arePlain(c.Operands) {
		c.run(c.Operands)
	} else {
		c.runScript(strings.Join(c.Operands, " "))
	}
}

func arePlain(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return strings.ContainsAny(word, " \t\n;&|<>()$`'\"\\") })
}

func parallel(c *call) {
	end := slices.IndexFunc(c.Operands, func(word string) bool { return strings.HasPrefix(word, ":::") })
	if end < 0 {
		end = len(c.Operands)
	}
	template, inputs := c.Operands[:end], c.operandsFrom(end+1)
	run := Run{Placeholder: cmp.Or(c.value("I"), "{}"), Appends: true, FromInput: end == len(c.Operands) && !c.has("a")}
	if c.operand(end) == ":::" && !slices.ContainsFunc(inputs, func(word string) bool { return strings.HasPrefix(word, "::::") }) {
		run.From = slices.DeleteFunc(slices.Clone(inputs), func(word string) bool { return strings.HasPrefix(word, ":::") })
	}
	switch {
	case c.rehearsal:
	case len(template) > 0 && (c.has("q quote") || arePlain(template)):
		run.Argv = template
		c.Runs = append(c.Runs, run)
		for _, input := range run.From {
			if strings.HasPrefix(input, "-") && len(c.Runs) < maxVerbDepth { // it fills in an option, not a name
				c.run(slices.Concat(template, []string{input}))
			}
		}
	case len(template) > 0: // it quotes what it fills in, as if that were a variable
		run.Script = strings.ReplaceAll(strings.Join(template, " "), run.Placeholder, `"$input"`)
		c.Runs = append(c.Runs, run)
	case len(run.From) > 0:
		c.runScript(strings.Join(run.From, "\n"))
	default:
		c.Input = Shell
	}
}

func eachIsAScript(c *call) {
	for _, script := range c.Operands {
		c.runScript(script)
	}
}

// dashesForCommand reads "nix shell --command WORDS" as "nix shell -- WORDS".
func dashesForCommand(args []string) []string {
	if i := slices.IndexFunc(args, func(word string) bool { return word == "-c" || word == "--command" }); i >= 0 {
		return slices.Concat(args[:i], []string{"--"}, args[i+1:])
	}
	return args
}

func sendKeys(c *call) {
	if last := len(c.Operands) - 1; last > 0 && oneOf(c.Operands[last], "Enter C-m") {
		c.runScript(strings.Join(c.Operands[:last], " "))
	}
}

// Words splits text at the spaces outside quotes.
func Words(text string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote byte
	inWord := false
	for _, c := range []byte(text + " ") {
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, inWord = c, true
		case quote != 0 || !strings.ContainsRune(" \t\r\n", rune(c)):
			word.WriteByte(c)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is never closed")
	}
	return words, nil
}

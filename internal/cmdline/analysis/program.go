package analysis

import (
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
)

// The functions that matter in a short program, in whichever language.
const (
	startsCommand = "system system2 popen Popen popen3 check_call check_output getoutput getstatusoutput execSync execFile execFileSync " +
		"spawnSync shell_exec passthru proc_open execv execvp execl execlp capture2 capture2e capture3 create_subprocess_shell"
	// These start one only in a program that names one of commandModules.
	mayStartCommand = "run call exec spawn execute Command"
	commandModules  = "subprocess child_process node:child_process Deno Bun pty pexpect"

	removesTree = "rmtree rm_rf rm_r remove_tree remove_dir remove_entry remove_entry_secure rimraf rimrafSync removeSync emptyDir emptyDirSync deleteDir"
	// These remove a tree if they are told to be recursive.
	removesFile = "unlink unlinkSync remove rm rm_f rmSync rmdir rmdirSync delete"
	listsFiles  = "glob iglob rglob walk listdir scandir iterdir readdir readdirSync Dir find"
	opensFile   = "open readFile readFileSync file_get_contents"
	writesFile  = "writeFile writeFileSync appendFile appendFileSync file_put_contents"
	dropsData   = "flushall flushdb flushAll flushDb drop_database dropDatabase drop_collection drop_all delete_bucket terminate_instances"
	runsSQL     = "execute executescript exec query"
)

const unjudged = "its program runs commands that are not judged"

// program reads a short program for the commands that it starts and the trees that it removes.
// It goes by the names of functions, so it finds what is written plainly, not what is hidden.
func (w *walker) program(c *Command, language catalog.Language, text string) {
	p := script{tokens: tokenize(text), backticks: language == catalog.Backtick}
	p.startsCommands, p.listsFiles = p.backticks || p.mentions(commandModules), p.mentions(listsFiles)
	for i, t := range p.tokens {
		if w.budget -= p.cost(i); w.budget < 0 {
			w.unclear("the program is too long to judge")
			return
		}
		if f, found := p.file(i); found {
			w.addFile(c, f)
		}
		run, found := p.call(c, i)
		if t.quote == '`' && (p.backticks || i > 0 && p.tokens[i-1].text == "$") {
			run, found = catalog.Run{Script: t.text}, true
		}
		if found {
			w.beneath(c, run, func() { w.start(run) })
		}
	}
	for _, nested := range p.nested {
		w.program(c, language, shown(nested))
	}
}

type script struct {
	tokens                                []token
	backticks, startsCommands, listsFiles bool
	// nested holds the strings that it runs as programs.
	nested []string
}

// isCalled reports whether a name is ever followed by arguments.
func (p *script) isCalled(name string) bool {
	for i, t := range p.tokens[:len(p.tokens)-1] {
		if next := p.tokens[i+1]; t.text == name && !t.quoted && (next.is("(") || p.backticks && (next.quoted || next.is("$@"))) {
			return true
		}
	}
	return false
}

// isTemporary reports whether the first argument is a variable that is set once, by mkdtemp.
func (p *script) isTemporary(args [][]token) bool {
	settings, temporary := 0, false
	for i := 0; i+2 < len(p.tokens) && len(args) > 0 && len(args[0]) == 1; i++ {
		if t := p.tokens[i]; !t.quoted && t.text == args[0][0].text && (p.tokens[i+1].is("=") || p.tokens[i+1].text == "in") {
			function, _, _ := strings.Cut(p.tokens[i+1].rest, "(")
			settings, temporary = settings+1, oneOf(strings.TrimSpace(function), "mkdtemp tempfile.mkdtemp fs.mkdtempSync")
		}
	}
	return settings == 1 && temporary
}

func startsWithText(args [][]token) bool {
	return len(args) > 0 && slices.ContainsFunc(args[0][:min(2, len(args[0]))], func(t token) bool { return t.quoted })
}

func (p *script) mentions(names string) bool {
	return slices.ContainsFunc(p.tokens, func(t token) bool { return oneOf(t.text, names) })
}

func (p *script) matters(i int) bool {
	t := p.tokens[i]
	if t.text == "x" { // Ruby's %x, and not every variable of that name
		return p.backticks && i > 0 && p.tokens[i-1].is("%")
	}
	return !t.quoted && oneOf(t.text, startsCommand+" "+mayStartCommand+" "+removesTree+" "+removesFile+" "+runsSQL+" "+opensFile+" "+writesFile+" "+dropsData+" eval qx script")
}

// cost bounds the work of reading the arguments of the function that a token names.
func (p *script) cost(i int) int {
	if p.matters(i) || p.tokens[i].text == "rimraf" {
		return len(p.tokens)
	}
	return 0
}

// call judges the function that a token names, and returns the command that it amounts to.
func (p *script) call(c *Command, i int) (_ catalog.Run, found bool) {
	if t := p.tokens[i]; t.quoted && (t.text == "rimraf" && !p.isCalled("rimraf") || t.text == "unlink" && p.listsFiles) {
		return catalog.Run{Argv: []string{"rm", "-r", "--", unknown + "…"}}, true
	}
	if !p.matters(i) {
		return catalog.Run{}, false
	}
	name, owner := p.tokens[i].text, p.owner(i)
	args, called := arguments(p.tokens[i+1:])
	if !called && p.backticks {
		args, called = bareArguments(p.tokens[i+1:])
	}
	switch {
	case name == "qx" && p.backticks, name == "x":
		return quotedCommand(p.tokens[i+1:]), true
	case name == "script" && i > 0 && p.tokens[i-1].text == "shell": // AppleScript
		return quotedCommand(p.tokens[i+1:]), true
	case !called && oneOf(name, removesTree) && !p.isCalled(name): // it is renamed, or passed on
		return catalog.Run{Argv: []string{"rm", "-r", "--", unknown + "…"}}, true
	case !called && oneOf(name, startsCommand) && !oneOf(name, "system popen") && !p.isCalled(name):
		c.warn(name, unjudged)
	case !called || owner == "platform":
	case oneOf(name, dropsData):
		c.warnOfData(name + "(")
	case oneOf(name, startsCommand), name == "execute" && owner == "os", oneOf(name, mayStartCommand) && p.startsCommands && (isModule(owner) || startsWithText(args)):
		return startedBy(c, name, args)
	case oneOf(name, removesTree), oneOf(name, removesFile) && mentionsIn(args, "recursive"):
		return catalog.Run{Argv: []string{"rm", "-r", "--", pathIn(args)}}, !p.isTemporary(args)
	case oneOf(name, removesFile) && p.listsFiles && (strings.HasPrefix(name, "unlink") || oneOf(owner, "os fs File FileUtils")):
		return catalog.Run{Argv: []string{"rm", "--", catalog.Filled}}, true
	case oneOf(name, removesFile) && oneOf(owner, "os fs File FileUtils") && !isUnknown(pathIn(args)):
		return catalog.Run{Argv: []string{"rm", "--", pathIn(args)}}, true
	case oneOf(name, "eval exec") && mentionsIn(args, "b64decode base64_decode atob urlopen fromhex"):
		c.warn(name+"(", "its program runs code that is not judged")
	case oneOf(name, "eval exec") && owner == "" && startsWithText(args):
		p.nested = append(p.nested, textOf(args[0]))
	case oneOf(name, runsSQL) && len(args) > 0:
		c.warnOfData(destructiveSQL(textOf(args[0])))
	}
	return catalog.Run{}, false
}

// file returns the one that the function at a token opens, if a constant names it.
func (p *script) file(i int) (_ catalog.File, found bool) {
	name := p.tokens[i].text
	if p.tokens[i].quoted || !oneOf(name, opensFile+" "+writesFile) {
		return catalog.File{}, false
	}
	args, _ := arguments(p.tokens[i+1:])
	f := catalog.File{Path: pathIn(args), Use: catalog.Read}
	mode := ""
	if name == "open" && len(args) > 1 && (len(args[1]) == 1 || args[1][0].text == "mode") {
		mode = args[1][len(args[1])-1].text
	}
	if oneOf(name, writesFile) || len(mode) < 4 && strings.ContainsAny(mode, "wax+") {
		f.Use = catalog.Write
	}
	return f, !isUnknown(f.Path) && !strings.HasPrefix(f.Path, "/dev/std") && f.Path != "/dev/null"
}

// owner returns the word before the dot that a token follows, or "".
func (p *script) owner(i int) string {
	if i < 2 || p.tokens[i-1].text != "." {
		return ""
	}
	return p.tokens[i-2].text
}

func isModule(owner string) bool {
	return owner == "" || oneOf(owner, commandModules+" ) sp s cp c Process Kernel")
}

func mentionsIn(args [][]token, names string) bool {
	return slices.ContainsFunc(slices.Concat(args...), func(t token) bool { return !t.quoted && oneOf(t.text, names) })
}

// startedBy reads a command that is given as text, as a list of words, or as a name and such a list.
func startedBy(c *Command, function string, args [][]token) (_ catalog.Run, found bool) {
	if function == "system" {
		c.warn("system(", unjudged)
	}
	var words []string
	for _, arg := range args {
		if start := slices.IndexFunc(arg, func(t token) bool { return t.is("[(") }); start == 0 || start > 0 && mentionsIn([][]token{arg}, "args") {
			items, _ := arguments(arg[start:])
			for _, item := range items {
				words = append(words, strings.TrimSpace(textOf(item)))
			}
			break
		}
		if len(words) > 0 && !arg[0].quoted {
			break
		}
		words = append(words, textOf(arg))
	}
	switch {
	case len(words) == 0 || strings.HasPrefix(strings.TrimSpace(words[0]), unknown):
		c.warn(function+"(", unjudged)
		return catalog.Run{}, false
	case len(words) == 1 || strings.Contains(words[0], " "):
		return catalog.Run{Script: words[0]}, true
	case strings.HasPrefix(function, "exec") && words[0] == words[1]: // execvp("rm", ["rm", …])
		words = words[1:]
	}
	return catalog.Run{Argv: words}, true
}

// textOf joins an argument's strings, with a mark for all else in it.
func textOf(arg []token) string {
	if len(arg) == 3 && arg[0].text == "sys" && arg[2].text == "executable" {
		return "python"
	}
	var text strings.Builder
	marked := false
	for _, t := range arg {
		if t.quoted {
			text.WriteString(t.text)
			marked = false
		} else if !marked {
			text.WriteString(" " + unknown + "$value ")
			marked = true
		}
	}
	return text.String()
}

// pathIn returns the first argument if that is a constant.
func pathIn(args [][]token) string {
	if len(args) == 0 || len(args[0]) != 1 || !args[0][0].quoted || strings.ContainsAny(args[0][0].text, "${") {
		return unknown + "…"
	}
	return args[0][0].text
}

// quotedCommand reads Perl's qx(…) and Ruby's %x(…).
func quotedCommand(tokens []token) catalog.Run {
	if len(tokens) == 0 || tokens[0].quoted {
		return catalog.Run{Script: textOf(tokens[:min(1, len(tokens))])}
	}
	closer := strings.NewReplacer("(", ")", "{", "}", "[", "]").Replace(tokens[0].text)
	text, _, _ := strings.Cut(tokens[0].rest, closer)
	return catalog.Run{Script: text}
}

package catalog

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
)

// An entry describes a program, or one of its subcommands. Lists are separated by spaces, and
// name an option by its first spelling in options.
type entry struct {
	names  string
	traits Trait
	// options lists at least those that take a value; see [getopt.Spec.Skim]. reword first
	// turns what getopt has no form for into options.
	options getopt.Spec
	reword  func(args []string) []string

	// operands gives the use of each in turn, and the last stands for the rest. If it is nil,
	// every word is guessed to be a file.
	operands uses
	// reads, writes and keys list the options whose values are files, and chdir those that say
	// where the command goes to work.
	reads, writes, keys, chdir string
	// walks lists the options with which it descends into directories, and impure those that
	// make a Pure command change something.
	walks, impure string

	// runs says which operands are a command, and scripts lists the options whose values are shell text.
	runs    carried
	scripts string
	// code lists the options whose values are programs in the language.
	language Language
	code     string

	// destroys says what is lost by which calls, but for those that match spares or inspects.
	// The latter also have the trait Inspects. See [harm] for the patterns.
	destroys         harms
	spares, inspects string

	// sub describes the subcommands that have options of their own.
	sub []entry
	// more adds what the fields above cannot say.
	more func(*call)
}

type uses []Use

// carried places a command among the operands: after so many others, as words or joined into shell text.
type carried struct {
	words, joined bool
	after         int
	// dashes is set if only what follows "--" is a command.
	dashes bool
}

var (
	wordsAfterDashes = carried{words: true, dashes: true}
	asScript         = carried{joined: true}
)

func wordsAfter(operands int) carried { return carried{words: true, after: operands} }

func tables() [][]entry {
	return [][]entry{
		textTools, fileTools, archivers, transferTools, wrappers, interpreters,
		versionControl, databases, containerTools, cloudTools, systemTools, packageTools,
	}
}

var byName = sync.OnceValue(func() map[string]*entry {
	all := make(map[string]*entry, 1024)
	for _, table := range tables() {
		for i := range table {
			for name := range strings.FieldsSeq(table[i].names) {
				all[name] = &table[i]
			}
		}
	}
	return all
})

// lookup also knows a program by its family: python3.12, mkfs.ext4, prisma@5.
func lookup(name string) *entry {
	family, _, _ := strings.Cut(name, ".")
	unversioned, _, _ := strings.Cut(name, "@")
	for _, key := range [...]string{name, family + ".*", unversioned, strings.TrimRight(name, "0123456789."), strings.ToLower(strings.TrimSuffix(name, ".exe"))} {
		if e := byName()[key]; e != nil {
			return e
		}
	}
	return &stranger
}

// Options returns those of a program whose every operand is described, and "" for any other.
func Options(program string) getopt.Spec {
	e := lookup(program)
	if e.operands != nil && !oneOf("-", string(e.options)) {
		return e.options
	}
	return ""
}

// program drops the directory, and undoes git's dashed form.
func program(argv []string) (name string, args []string) {
	name = path.Base(argv[0])
	if verb, dashed := strings.CutPrefix(name, "git-"); dashed {
		return "git", slices.Concat([]string{verb}, argv[1:])
	}
	return name, argv[1:]
}

// Describe says what a command would do. Its words may hold [Unknown].
func Describe(argv []string) Effects {
	if len(argv) == 0 {
		return Effects{}
	}
	name, args := program(argv)
	c := &call{name: name}
	e := lookup(name)
	c.describe(e, args)
	if strings.Contains(argv[0], "/") && !isSystemProgram(argv[0]) || !oneOf(name, e.names) && e != &stranger {
		// It may be some other program of that name.
		if c.Traits &^= Pure | Inspects | Transparent; e.operands != nil {
			c.guess(args)
		}
	}
	return c.Effects
}

func isSystemProgram(word string) bool { return oneOf(path.Dir(word), "/bin /usr/bin /sbin /usr/sbin") }

// A call is a command while it is being described.
type call struct {
	Effects
	getopt.Skimmed
	// name is the program and the subcommands so far, and args what follows them.
	name string
	args []string
	// last holds the place of the last option of each name.
	last map[string]int
	// dir is what relative names start from, if the command changes it.
	dir string
	// rehearsal is set by a dry run or a request for help.
	rehearsal bool
	// anyOption is set while it is taken to have whichever option does harm.
	anyOption bool
}

func (c *call) describe(e *entry, args []string) {
	if e.reword != nil {
		args = e.reword(args)
	}
	sub, at := e.subcommand(args)
	c.Traits |= e.traits
	if sub == nil {
		c.apply(e, args)
		c.addHarms(e)
		return
	}
	c.apply(e, args[:at])
	c.name += " " + args[at]
	c.Input = 0
	c.describe(sub, args[at+1:])
}

// subcommand finds the first operand, if it has an entry of its own.
func (e *entry) subcommand(args []string) (_ *entry, at int) {
	for tries := 0; len(e.sub) > 0 && tries < maxVerbDepth; tries++ {
		s := ("+ " + e.options).Skim(args[at:])
		if len(s.Operands) == 0 {
			break
		}
		at = len(args) - len(s.Operands)
		if i := slices.IndexFunc(e.sub, func(sub entry) bool { return oneOf(args[at], sub.names) }); i >= 0 {
			return &e.sub[i], at
		}
		if at++; !s.Doubtful[0] {
			break
		}
	}
	return nil, 0
}

func (c *call) apply(e *entry, args []string) {
	c.args, c.Skimmed, c.last = args, e.options.Skim(args), nil
	if len(c.Options) > 0 {
		c.last = map[string]int{}
	}
	for i, o := range c.Options {
		c.last[o.Name] = i
	}
	if c.matchAny(e.inspects) != "" {
		c.Traits, c.rehearsal = c.Traits|Inspects, true
	}
	c.rehearsal = (c.rehearsal || c.isDryRun() || c.matchAny(e.spares) != "") && !c.has("no-dry-run")
	for _, dir := range c.values(e.chdir) {
		c.add(Read|Guessed, dir)
		c.dir = beneath(c.dir, dir)
	}
	own := c.addRuns(e)
	if e.operands == nil {
		c.guess(own, c.values(e.keys+" "+e.chdir+" "+e.code+" "+e.scripts)...)
	}
	for i := 0; i < len(c.Operands) && e.operands != nil; i++ {
		c.addOrStream(e.operands[min(i, len(e.operands)-1)], c.Operands[i])
	}
	c.addOrStream(Read, c.values(e.reads)...)
	c.addOrStream(Read|Credential, c.values(e.keys)...)
	c.addOrStream(Write, c.values(e.writes)...)
	c.Walks = c.Walks || c.has(e.walks)
	c.addCode(e.language, c.values(e.code))
	c.Input = e.language
	// A word that is not known may turn out to be the option or the operand that writes.
	canWrite := e.writes != "" || e.impure != "" || slices.ContainsFunc(e.operands, func(u Use) bool { return u.Has(Write) })
	if c.has(e.impure) || canWrite && slices.ContainsFunc(args, IsUnknown) {
		c.Traits &^= Pure
	}
	if e.more != nil {
		e.more(c)
	}
}

// addRuns returns the arguments that are the command's own.
func (c *call) addRuns(e *entry) (own []string) {
	for _, script := range c.values(e.scripts) {
		c.runScript(script)
	}
	at := e.runs.after
	if e.runs.dashes {
		at = c.Dashes
	}
	if e.runs == (carried{}) || at < 0 || at >= len(c.Operands) {
		return c.args
	}
	inner := c.Operands[at:]
	own, c.Operands = c.args[:len(c.args)-len(inner)], c.Operands[:at]
	if inner[0] == "--" {
		inner = inner[1:]
	}
	if e.runs.joined {
		c.runScript(strings.Join(inner, " "))
	} else {
		c.run(inner)
	}
	return own
}

func (c *call) run(argv []string) {
	if len(argv) > 0 {
		c.Runs = append(c.Runs, Run{Argv: argv, Dir: c.dir})
	}
}

func (c *call) runScript(script string) {
	if script != "" {
		c.Runs = append(c.Runs, Run{Script: script, Dir: c.dir})
	}
}

// has reports whether any of the listed options is given.
func (c *call) has(options string) bool { return c.lastOf(options) >= 0 }

func (c *call) lastOf(options string) int {
	latest := -1
	for name := range strings.FieldsSeq(options) {
		if i, given := c.last[name]; given {
			latest = max(latest, i)
		}
	}
	return latest
}

// values returns those of the listed options, in order.
func (c *call) values(options string) (values []string) {
	for _, o := range c.Options {
		if o.Value != "" && oneOf(o.Name, options) {
			values = append(values, o.Value)
		}
	}
	return values
}

// value returns the last one of the listed options, or "".
func (c *call) value(options string) string {
	if i := c.lastOf(options); i >= 0 {
		return c.Options[i].Value
	}
	return ""
}

// operand returns one by its place, or "".
func (c *call) operand(i int) string {
	if i >= len(c.Operands) {
		return ""
	}
	return c.Operands[i]
}

func (c *call) operandsFrom(i int) []string { return c.Operands[min(i, len(c.Operands)):] }

func (c *call) add(use Use, names ...string) {
	for _, name := range names {
		if use == text || isStream(name) && !use.Has(NoFollow) {
			continue
		}
		if c.Files = append(c.Files, File{beneath(c.dir, name), use}); use.Has(Write) {
			c.Traits &^= Pure
		}
	}
}

// addOrStream is add for names among which "-" is the standard input or output.
func (c *call) addOrStream(use Use, names ...string) {
	for _, name := range names {
		if name != "-" || use.Has(NoFollow) {
			c.add(use, name)
		}
	}
}

func isStream(name string) bool {
	return strings.HasPrefix(name, "/dev/") && oneOf(name, "/dev/null /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/fd/0 /dev/fd/1 /dev/fd/2")
}

// guess takes each word for a file, and the FILE in --in=FILE, if=FILE, @FILE and -T/FILE.
func (c *call) guess(args []string, except ...string) {
	slices.Sort(except)
	ended := false
	for _, word := range args {
		isOperand := ended || !strings.HasPrefix(word, "-")
		ended = ended || word == "--"
		inner := word
		if name, value, ok := strings.Cut(word, "="); ok && !strings.Contains(name, "/") {
			inner = value
		} else if !isOperand && len(word) > 2 && strings.ContainsRune("/@.", rune(word[2])) {
			inner = word[2:]
		}
		names := []string{word, strings.TrimLeft(inner, "@<")}
		for _, name := range slices.Compact(names) {
			if _, taken := slices.BinarySearch(except, name); name != "" && (isOperand || name != word) && !taken {
				c.add(Read|Guessed, name)
			}
		}
	}
}

// pathMax is the length from which no name can be opened.
const pathMax = 4096

// beneath joins names and leaves ".." in place, since a link before it decides what it means.
func beneath(dir, name string) string {
	if dir == "" || path.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(dir[:min(len(dir), pathMax)], "/") + "/" + name
}

func orDot(names []string) []string {
	if len(names) == 0 {
		return []string{"."}
	}
	return names
}

// when returns use if the condition holds.
func when(condition bool, use Use) Use {
	if condition {
		return use
	}
	return 0
}

// oneOf reports whether word is in a list that spaces separate.
func oneOf(word, list string) bool {
	for each := range strings.FieldsSeq(list) {
		if each == word {
			return true
		}
	}
	return false
}

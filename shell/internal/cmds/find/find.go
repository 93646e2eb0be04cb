// Package find holds find and xargs.
//
// An expression of find is first parsed into terms, which touches no file and is all that
// rules need, and then compiled into predicates.
package find

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

// Commands returns the family.
func Commands() []command.Command { return []command.Command{findCommand(), xargsCommand()} }

func findCommand() command.Command {
	return job.Definition{Name: "find", Parse: splitArguments, Run: find}.Command()
}

// splitArguments takes off -H, -L and -P, and leaves the rest as operands.
func splitArguments(args []string) (getopt.Args, error) {
	var a getopt.Args
	for ; len(args) > 0; args = args[1:] {
		if arg := args[0]; arg == "-H" || arg == "-L" || arg == "-P" {
			a.Options = append(a.Options, getopt.Option{Name: arg[1:]})
		} else if arg != "--" && !slices.Contains([]string{"-O0", "-O1", "-O2", "-O3"}, arg) {
			break
		}
	}
	a.Operands = args
	return a, nil
}

func splitRoots(words []string) (roots, expression []string) {
	end := slices.IndexFunc(words, func(w string) bool { return len(w) > 1 && w[0] == '-' || w == "(" || w == "!" })
	if end < 0 {
		end = len(words)
	}
	return job.OrDot(words[:end]), words[end:]
}

// A predicate is a compiled part of an expression.
type predicate func(*walk.Node) bool

// A finder is one run of find.
type finder struct {
	*job.Job
	follow             walk.Follow
	minDepth, maxDepth int
	depthFirst         bool
	oneMount           bool
	ignoreVanished     bool
	syntax             regex.Syntax
	now                time.Time
	// today is the start of the day by which ages are counted.
	today time.Time
	// acts is set if the expression has an action, so that it prints nothing by itself.
	acts bool

	root         string
	pruned, quit bool
	batches      []*batch
	outputs      []*output
}

func find(j *job.Job) error {
	f := &finder{Job: j, maxDepth: math.MaxInt, syntax: regex.Emacs, now: time.Now().In(datetime.Zone(j.Proc))}
	f.today = f.now.Add(-day)
	f.follow = map[string]walk.Follow{"H": walk.Roots, "L": walk.Always}[j.Flags.Last("H", "L", "P")]
	defer f.closeOutputs()
	roots, words := splitRoots(j.Operands)
	p := parser{words: words, exists: func(name string) bool {
		_, err := j.FS.Lstat(name)
		return err == nil
	}}
	tree, err := p.parse()
	if err != nil {
		return err
	}
	if p.uses("-delete") && p.uses("-prune") && !p.uses("-depth") {
		return job.Fatalf("The -delete action automatically turns on -depth, but -prune does nothing when -depth is " +
			"in effect.  If you want to carry on anyway, just explicitly use the -depth option.")
	}
	matches, err := f.compile(tree)
	if err != nil {
		return err
	}
	f.search(roots, matches)
	return nil
}

func (f *finder) search(roots []string, matches predicate) {
	evaluate := func(n *walk.Node) walk.Step {
		if n.Depth >= f.minDepth && matches(n) && !f.acts {
			f.Print(f.forDisplay(n.Path), "\n")
		}
		if f.quit || f.Stopped() {
			return walk.Stop
		}
		return walk.Continue
	}
	w := walk.Walker{Follow: f.follow, Error: f.unreachable}
	w.Visit = func(n *walk.Node) walk.Step {
		crosses := f.oneMount && n.Parent != nil && n.Attr.Dev != n.Parent.Attr.Dev
		descends := n.Attr.Mode.IsDir() && n.Depth < f.maxDepth && !crosses
		if f.pruned = false; descends && f.depthFirst {
			return walk.Continue
		}
		step := evaluate(n)
		if step == walk.Continue && (f.pruned || !descends) {
			return walk.Skip
		}
		return step
	}
	if f.depthFirst {
		w.Leave = evaluate
	}
	for _, f.root = range roots {
		if !w.Walk(f.Ctx, f.FS, f.root) {
			break
		}
	}
	for _, b := range f.batches {
		b.run()
	}
}

// forDisplay keeps a name from sending commands to a terminal.
func (f *finder) forDisplay(name string) string {
	if f.Terminal[1] {
		return job.Mask(name)
	}
	return name
}

func (f *finder) unreachable(n *walk.Node, err error) {
	switch {
	case errors.Is(err, walk.ErrLoop):
		f.Failf("File system loop detected; %s is part of the same file system loop as %s.", job.Curly(n.Path), job.Curly(n.LoopsTo.Path))
	case !f.ignoreVanished || n.Depth == 0 || !job.Is(err, syscall.ENOENT):
		f.Failf("%v", fileError(n.Path, err))
	}
}

func fileError(name string, err error) error {
	return job.Fatalf("%s: %s", job.Curly(name), command.Describe(err))
}

func (f *finder) compile(t *term) (predicate, error) {
	var parts []predicate
	for _, operand := range t.operands {
		part, err := f.compile(operand)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	switch t.name {
	case "!":
		return func(n *walk.Node) bool { return !parts[0](n) }, nil
	case "-a", "-o", ",":
		return f.sequence(t.name, parts), nil
	}
	for _, compile := range []func(*term) (predicate, error){f.option, f.nameTest, f.timeTest, f.action} {
		if p, err := compile(t); p != nil || err != nil {
			return p, err
		}
	}
	return f.attributeTest(t)
}

func (f *finder) sequence(operator string, parts []predicate) predicate {
	skips, decisive := operator != ",", operator == "-o"
	return func(n *walk.Node) (result bool) {
		for _, part := range parts {
			if result = part(n); f.quit || skips && result == decisive {
				break
			}
		}
		return result
	}
}

func always(*walk.Node) bool { return true }

// option compiles the primaries that are settings. Like the other compilers of primaries,
// it returns nil for one that is not its own.
func (f *finder) option(t *term) (p predicate, err error) {
	switch t.name {
	case "-maxdepth":
		f.maxDepth, err = parseDepth(t)
	case "-mindepth":
		f.minDepth, err = parseDepth(t)
	case "-depth", "-d":
		f.depthFirst = true
	case "-xdev", "-mount":
		f.oneMount = true
	case "-follow":
		f.follow = walk.Always
	case "-daystart":
		f.today = time.Date(f.now.Year(), f.now.Month(), f.now.Day(), 0, 0, 0, 0, f.now.Location())
	case "-ignore_readdir_race", "-noignore_readdir_race":
		f.ignoreVanished = t.name == "-ignore_readdir_race"
	case "-regextype":
		f.syntax, err = syntaxNamed(t.args[0])
	case "-help", "--help", "-version", "--version":
		f.describe(strings.HasSuffix(t.name, "help"))
	case "-noleaf", "-warn", "-nowarn", "-true":
	default:
		return nil, nil
	}
	return always, err
}

func (f *finder) describe(inFull bool) {
	if f.Print("find (mirage-mount)\n"); inFull {
		f.Printf("It takes these primaries, with their usual meaning:\n  %s\n  %s\n  %s -fprintf -newerXY\n", bare, withArgument, withCommand)
	}
	f.acts, f.quit, f.minDepth = true, true, math.MaxInt
}

func parseDepth(t *term) (int, error) {
	depth, err := strconv.ParseUint(t.args[0], 10, 31)
	if err != nil {
		return 0, job.Fatalf("Expected a positive decimal integer argument to %s, but got %s", t.name, job.Curly(t.args[0]))
	}
	return int(depth), nil
}

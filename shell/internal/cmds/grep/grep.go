// Package grep holds grep, egrep, fgrep and rg. They share one search, which takes whole
// buffers at a time, and one printer; they differ in options, messages and choice of files.
package grep

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

// Commands returns the commands of this package.
func Commands() []command.Command {
	variant := func(name string, implied ...string) command.Command {
		return command.Command{Name: name, Run: func(p *command.Proc) int {
			asGrep := *p
			asGrep.Args = slices.Concat([]string{"grep"}, implied, p.Args[1:])
			return runGrep(&asGrep)
		}}
	}
	return []command.Command{
		variant("grep"), variant("egrep", "-E"), variant("fgrep", "-F"),
		{Name: "rg", Run: runRipgrep},
	}
}

const grepSpec getopt.Spec = `# E|extended-regexp F|fixed-strings G|basic-regexp P|perl-regexp e|regexp= f|file=
	i|y|ignore-case no-ignore-case w|word-regexp x|line-regexp z|null-data s|no-messages v|invert-match
	m|max-count= b|byte-offset n|line-number line-buffered H|with-filename h|no-filename label=
	o|only-matching q|quiet|silent binary-files= a|text I d|directories= D|devices= r|recursive
	R|dereference-recursive include= exclude= exclude-from= exclude-dir= L|files-without-match
	l|files-with-matches c|count T|initial-tab Z|null B|before-context= A|after-context= C|context=
	group-separator= no-group-separator color|colour? U|binary V|version help`

const grepUsage = "Usage: grep [OPTION]... PATTERNS [FILE]...\n"

type grep struct {
	run
	args    getopt.Args
	binary  binaryPolicy
	filters []filter
}

// A filter is one --include or --exclude.
type filter struct {
	glob    string
	include bool
}

func directoryAction(args getopt.Args) string {
	switch args.Last("r", "R", "d") {
	case "":
		return "read"
	case "d":
		action, _ := args.Value("d")
		return action
	}
	return "recurse"
}

func runGrep(p *command.Proc) int {
	args, err := grepSpec.Parse(p.Args[1:])
	if status, ran := p.HandOver(err); ran {
		return status
	}
	switch {
	case err == nil && args.Has("V"):
		return p.Version("GNU grep 3.8")
	case err == nil && args.Has("help"):
		return p.Help(grepUsage, grepSpec.Summary())
	case err != nil:
		p.Errorf("%v", err)
		fallthrough
	case len(args.Operands) == 0 && !args.Has("e", "f"):
		fmt.Fprint(p.Stderr, grepUsage+"Try 'grep --help' for more information.\n")
		return statusTrouble
	}
	g := &grep{args: args}
	g.init(p)
	g.finish = g.summarize
	g.unreadable = func(label string, err error) { p.Errorf("%s: %s", label, command.Describe(err)) }
	patterns, paths := splitPattern(args)
	if err := g.configure(patterns); err != nil {
		p.Errorf("%v", err)
		return statusTrouble
	}
	if g.query.maxCount == 0 && g.query.report != reportFilesWithout {
		return statusNotFound
	}
	g.searchAll(paths)
	return g.status()
}

func (g *grep) configure(patterns []string) error {
	args := g.args
	g.silent, g.query.invert = args.Has("s"), args.Has("v")
	g.out.lineNumbers, g.out.byteOffsets, g.out.initialTab = args.Has("n"), args.Has("b"), args.Has("T")
	g.out.onlyMatching, g.out.nulAfterName = args.Has("o"), args.Has("Z")
	if args.Has("z") {
		g.query.terminator = 0
	}
	switch list := args.Last("l", "L"); {
	case args.Has("q"):
		g.query.report = reportNothing
	case list == "l":
		g.query.report = reportFilesWith
	case list == "L":
		g.query.report = reportFilesWithout
	case args.Has("c"):
		g.query.report = reportCount
	}
	for _, option := range args.Options {
		if err := g.apply(option); err != nil {
			return err
		}
	}
	if err := g.configureContext(); err != nil {
		return err
	}
	return g.compile(patterns)
}

// apply takes the options that have a value to check, or whose order matters.
func (g *grep) apply(o getopt.Option) error {
	switch o.Name {
	case "m":
		n, ok := parseCount(strings.TrimPrefix(o.Value, "-"))
		if !ok {
			return errors.New("invalid max count")
		}
		if g.query.maxCount = n; o.Value[0] == '-' {
			g.query.maxCount = unlimited
		}
	case "a":
		g.binary = binaryText
	case "I":
		g.binary = binarySkip
	case "binary-files":
		i := slices.Index([]string{binarySummarize: "binary", binarySkip: "without-match", binaryText: "text"}, o.Value)
		if i < 0 {
			return errors.New("unknown binary-files type")
		}
		g.binary = binaryPolicy(i)
	case "d":
		if !slices.Contains([]string{"read", "recurse", "skip"}, o.Value) {
			return fmt.Errorf("invalid argument ‘%s’ for ‘--directories’", o.Value)
		}
	case "D":
		if o.Value != "read" && o.Value != "skip" {
			return errors.New("unknown devices method")
		}
	case "include", "exclude":
		g.filters = append(g.filters, filter{o.Value, o.Name == "include"})
	case "exclude-from":
		globs, err := g.readLines(o.Value)
		for _, glob := range globs {
			g.filters = append(g.filters, filter{glob: glob})
		}
		return err
	case "color":
		return g.configureColor(o.Value)
	}
	return nil
}

func (g *grep) readLines(name string) ([]string, error) {
	lines, err := readLines(g.proc, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", name, command.Describe(err))
	}
	return lines, nil
}

func (g *grep) configureColor(when string) error {
	g.out.colors = palette{}
	switch when {
	case "never", "no", "none":
		return nil
	case "", "auto", "tty", "if-tty":
		if !g.proc.Terminal[1] {
			return nil
		}
	case "always", "yes", "force":
	default:
		return fmt.Errorf("invalid argument ‘%s’ for ‘--color’", when)
	}
	colors := &g.out.colors
	parts := map[string]*color{
		"mt": &colors.match, "ms": &colors.match, "fn": &colors.name,
		"ln": &colors.number, "bn": &colors.offset, "se": &colors.separator,
	}
	chosen, _ := g.proc.LookupEnv("GREP_COLORS")
	for setting := range strings.SplitSeq("mt=01;31:fn=35:ln=32:bn=32:se=36:"+chosen, ":") {
		if name, code, _ := strings.Cut(setting, "="); parts[name] != nil {
			if *parts[name] = (color{}); code != "" {
				*parts[name] = color{"\x1b[" + code + "m\x1b[K", "\x1b[m\x1b[K"}
			}
		}
	}
	return nil
}

func (g *grep) configureContext() error {
	if !g.args.Has("A", "B", "C", "#") {
		return nil
	}
	both := g.args.Last("C", "#")
	for _, name := range []string{both, "A", "B"} {
		text, given := g.args.Value(name)
		if !given {
			continue
		}
		n, ok := parseCount(text)
		if !ok {
			return fmt.Errorf("%s: invalid context length argument", text)
		}
		if name != "A" {
			g.query.before = n
		}
		if name != "B" {
			g.query.after = n
		}
	}
	switch g.args.Last("group-separator", "no-group-separator") {
	case "":
		g.out.separator = new("--")
	case "group-separator":
		separator, _ := g.args.Value("group-separator")
		g.out.separator = &separator
	}
	return nil
}

func (g *grep) compile(given []string) error {
	var patterns []string
	for _, text := range given {
		patterns = append(patterns, strings.Split(text, "\n")...)
	}
	for _, name := range g.args.Values("f") {
		lines, err := g.readLines(name)
		if err != nil {
			return err
		}
		patterns = append(patterns, lines...)
	}
	opts := regex.Options{
		IgnoreCase: g.args.Last("i", "no-ignore-case") == "i", Word: g.args.Has("w"), Whole: g.args.Has("x"),
		Bytes: regex.BytesLocale(g.proc.LookupEnv), Ctx: g.proc.Ctx,
	}
	chosen := g.args.Last("E", "F", "G", "P")
	for name, syntax := range map[string]regex.Syntax{"E": regex.Egrep, "F": regex.Fixed, "G": regex.Basic, "P": regex.Perl} {
		if name == chosen {
			opts.Syntax = syntax
		} else if g.args.Has(name) {
			return errors.New("conflicting matchers specified")
		}
	}
	if opts.Syntax == regex.Perl && len(patterns) > 1 {
		return errors.New("the -P option only supports a single pattern")
	}
	// Like GNU grep, do not even open the files if no line can be selected.
	selectsAll := len(patterns) == 1 && patterns[0] == "" && !opts.Word && !opts.Whole
	if len(patterns) == 0 && !g.query.invert || selectsAll && g.query.invert {
		g.query.maxCount = 0
	}
	g.out.validOnly = !opts.Bytes && g.binary != binaryText
	var err error
	g.query.re, err = regex.CompileAny(patterns, opts)
	return err
}

func (g *grep) searchAll(paths []string) {
	action := directoryAction(g.args)
	naming := g.args.Last("H", "h")
	named := naming == "H" || naming == "" && len(paths) > 1
	if len(paths) == 0 {
		if action == "recurse" {
			g.walk(".", true, named)
			return
		}
		paths = []string{"-"}
	}
	devices, _ := g.args.Value("D")
	for _, path := range paths {
		t := target{path: path, label: path, named: named, binary: g.binary}
		switch {
		case g.stopped():
		case path == "-":
			var given bool
			if t.label, given = g.args.Value("label"); !given {
				t.label = "(standard input)"
			}
			g.add(t)
		case action == "recurse":
			g.walk(path, false, named)
		case action == "skip" || devices == "skip" || len(g.filters) > 0:
			attr, err := g.proc.FS.Stat(path)
			skipped := attr.Mode.IsDir() && action == "skip" || !attr.Mode.IsDir() && !attr.Mode.IsRegular() && devices == "skip"
			if err != nil || !skipped && (attr.Mode.IsDir() || g.included(path)) {
				g.add(t)
			}
		default:
			g.add(t)
		}
	}
}

// walk searches beneath root. Where that is the implied ".", names leave it out.
func (g *grep) walk(root string, implied, named bool) {
	label := func(n *walk.Node) string {
		if implied {
			return strings.TrimPrefix(n.Path, "./")
		}
		return n.Path
	}
	excludedDirs, unnamed := g.args.Values("exclude-dir"), g.args.Last("H", "h") == "h"
	walker := walk.Walker{Follow: walk.Roots}
	if g.args.Has("R") {
		walker.Follow = walk.Always
	}
	walker.Visit = func(n *walk.Node) walk.Step {
		name := n.Name
		if n.Depth == 0 {
			name = n.Path
		}
		switch {
		case g.stopped():
			return walk.Stop
		case n.Attr.Mode.IsDir():
			excludes := func(glob string) bool { return matchesTail(strings.TrimRight(glob, "/"), name) }
			if (n.Depth > 0 || !implied) && slices.ContainsFunc(excludedDirs, excludes) {
				return walk.Skip
			}
		case (n.Attr.Mode.IsRegular() || n.Depth == 0 || walker.Follow == walk.Always) && g.included(name):
			g.add(target{path: n.Path, label: label(n), named: named || n.Depth > 0 && !unnamed, binary: g.binary, attr: &n.Attr})
		}
		return walk.Continue
	}
	walker.Error = func(n *walk.Node, err error) {
		if !errors.Is(err, walk.ErrLoop) {
			g.fail(label(n), err)
		} else if !g.silent {
			g.proc.Errorf("%s: warning: recursive directory loop", label(n))
		}
	}
	walker.Walk(g.proc.Ctx, g.proc.FS, root)
}

// included follows the last filter that matches, or else the opposite of the first.
func (g *grep) included(name string) bool {
	for _, f := range slices.Backward(g.filters) {
		if matchesTail(f.glob, name) {
			return f.include
		}
	}
	return len(g.filters) == 0 || !g.filters[0].include
}

// matchesTail reports whether glob matches path, or what follows one of its slashes.
func matchesTail(glob, path string) bool {
	for more := true; more; _, path, more = strings.Cut(path, "/") {
		if fnmatch.Match(glob, path, 0) {
			return true
		}
	}
	return false
}

func (g *grep) summarize(t target, s *search) {
	if s.nulOffset >= 0 && t.binary == binarySkip {
		s.selected = 0
	}
	g.found = g.found || s.selected > 0
	if g.query.report == reportCount {
		g.out.count(s.selected)
	}
	g.listFile(t, s.selected > 0)
	if s.withheld && t.binary == binarySummarize {
		g.out.Flush()
		g.proc.Errorf("%s: binary file matches", t.label)
	}
}

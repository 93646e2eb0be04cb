package grep

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

const ripgrepSpec getopt.Spec = `e|regexp= f|file= F|fixed-strings i|ignore-case s|case-sensitive S|smart-case
	w|word-regexp x|line-regexp v|invert-match P|pcre2 U|multiline multiline-dotall null-data
	n|line-number N|no-line-number H|with-filename I|no-filename column no-column b|byte-offset vimgrep
	heading no-heading p|pretty color= 0|null o|only-matching r|replace= trim M|max-columns= max-columns-preview
	l|files-with-matches files-without-match c|count count-matches include-zero q|quiet files m|max-count=
	A|after-context= B|before-context= C|context= passthru|passthrough context-separator= no-context-separator
	g|glob= iglob= glob-case-insensitive t|type= T|type-not= type-add= type-list .|hidden no-hidden u|unrestricted
	no-ignore no-ignore-vcs no-ignore-dot no-ignore-parent no-ignore-exclude no-ignore-global no-require-git
	ignore-file= L|follow d|max-depth|maxdepth= max-filesize= a|text binary sort= sortr= sort-files no-messages no-ignore-messages json stats
	j|threads= no-config mmap no-mmap line-buffered block-buffered V|version h|help`

const ripgrepUsage = "Usage: rg [OPTIONS] PATTERN [PATH ...]\n"

type ripgrep struct {
	run
	args     getopt.Args
	chooser  chooser
	searched bool   // some file passed the filters
	meter    *meter // nil without --stats and --json
}

func runRipgrep(p *command.Proc) int {
	args, err := ripgrepSpec.Parse(p.Args[1:])
	switch {
	case err != nil:
		return p.UsageError(statusTrouble, err)
	case args.Has("V"):
		return p.Version("ripgrep 13.0.0")
	case args.Has("h"):
		return p.Help(ripgrepUsage, ripgrepSpec.Summary())
	case len(args.Operands) == 0 && !args.Has("e", "f", "files", "type-list"):
		return p.UsageError(statusTrouble, errors.New("a pattern is required"))
	}
	r := &ripgrep{args: args}
	r.init(p)
	r.finish, r.unreadable = r.summarize, r.complain
	patterns, paths := splitPattern(args)
	if err := r.configure(patterns); err != nil {
		fmt.Fprintln(p.Stderr, err)
		return statusTrouble
	}
	if args.Has("type-list") {
		r.out.Buffer, r.found = r.chooser.types.appendList(nil), true
	} else {
		r.searchAll(paths)
	}
	if r.drain(); r.meter != nil {
		r.printTotal()
	}
	return r.status()
}

func (r *ripgrep) complain(label string, err error) {
	fmt.Fprintln(r.proc.Stderr, describeAsRipgrep(label, err))
}

func describeAsRipgrep(label string, err error) error {
	if errno := mounts.Errno(err); errors.Is(err, errno) {
		return fmt.Errorf("%s: %s (os error %d)", label, command.Describe(err), int(errno))
	}
	return fmt.Errorf("%s: %s", label, command.Describe(err))
}

func (r *ripgrep) configure(patterns []string) error {
	args := r.args
	r.silent, r.query.invert, r.query.multiline = args.Has("no-messages"), args.Has("v"), args.Has("U")
	if args.Has("null-data") {
		r.query.terminator = 0
	}
	switch counting := args.Last("c", "count-matches"); {
	case args.Has("q"):
		r.query.report = reportNothing
	case counting != "" && !r.query.invert && (counting == "count-matches" || args.Has("o")):
		r.query.report = reportMatchCount
	case counting != "":
		r.query.report = reportCount
	case args.Last("l", "files-without-match") == "l":
		r.query.report = reportFilesWith
	case args.Has("files-without-match"):
		r.query.report = reportFilesWithout
	}
	r.chooser.maxDepth, r.chooser.maxSize = math.MaxInt, math.MaxInt64
	r.configureLayout()
	for _, option := range args.Options {
		if err := r.apply(option); err != nil {
			return err
		}
	}
	if (r.query.before > 0 || r.query.after > 0) && !args.Has("no-context-separator") {
		r.out.separator = new("--")
		if separator, given := args.Value("context-separator"); given {
			r.out.separator = &separator
		}
	}
	if args.Has("passthru") && r.query.report == reportLines {
		r.query.passthru, r.query.after, r.out.separator = true, math.MaxInt, nil
	}
	if args.Has("json") && args.Has("c", "count-matches", "l", "files-without-match", "files") {
		return errors.New("rg: --json cannot be used with an option that counts or lists files")
	}
	if args.Has("json", "stats") && !args.Has("files", "type-list") {
		r.startMeter()
	}
	if err := r.chooser.configure(r.proc, args); err != nil {
		return err
	}
	return r.compile(patterns)
}

func (r *ripgrep) configureLayout() {
	args, out := r.args, &r.out
	pretty := args.Has("p") || r.proc.Terminal[1] && !args.Has("vimgrep")
	out.perMatch, out.events = args.Has("vimgrep"), args.Has("json")
	out.emptyMatches = args.Has("r", "o", "count-matches", "vimgrep", "json", "stats")
	out.columns = args.Last("column", "no-column") == "column" || out.perMatch && !args.Has("no-column")
	out.lineNumbers = args.Last("n", "N") == "n" || !args.Has("N") && (pretty || out.columns || out.events)
	out.heading = args.Last("heading", "no-heading") == "heading" || !args.Has("no-heading") && pretty
	out.byteOffsets, out.nulAfterName, out.onlyMatching = args.Has("b"), args.Has("0"), args.Has("o")
	out.trim, out.preview, out.keepsContexts = args.Has("trim"), args.Has("max-columns-preview"), true
	if replacement, given := args.Value("r"); given {
		out.replacement = &replacement
	}
	if when, _ := args.Value("color"); when == "always" || when == "ansi" || when != "never" && pretty {
		const reset = "\x1b[0m"
		out.colors = palette{
			match: color{reset + "\x1b[1m\x1b[31m", reset}, name: color{reset + "\x1b[35m", reset},
			number: color{reset + "\x1b[32m", reset}, offset: color{reset, reset},
		}
	}
}

// apply takes the options that have a value to check.
func (r *ripgrep) apply(o getopt.Option) error {
	numbers := map[string][]*int{
		"A": {&r.query.after}, "B": {&r.query.before}, "C": {&r.query.after, &r.query.before},
		"m": {&r.query.maxCount}, "M": {&r.out.maxColumns}, "d": {&r.chooser.maxDepth},
	}
	for _, setting := range numbers[o.Name] {
		var ok bool
		if *setting, ok = parseCount(o.Value); !ok {
			return fmt.Errorf("rg: -%s needs a number, not '%s'", o.Name, o.Value)
		}
	}
	switch {
	case o.Name == "color" && !slices.Contains([]string{"never", "auto", "always", "ansi"}, o.Value):
		return fmt.Errorf("rg: --color takes never, auto or always, not '%s'", o.Value)
	case (o.Name == "sort" || o.Name == "sortr") && !slices.Contains([]string{"path", "modified", "accessed", "none"}, o.Value):
		return fmt.Errorf("rg: --%s takes path, modified, accessed or none, not '%s'", o.Name, o.Value)
	case o.Name == "max-filesize":
		digits := strings.TrimRight(o.Value, "KMG")
		size, err := strconv.ParseUint(digits, 10, 32)
		unit := slices.Index([]string{"", "K", "M", "G"}, o.Value[len(digits):])
		if err != nil || unit < 0 {
			return fmt.Errorf("rg: --max-filesize needs a number and perhaps K, M or G, not '%s'", o.Value)
		}
		r.chooser.maxSize = int64(size) << (10 * unit)
	}
	return nil
}

func (r *ripgrep) compile(patterns []string) error {
	args := r.args
	for _, name := range args.Values("f") {
		lines, err := readLines(r.proc, name)
		if err != nil {
			return describeAsRipgrep(name, err)
		}
		patterns = append(patterns, lines...)
	}
	opts := regex.Options{Syntax: regex.Rust, Multiline: r.query.multiline, Word: args.Last("w", "x") == "w", Ctx: r.proc.Ctx}
	if args.Has("P") {
		opts.Syntax = regex.Perl
	}
	sources := make([]string, len(patterns))
	anyUpper := false
	for i, pattern := range patterns {
		if args.Has("F") {
			pattern = regex.QuoteMeta(pattern)
		}
		upper, newline := literalsOf(pattern)
		if anyUpper = anyUpper || upper; newline && !r.query.multiline && r.query.terminator == '\n' {
			return errors.New(`the literal '"\n"' is not allowed in a regex; use --multiline (-U) to match across lines`)
		}
		if args.Last("w", "x") == "x" {
			pattern = "^(?:" + pattern + ")$"
		}
		if args.Has("multiline-dotall") {
			pattern = "(?s)" + pattern
		}
		sources[i] = pattern
	}
	casing := args.Last("i", "s", "S")
	opts.IgnoreCase = casing == "i" || casing == "S" && !anyUpper
	var err error
	if r.query.re, err = regex.CompileAny(sources, opts); err != nil {
		return fmt.Errorf("regex parse error:\n    %s\nerror: %w", strings.Join(patterns, "|"), err)
	}
	return nil
}

// literalsOf reports whether a pattern spells out a capital letter, and a newline outside brackets.
func literalsOf(pattern string) (upper, newline bool) {
	escaped, bracketed := false, false
	for _, c := range pattern {
		switch {
		case escaped:
			escaped, newline = false, newline || c == 'n' && !bracketed
		case c == '\\':
			escaped = true
		case c == '[' || c == ']':
			bracketed = c == '['
		default:
			upper, newline = upper || unicode.IsUpper(c), newline || c == '\n'
		}
	}
	return upper, newline
}

func (r *ripgrep) searchAll(paths []string) {
	implied := len(paths) == 0
	if implied {
		paths = []string{"-"}
		if r.proc.NoInput || r.proc.Terminal[0] || r.args.Has("files") || slices.Contains(r.args.Values("f"), "-") {
			paths = []string{"."}
		}
	}
	naming, listing := r.args.Last("H", "I"), r.args.Has("files")
	binary := [2]binaryPolicy{binarySummarize, binarySkip} // of a named file, and of one that was found
	if r.args.Has("a", "json") {
		binary[0] = binaryText
	}
	if r.args.Has("a", "binary") || len(r.args.Values("u")) > 2 {
		binary[1] = binary[0]
	}
	visit := func(t target, depth int) bool {
		t.named = r.out.events || naming == "H" || naming == "" && (len(paths) > 1 || depth > 0 || r.out.perMatch)
		t.binary, r.searched = binary[min(depth, 1)], true
		switch {
		case listing && r.query.report == reportNothing:
			r.found = true
		case listing:
			r.out.name, r.found = t.label, true
			r.out.fileName("\n")
		case t.attr == nil || !r.isOutput(t):
			r.add(t)
		}
		return !r.stopped()
	}
	for _, path := range paths {
		if path == "-" {
			visit(target{path: path, label: "<stdin>"}, 0)
		} else {
			r.walkInOrder(path, implied, visit)
		}
	}
	if implied && !r.searched && !listing {
		r.failed = true
		fmt.Fprintln(r.proc.Stderr, "No files were searched, which means ripgrep probably applied a filter you didn't expect.")
	}
}

// walkInOrder applies --sort and --sortr to a walk, which by itself goes in path order.
func (r *ripgrep) walkInOrder(root string, implied bool, visit func(t target, depth int) bool) {
	option := r.args.Last("sort", "sortr")
	key, _ := r.args.Value(option)
	if option == "" || key == "none" || option == "sort" && key == "path" {
		r.chooser.walk(root, implied, visit, r.fail)
		return
	}
	type found struct {
		target
		depth int
	}
	var files []found
	r.chooser.walk(root, implied, func(t target, depth int) bool {
		files = append(files, found{t, depth})
		return true
	}, r.fail)
	switch key {
	case "modified":
		slices.SortStableFunc(files, func(a, b found) int { return a.attr.Mtime.Compare(b.attr.Mtime) })
	case "accessed":
		slices.SortStableFunc(files, func(a, b found) int { return a.attr.Atime.Compare(b.attr.Atime) })
	}
	if option == "sortr" {
		slices.Reverse(files)
	}
	for _, file := range files {
		if !visit(file.target, file.depth) {
			return
		}
	}
}

func (r *ripgrep) summarize(t target, s *search) {
	if r.meter != nil {
		defer r.measure(t, s)
	}
	skipped := s.nulOffset >= 0 && t.binary == binarySkip
	if skipped && (s.selected == 0 || r.query.report != reportLines) {
		return
	}
	r.found = r.found || s.selected > 0 != (r.query.report == reportFilesWithout)
	if counted := s.selected > 0 || r.args.Has("include-zero"); counted && r.query.report == reportCount {
		r.out.count(s.selected)
	} else if counted && r.query.report == reportMatchCount {
		r.out.count(max(s.matches, s.selected))
	}
	r.listFile(t, s.selected > 0)
	if !skipped && !s.withheld || r.out.events {
		return
	}
	if r.out.name != "" {
		r.out.paint(r.out.colors.name, r.out.name)
		r.out.Buffer = append(r.out.Buffer, ": "...)
	}
	what := "binary file matches"
	if skipped {
		what = "WARNING: stopped searching binary file after match"
	}
	r.out.Buffer = fmt.Appendf(r.out.Buffer, "%s (found \"\\0\" byte around offset %d)\n", what, s.nulOffset)
}

// expand appends a replacement, in which $1, ${1} and $name stand for groups and $$ for $.
func expand(result []byte, template string, re *regex.Regexp, text []byte, spans []int) []byte {
	for {
		plain, rest, found := strings.Cut(template, "$")
		if result = append(result, plain...); !found {
			return result
		}
		template = strings.TrimLeftFunc(rest, func(c rune) bool {
			return c == '_' || c <= unicode.MaxASCII && (unicode.IsLetter(c) || unicode.IsDigit(c))
		})
		name := rest[:len(rest)-len(template)]
		if braced, after, closed := strings.Cut(rest, "}"); closed && strings.HasPrefix(rest, "{") {
			name, template = braced[1:], after
		}
		if name == "" {
			result, template = append(result, '$'), strings.TrimPrefix(rest, "$")
			continue
		}
		group, known := parseCount(name)
		if !known {
			group, known = re.GroupIndex(name)
		}
		if known && group <= re.Groups() && spans[2*group] >= 0 {
			result = append(result, text[spans[2*group]:spans[2*group+1]]...)
		}
	}
}

package analysis

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
)

const (
	// MaxLineBytes is the longest line that is read.
	MaxLineBytes = 256 << 10
	// maxWork bounds the bytes that are parsed and expanded, at all depths together.
	maxWork  = 8 * MaxLineBytes
	maxDepth = 8
)

type walker struct {
	line  Line
	place Place
	scope
	// settable holds the assignments whose value holds for the rest of the line.
	settable map[*syntax.Assign]bool
	// counters holds where in the line each variable is sure to be a number.
	counters counters
	// loops holds the words that each variable of a "for" has stood for so far.
	loops map[string][]string
	// nesting counts the commands that run the current one.
	nesting int
	// source is the text being walked, and depth 1 if that is the line itself.
	source string
	depth  int
	budget int
	// stdin is what is known of the input of the statement being walked, and piped is set after a "|".
	stdin []input
	piped bool
	// listed holds the patterns that cover the names in that input, if it is a list of files.
	listed []string
}

// A scope is what a command inherits from the one that runs it.
type scope struct {
	// dirs holds the directories that the next command may run in, the likeliest last. sure is
	// the one that it must run in, or "".
	dirs []string
	sure string
	// values holds the variables that are known.
	values map[string]string
	// filled holds the patterns that cover what a carrier fills in, if they are known.
	filled []string
	// carried is [Command.Carried], and elsewhere is set on another machine or in a container.
	carried, elsewhere bool
	// repeats is set in a loop, and beneath a carrier that runs its command for each of many names.
	repeats bool
	// sharesTemp is set where the temporary directory may hold more than scratch files.
	sharesTemp bool
}

func (w *walker) unclear(why string) { w.line.Unclear = cmp.Or(w.line.Unclear, why) }

// script walks shell text: the line, or what it hands to a shell.
func (w *walker) script(text string) {
	if isUnknown(text) && !w.carried {
		w.unclear("it runs shell text that is known only at run time")
	}
	if w.budget -= len(text); w.depth == maxDepth || w.budget < 0 {
		w.unclear("shells are nested too deeply to judge")
		return
	}
	outer := w.source
	w.source, w.depth = shown(text), w.depth+1
	defer func() { w.source, w.depth = outer, w.depth-1 }()
	// A shell runs the statements that come before a mistake, so they are judged. They are
	// gathered first, since a here-document's body is read after its statement is handed over.
	var stmts []*syntax.Stmt
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(w.source)) {
		if err != nil {
			w.unclear("it cannot be parsed: " + err.Error())
		} else {
			stmts = append(stmts, stmt)
		}
	}
	if w.depth == 1 {
		w.settable, w.values, w.counters = settable(stmts), map[string]string{}, countersOf(stmts)
	}
	for _, stmt := range stmts {
		w.walk(stmt)
	}
}

func (w *walker) walk(node syntax.Node) { syntax.Walk(node, w.visit) }

func (w *walker) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Stmt:
		before := w.sure
		if w.statement(n); w.sure != before {
			w.sure = "" // what follows runs even if the cd has failed
		}
		return false
	case *syntax.BinaryCmd:
		if isPipe(n) {
			w.pipe(n)
			return false
		}
		if n.Op == syntax.AndStmt {
			w.onSuccess(n)
			return false
		}
	case *syntax.FuncDecl:
		w.function(n)
	case *syntax.ForClause, *syntax.WhileClause:
		if !w.repeats {
			w.repeated(n)
			w.repeats = true
			w.walk(n)
			w.repeats = false
			return false
		}
		w.repeated(n)
	case *syntax.WordIter:
		c := &Command{}
		items := w.words(n.Items)
		for _, item := range items {
			w.assign(c, n.Name.Value+"="+item)
		}
		w.loops[n.Name.Value] = items
		if len(n.Items) == 0 {
			w.assign(c, n.Name.Value+"=")
		}
		w.run(c, nil)
	}
	if w.evaluatesData(node) {
		w.unclear("it evaluates a variable's text, which can hold a command")
	}
	return true
}

func isPipe(b *syntax.BinaryCmd) bool { return b.Op == syntax.Pipe || b.Op == syntax.PipeAll }

// onSuccess walks "x && y", in which y can count on what x has done.
func (w *walker) onSuccess(b *syntax.BinaryCmd) {
	for _, s := range []*syntax.Stmt{b.X, b.Y} {
		if s.Negated {
			w.walk(s)
		} else {
			w.statement(s)
		}
	}
}

// pipe tells the right side what the left is known to print.
func (w *walker) pipe(b *syntax.BinaryCmd) {
	stdin, piped, listed := w.stdin, w.piped, w.listed
	defer func() { w.stdin, w.piped, w.listed = stdin, piped, listed }()
	w.walk(b.X)
	w.stdin, w.piped, w.listed = nil, true, nil
	if call, ok := b.X.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		switch call.Args[0].Lit() {
		case "echo", "printf":
			words := slices.DeleteFunc(w.words(call.Args[1:]), isOption)
			w.stdin = []input{{text: strings.ReplaceAll(strings.Join(words, " "), `\n`, "\n")}}
		case "find":
			if _, simple := b.Y.Cmd.(*syntax.CallExpr); simple && !slices.ContainsFunc(b.Y.Redirs, readsFile) {
				w.listed = catalog.Describe(w.words(call.Args)).Lists
			}
		case "cat":
			w.stdin = w.inputs(b.X.Redirs)
		}
	}
	w.walk(b.Y)
}

func readsFile(r *syntax.Redirect) bool { return strings.HasPrefix(r.Op.String(), "<") }

func (w *walker) inputs(redirects []*syntax.Redirect) (inputs []input) {
	for _, r := range redirects {
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			inputs = append(inputs, w.heredoc(r))
		case syntax.WordHdoc:
			inputs = append(inputs, input{text: strings.Join(w.fields(r.Word), " ")})
		}
	}
	return inputs
}

func (w *walker) words(words []*syntax.Word) (fields []string) {
	for _, word := range words {
		fields = append(fields, w.fields(word)...)
	}
	return fields
}

func (w *walker) statement(s *syntax.Stmt) {
	if inputs := w.inputs(s.Redirs); len(inputs) > 0 {
		outer := w.stdin
		w.stdin = inputs
		defer func() { w.stdin = outer }()
	}
	c, empties := &Command{}, len(s.Redirs) > 0 && printsNothing(s.Cmd)
	for _, r := range s.Redirs {
		w.walk(r)
		w.redirect(c, r, empties)
	}
	switch cmd := s.Cmd.(type) {
	case *syntax.CallExpr:
		w.walk(cmd)
		for _, assignment := range w.assignments(cmd.Assigns) {
			w.assign(c, assignment)
		}
		w.run(c, w.words(cmd.Args))
		w.remember(cmd.Assigns)
	case *syntax.DeclClause:
		w.walk(cmd)
		w.run(c, append([]string{cmd.Variant.Value}, w.assignments(cmd.Args)...))
		w.remember(cmd.Args)
	default:
		if len(s.Redirs) > 0 {
			w.run(c, nil)
		}
		if cmd != nil {
			w.walk(cmd)
		}
	}
}

// assign takes a value for a file that is read, since a later command may name the variable.
func (w *walker) assign(c *Command, assignment string) {
	if !isHarmless(assignment) {
		c.Env = append(c.Env, shown(assignment))
	}
	if _, value, _ := strings.Cut(assignment, "="); value != "" {
		w.addFile(c, catalog.File{Path: value, Use: catalog.Read | catalog.Guessed})
	}
}

func (w *walker) assignments(assigns []*syntax.Assign) (words []string) {
	for _, a := range assigns {
		value := ""
		if a.Value != nil {
			value = strings.Join(w.fields(a.Value), " ")
		}
		switch {
		case a.Name == nil:
			words = append(words, value)
		case a.Naked:
			words = append(words, a.Name.Value)
		default:
			words = append(words, a.Name.Value+"="+shown(value))
		}
	}
	return words
}

// printsNothing is true of what is redirected only in order to empty a file.
func printsNothing(cmd syntax.Command) bool {
	call, ok := cmd.(*syntax.CallExpr)
	if !ok {
		return cmd == nil
	}
	var words []string
	for _, word := range call.Args {
		words = append(words, word.Lit())
	}
	return slices.Contains([]string{":", "true", "cat /dev/null", "echo -n"}, strings.Join(words, " "))
}

func (w *walker) redirect(c *Command, r *syntax.Redirect, empties bool) {
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc || r.Op == syntax.DplIn {
		return
	}
	for _, word := range w.fields(r.Word) {
		isDescriptor := r.Op == syntax.DplOut && strings.Trim(word, "0123456789-") == ""
		if isDescriptor || oneOf(word, "/dev/null /dev/stdout /dev/stderr /dev/fd/1 /dev/fd/2 /dev/tty") {
			continue
		}
		if r.Op == syntax.RdrIn {
			w.addFile(c, catalog.File{Path: word, Use: catalog.Read})
			continue
		}
		w.addFile(c, catalog.File{Path: word, Use: catalog.Write})
		if empties && r.Op != syntax.AppOut && r.Op != syntax.AppAll && !w.isScratch(word) {
			c.warn("> FILE", "it throws away a file's content")
		}
		if names, others := w.paths(word); !w.elsewhere {
			c.Outputs = append(c.Outputs, names...)
			c.WritesUnknown = c.WritesUnknown || others || strings.ContainsAny(word, "*?[")
			c.Risk = max(c.Risk, Medium)
		}
	}
}

// repeated gives up on the working directory if code that may run many times changes it.
func (w *walker) repeated(node syntax.Node) {
	if contains(node, func(n syntax.Node) bool { return calls(n, "cd") || calls(n, "pushd") }) {
		w.changeDir([]string{unknown})
	}
}

// function looks for a fork bomb: a function that starts itself in a pipe or in the background.
func (w *walker) function(f *syntax.FuncDecl) {
	w.repeated(f)
	w.sure = "" // it runs wherever it is called
	if f.Name == nil {
		return
	}
	recurses := func(n syntax.Node) bool { return calls(n, f.Name.Value) }
	if contains(f.Body, func(n syntax.Node) bool {
		b, isBinary := n.(*syntax.BinaryCmd)
		s, isStmt := n.(*syntax.Stmt)
		return isBinary && isPipe(b) && (recurses(b.X.Cmd) || recurses(b.Y.Cmd)) || isStmt && s.Background && recurses(s.Cmd)
	}) {
		c := &Command{Argv: []string{f.Name.Value}, known: 1}
		c.forbid(":(){ :|:& };:", "it is a fork bomb")
		w.line.Commands = append(w.line.Commands, c)
	}
}

func calls(node syntax.Node, name string) bool {
	call, ok := node.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && call.Args[0].Lit() == name
}

func contains(root syntax.Node, wanted func(syntax.Node) bool) (found bool) {
	syntax.Walk(root, func(n syntax.Node) bool {
		found = found || n != nil && wanted(n)
		return !found
	})
	return found
}

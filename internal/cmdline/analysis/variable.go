package analysis

import (
	"regexp"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// settable returns the assignments whose value holds from there to the end of the line: each is
// sure to run, and nothing else in the line can set its variable. It returns nil if the line can
// set variables, or change what words mean, in ways that cannot be followed.
func settable(stmts []*syntax.Stmt) map[*syntax.Assign]bool {
	times, opaque := map[string]int{}, false
	for _, stmt := range stmts {
		syntax.Walk(stmt, func(node syntax.Node) bool {
			opaque = opaque || countSettings(node, times)
			return !opaque
		})
	}
	if opaque || times["IFS"] > 0 || times["TMPDIR"] > 0 {
		return nil
	}
	once := map[*syntax.Assign]bool{}
	for _, stmt := range stmts {
		for _, a := range leadingAssignments(stmt) {
			once[a] = a.Name != nil && times[a.Name.Value] == 1 && !a.Append && a.Index == nil && a.Value != nil
		}
	}
	return once
}

// countSettings counts the variables that a node may set, and reports whether it may set any at all.
func countSettings(node syntax.Node, times map[string]int) (opaque bool) {
	switch n := node.(type) {
	case *syntax.Assign:
		if n.Name == nil {
			return true
		}
		times[n.Name.Value]++
	case *syntax.WordIter:
		times[n.Name.Value]++
	case *syntax.CoprocClause:
		return true
	case *syntax.FuncDecl:
		return n.Name == nil || n.Name.Value == "mktemp"
	case *syntax.CallExpr:
		if len(n.Args) == 0 {
			return false
		}
		name := n.Args[0].Lit()
		setsByOption := name == "printf" && len(n.Args) > 1 && strings.HasPrefix(n.Args[1].Lit(), "-v")
		return name == "" || setsByOption || oneOf(name, "source . eval read unset mapfile readarray getopts wait command builtin alias")
	}
	return false
}

// leadingAssignments returns those of "a=1 b=2", and of each such statement that a chain of && starts with.
func leadingAssignments(stmt *syntax.Stmt) []*syntax.Assign {
	if stmt.Background {
		return nil
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		if len(cmd.Args) == 0 {
			return cmd.Assigns
		}
	case *syntax.DeclClause:
		if oneOf(cmd.Variant.Value, "export readonly") {
			return cmd.Args
		}
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.AndStmt {
			return leadingAssignments(cmd.X)
		}
	}
	return nil
}

// remember keeps the values that a statement is known to set.
func (w *walker) remember(assignments []*syntax.Assign) {
	for _, a := range assignments {
		if !w.settable[a] || isSetByShell(a.Name.Value) {
			continue
		}
		fields := w.fields(a.Value)
		if len(fields) == 1 && (!isUnknown(fields[0]) || !strings.HasPrefix(fields[0], unknown) && !strings.ContainsAny(fields[0], " \t\n")) {
			w.values[a.Name.Value] = fields[0]
		}
	}
}

func isSetByShell(name string) bool {
	return oneOf(name, "_ RANDOM SECONDS LINENO PWD OLDPWD REPLY HOME") || strings.HasPrefix(name, "BASH")
}

var markedVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(unknown + `+\$(?:(\w+)|\{(\w+)\})`) })

// turns returns what a word is in each turn of the loop whose variable it holds.
func (w *walker) turns(word string) (words []string) {
	if len(w.loops) == 0 {
		return nil
	}
	found := markedVariable().FindStringSubmatch(word)
	if found == nil {
		return nil
	}
	for _, item := range w.loops[found[1]+found[2]] {
		if w.budget -= len(word) + len(item); w.budget < 0 {
			w.unclear("a word expands to too much to judge")
			break
		}
		words = append(words, strings.ReplaceAll(word, found[0], item))
	}
	return words
}

// makesTemporary is true of $(mktemp …), which names a new file whatever its options.
func (w *walker) makesTemporary(part syntax.WordPart) bool {
	substitution, ok := part.(*syntax.CmdSubst)
	if !ok || w.settable == nil || len(substitution.Stmts) != 1 || !calls(substitution.Stmts[0].Cmd, "mktemp") {
		return false
	}
	// With a space in it, the name would be several.
	hasSpace := func(node syntax.Node) bool {
		_, isWord := node.(*syntax.Word)
		return isWord && strings.ContainsAny(w.typed(node), " \t\n")
	}
	return !contains(substitution, hasSpace)
}

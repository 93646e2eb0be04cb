package worker

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// A planner lists the simple commands of a line, and follows cd as far as that is plain.
// The plan only lets a line be refused early: each command is judged again as it runs.
type planner struct {
	text     string
	limits   interp.Limits
	depth    int // how many times eval or sh -c lies between the line and text
	state    *wire.State
	defined  map[string]bool // the functions that the line defines
	dir      string          // empty where it is not known
	commands []wire.Command
}

// plan also returns a syntax error, with the commands that run before it is met.
func (s *session) plan(text string) (*wire.Plan, error) {
	p := planner{limits: s.Limits, state: &s.State, dir: s.State.Dir}
	commands, err := p.script(text)
	return &wire.Plan{Commands: commands}, err
}

// script returns the commands of a text, and leaves p as it was.
func (p planner) script(text string) ([]wire.Command, error) {
	p.text, p.commands, p.defined = text, nil, maps.Clone(p.defined)
	file, err := interp.Parse(text, p.limits)
	if file != nil {
		p.children(file)
	}
	return p.commands, err
}

// nested plans the text that a literal eval or sh -c will run.
func (p *planner) nested(cmd *wire.Command) {
	const maxDepth = 4
	var text string
	switch name, args := BareName(cmd.Args[0]), cmd.Args[1:]; {
	case cmd.Partial || cmd.Function || p.depth == maxDepth:
		return
	case name == "eval":
		text = strings.Join(args, " ")
	case (name == "sh" || name == "bash") && len(args) > 1 && strings.HasPrefix(args[0], "-") && strings.HasSuffix(args[0], "c"):
		text = args[1]
	default:
		return
	}
	inner := *p
	inner.depth++
	commands, _ := inner.script(text) // a syntax error is reported when it is reached
	for _, nested := range commands {
		nested.Place, nested.Nested = cmd.Place, true
		p.commands = append(p.commands, nested)
	}
}

// children plans the statements that lie beneath a node.
func (p *planner) children(parent syntax.Node) {
	syntax.Walk(parent, func(node syntax.Node) bool {
		if node == parent {
			return true
		}
		switch node := node.(type) {
		case *syntax.Stmt:
			p.statement(node)
		case *syntax.CmdSubst, *syntax.ProcSubst:
			p.subshell(func() { p.children(node) })
		default:
			return true
		}
		return false
	})
}

func (p *planner) subshell(plan func()) {
	dir := p.dir
	plan()
	p.dir = dir
}

func (p *planner) statement(stmt *syntax.Stmt) {
	before := p.dir
	for _, redirect := range stmt.Redirs {
		p.children(redirect)
	}
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		p.call(cmd, stmt.Redirs)
	case *syntax.DeclClause:
		p.declaration(cmd)
	case *syntax.BinaryCmd:
		p.binary(cmd)
	case *syntax.Block, *syntax.TimeClause:
		p.children(cmd)
	case *syntax.Subshell:
		p.subshell(func() { p.children(cmd) })
	case *syntax.FuncDecl:
		p.function(cmd)
	default:
		p.branches(cmd)
	}
	if stmt.Background {
		p.dir = before
	}
}

func (p *planner) binary(cmd *syntax.BinaryCmd) {
	switch cmd.Op {
	case syntax.AndStmt:
		p.children(cmd)
	case syntax.OrStmt:
		before := p.dir
		p.statement(cmd.X)
		if p.dir == before {
			p.branches(&syntax.Block{Stmts: []*syntax.Stmt{cmd.Y}})
			return
		}
		p.subshell(func() {
			p.dir = ""
			p.statement(cmd.Y)
		})
	default:
		p.subshell(func() { p.statement(cmd.X) })
		p.subshell(func() { p.statement(cmd.Y) })
	}
}

// branches plans commands that may run any number of times. If one of them changes the
// directory, it is not known for any.
func (p *planner) branches(node syntax.Node) {
	before, first := p.dir, len(p.commands)
	p.children(node)
	if p.dir != before || slices.ContainsFunc(p.commands[first:], func(cmd wire.Command) bool { return cmd.Dir != before }) {
		p.forgetDir(first)
	}
}

func (p *planner) forgetDir(first int) {
	p.dir = ""
	for i := first; i < len(p.commands); i++ {
		p.commands[i].Dir = ""
	}
}

func (p *planner) function(decl *syntax.FuncDecl) {
	if p.defined == nil {
		p.defined = map[string]bool{}
	}
	if decl.Name != nil {
		p.defined[decl.Name.Value] = true
	}
	p.subshell(func() {
		first := len(p.commands)
		p.children(decl)
		p.forgetDir(first)
	})
}

func (p *planner) declaration(decl *syntax.DeclClause) {
	cmd := wire.Command{Args: []string{decl.Variant.Value}, Dir: p.dir, Partial: true}
	for _, arg := range decl.Args {
		cmd.Args = append(cmd.Args, p.typed(arg))
	}
	p.commands = append(p.commands, cmd)
	p.children(decl)
}

func (p *planner) call(call *syntax.CallExpr, redirects []*syntax.Redirect) {
	if len(call.Args) == 0 {
		p.children(call)
		return
	}
	cmd := wire.Command{Dir: p.dir, Place: int(call.Pos().Offset())}
	for _, word := range call.Args {
		text, literal := interp.LiteralWord(word)
		if !literal {
			text, cmd.Partial = p.typed(word), true
		}
		cmd.Args = append(cmd.Args, text)
	}
	name := cmd.Args[0]
	_, inherited := p.state.Funcs[name]
	_, alias := p.state.Aliases[name]
	cmd.Function, cmd.Partial = inherited || p.defined[name], cmd.Partial || alias
	if !cmd.Partial {
		Describe(&cmd, literalFiles(redirects)...)
	}
	p.commands = append(p.commands, cmd)
	p.children(call)
	p.nested(&cmd)

	_, named := interp.LiteralWord(call.Args[0])
	switch {
	case cmd.Function || alias || !named:
		p.dir = ""
	case name == "cd" && len(cmd.Args) == 2 && !cmd.Partial:
		p.changeDir(cmd.Args[1])
	case slices.Contains([]string{"cd", "pushd", "popd", "eval", "source", ".", "command", "builtin"}, name):
		p.dir = ""
	}
}

func (p *planner) changeDir(to string) {
	switch {
	case path.IsAbs(to):
		p.dir = path.Clean(to)
	case p.dir == "" || strings.HasPrefix(to, "-"):
		p.dir = ""
	default:
		p.dir = path.Join(p.dir, to)
	}
}

func (p *planner) typed(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(p.text))
	return p.text[min(int(node.Pos().Offset()), end):end]
}

func literalFiles(redirects []*syntax.Redirect) []interp.Redirect {
	var named []interp.Redirect
	for _, r := range redirects {
		switch r.Op {
		case syntax.RdrIn, syntax.RdrOut, syntax.AppOut, syntax.RdrInOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll:
			name, literal := interp.LiteralWord(r.Word)
			if literal && !strings.HasPrefix(name, "/dev/") {
				named = append(named, interp.Redirect{Path: name, Write: r.Op != syntax.RdrIn})
			}
		}
	}
	return named
}

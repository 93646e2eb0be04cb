package tree

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func offset(pos syntax.Pos) int { return int(pos.Offset()) }

func (s *source) list(stmts []*syntax.Stmt) List {
	s.enter()
	defer s.leave()
	list := make(List, len(stmts))
	for i, stmt := range stmts {
		if stmt.Disown || stmt.Coprocess {
			s.fail(offset(stmt.Semicolon), "unexpected operator after a command")
		}
		list[i] = s.chain(stmt)
	}
	return list
}

// chain flattens the parser's nested operators, in source order.
func (s *source) chain(root *syntax.Stmt) *Chain {
	type step struct {
		stmt *syntax.Stmt
		op   syntax.BinCmdOperator
	}
	chain := &Chain{Background: root.Background}
	var pipeline *Pipeline
	for todo := []step{{root, syntax.AndStmt}}; len(todo) > 0; {
		next := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		switch next.op {
		case syntax.AndStmt, syntax.OrStmt:
			pipeline = &Pipeline{AfterOr: next.op == syntax.OrStmt}
			chain.Pipelines = append(chain.Pipelines, pipeline)
		case syntax.PipeAll:
			last := pipeline.Commands[len(pipeline.Commands)-1]
			last.Redirects = append(last.Redirects, &Redirect{Op: syntax.DplOut, Fd: 2, Target: constant("1")})
		}
		stmt := liftFunctionTail(next.stmt)
		if binary, ok := stmt.Cmd.(*syntax.BinaryCmd); ok {
			if isAndOr(binary) {
				// The operands start their own pipelines.
				chain.Pipelines = dropEmpty(chain.Pipelines)
				todo = append(todo, step{binary.Y, binary.Op}, step{binary.X, next.op})
				continue
			}
			todo = append(todo, step{binary.Y, binary.Op}, step{stmt: binary.X})
		} else if timed, ok := stmt.Cmd.(*syntax.TimeClause); ok {
			pipeline.Timed, pipeline.TimePOSIX = true, timed.PosixFormat
			if timed.Stmt != nil {
				todo = append(todo, step{stmt: timed.Stmt})
			}
		} else if subshell := s.negatedSubshell(stmt); subshell != nil {
			pipeline.Commands, pipeline.Negated = append(pipeline.Commands, subshell), !pipeline.Negated
		} else {
			pipeline.Commands = append(pipeline.Commands, s.command(stmt))
		}
		pipeline.Negated = pipeline.Negated != stmt.Negated
	}
	return chain
}

// negatedGroup returns "(...)" for a word "!(...)" that is not a glob, or "".
func (s *source) negatedGroup(word *syntax.Word) string {
	if glob, ok := word.Parts[0].(*syntax.ExtGlob); ok && s.plainGlobs && len(word.Parts) == 1 && glob.Op == syntax.GlobExcept {
		return s.text[offset(word.Pos())+1 : offset(word.End())]
	}
	return ""
}

// negatedSubshell returns the subshell of "!(...)", which the parser takes for a glob.
func (s *source) negatedSubshell(stmt *syntax.Stmt) *Command {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) != 1 || len(call.Assigns) > 0 || s.negatedGroup(call.Args[0]) == "" {
		return nil
	}
	subshell := s.command(&syntax.Stmt{Position: stmt.Position, Redirs: stmt.Redirs})
	subshell.Node = s.firstNode(s.negatedGroup(call.Args[0]), offset(call.Pos())+1)
	return subshell
}

// firstNode reads the command that text starts with.
func (s *source) firstNode(text string, offset int) Node {
	return s.nested(text, offset).whole()[0].Pipelines[0].Commands[0].Node
}

func isAndOr(binary *syntax.BinaryCmd) bool {
	return binary.Op == syntax.AndStmt || binary.Op == syntax.OrStmt
}

func dropEmpty(pipelines []*Pipeline) []*Pipeline {
	if last := pipelines[len(pipelines)-1]; len(last.Commands) == 0 {
		return pipelines[:len(pipelines)-1]
	}
	return pipelines
}

// liftFunctionTail mends "f() { a; } && b", all of which the parser takes for the body.
func liftFunctionTail(stmt *syntax.Stmt) *syntax.Stmt {
	decl, ok := stmt.Cmd.(*syntax.FuncDecl)
	if !ok {
		return stmt
	}
	tail, ok := decl.Body.Cmd.(*syntax.BinaryCmd)
	if !ok {
		return stmt
	}
	head := *stmt
	head.Cmd = &syntax.FuncDecl{Position: decl.Position, Name: decl.Name, Body: tail.X}
	return &syntax.Stmt{Position: stmt.Position, Cmd: &syntax.BinaryCmd{Op: tail.Op, X: &head, Y: tail.Y}}
}

func (s *source) command(stmt *syntax.Stmt) *Command {
	start := offset(stmt.Pos())
	switch stmt.Cmd.(type) {
	case *syntax.CallExpr, *syntax.DeclClause:
		start = offset(stmt.Cmd.Pos())
	case *syntax.Subshell, *syntax.TestClause, *syntax.CaseClause:
		s.checkDocument(stmt.Cmd)
	}
	command := &Command{Origin: s.origin, Offset: s.base + start, Line: s.lineAt(start)}
	command.Node = s.node(stmt.Cmd, start)
	for _, redirect := range stmt.Redirs {
		command.Redirects = append(command.Redirects, s.redirect(redirect))
	}
	return command
}

func (s *source) node(cmd syntax.Command, start int) Node {
	switch cmd := cmd.(type) {
	case nil:
		return &Simple{}
	case *syntax.CallExpr:
		return s.call(cmd)
	case *syntax.DeclClause:
		return s.declaration(cmd)
	case *syntax.Block:
		return &Group{Body: s.list(cmd.Stmts)}
	case *syntax.Subshell:
		return &Group{Body: s.list(cmd.Stmts), Subshell: true}
	case *syntax.IfClause:
		return s.ifClause(cmd)
	case *syntax.WhileClause:
		return &While{Cond: s.list(cmd.Cond), Body: s.list(cmd.Do), Until: cmd.Until}
	case *syntax.ForClause:
		return s.forClause(cmd)
	case *syntax.CaseClause:
		return s.caseClause(cmd)
	case *syntax.ArithmCmd:
		return &Arith{Expr: s.scan(offset(cmd.Left)+2, offset(cmd.Right)).word(inArithmetic)}
	case *syntax.TestClause:
		return s.test(cmd.X)
	case *syntax.FuncDecl:
		return s.function(cmd)
	case *syntax.CoprocClause:
		coproc := &Coproc{Name: "COPROC", Body: s.enclosed(cmd.Stmt)}
		if cmd.Name != nil {
			coproc.Name = s.word(cmd.Name, inWord).Raw
		}
		return coproc
	}
	s.fail(start, "this command is not supported")
	return nil
}

// enclosed returns a statement as one command.
func (s *source) enclosed(stmt *syntax.Stmt) *Command {
	list := s.list([]*syntax.Stmt{stmt})
	if first := list[0].Pipelines[0]; len(list[0].Pipelines) == 1 && len(first.Commands) == 1 {
		return first.Commands[0]
	}
	return &Command{Node: &Group{Body: list}}
}

// word reads the word that the parser found, and checks that both agree on its end.
func (s *source) word(word *syntax.Word, context context) *Word {
	sc := s.scan(offset(word.Pos()), len(s.text))
	result := sc.word(context)
	sc.expectEnd(word)
	return result
}

func (sc *scanner) expectEnd(node syntax.Node) {
	sc.scan(sc.pos, len(sc.text)).endComment()
	end := min(offset(node.End()), len(sc.text))
	if sc.pos < end && strings.Trim(sc.text[sc.pos:end], "\\\n") != "" {
		sc.fail(sc.pos, "unexpected %#q", sc.text[sc.pos:sc.pos+1])
	}
}

// endComment blanks the last backslash of a comment that follows a word, because the
// parser would go on with the command on the next line.
func (sc *scanner) endComment() {
	for sc.take(" ") || sc.take("\t") || sc.take("\\\n") {
		if sc.at(sc.pos) != '#' {
			continue
		}
		comment, _, more := strings.Cut(sc.text[sc.pos:], "\n")
		if end := sc.pos + len(comment); more && strings.HasSuffix(comment, `\`) {
			sc.replace(end-1, end, " ")
		}
		return
	}
}

// checkDocument refuses a command within which the body of an earlier here-document
// starts: the parser would look for it only after the command, and take it for code.
func (s *source) checkDocument(command syntax.Node) {
	start, end := offset(command.Pos()), min(offset(command.End()), len(s.text))
	if s.documentOp == 0 || s.documentOp > start {
		return
	}
	if line, _, ended := strings.Cut(s.text[s.documentOp:start], "\n"); ended && !endsInBackslash(line) {
		s.documentOp = 0
		return
	}
	_, isTest := command.(*syntax.TestClause)
	rest := strings.TrimLeft(s.text[end:], " \t")
	if strings.Contains(s.text[start:end], "\n") || isTest && (strings.HasPrefix(rest, "\n") || strings.HasPrefix(rest, "#")) {
		s.fail(start, "a here-document cannot start within ( ), [[ ]] or case; put its text before them")
	}
}

func (s *source) words(words []*syntax.Word) []*Word {
	result := make([]*Word, len(words))
	for i, word := range words {
		result[i] = s.word(word, inWord)
	}
	return result
}

func (s *source) call(call *syntax.CallExpr) *Simple {
	simple := &Simple{Words: make([]*Word, 0, len(call.Args))}
	for _, assign := range call.Assigns {
		sc := s.scan(offset(assign.Pos()), len(s.text))
		read := sc.assignment()
		if read == nil {
			s.fail(sc.pos, "malformed assignment")
		}
		sc.expectEnd(assign)
		simple.Assigns = append(simple.Assigns, read)
	}
	for _, arg := range call.Args {
		s.argument(simple, arg)
	}
	return simple
}

func (s *source) declaration(decl *syntax.DeclClause) *Simple {
	simple := &Simple{}
	s.argument(simple, decl.Variant)
	for _, arg := range decl.Args {
		s.argument(simple, arg)
	}
	return simple
}

func (s *source) argument(simple *Simple, node syntax.Node) {
	start := offset(node.Pos())
	sc := s.scan(start, len(s.text))
	var word *Word
	switch {
	case len(simple.Words) == 0:
		word = sc.word(inWord)
	case Declares(simple.Words[0].Raw):
		word = sc.declared()
	case simple.Words[0].Raw == "let", simple.Words[0].Raw == "eval":
		word = sc.word(inEvalWord)
	default:
		word = sc.word(inWord)
	}
	sc.expectEnd(node)
	if s.noteWords {
		s.sites = append(s.sites, aliasSite{offset: start, text: word.Raw, first: len(simple.Words) == 0})
	}
	simple.Words = append(simple.Words, word)
}

func (s *source) ifClause(clause *syntax.IfClause) *If {
	s.enter()
	defer s.leave()
	result := &If{Cond: s.list(clause.Cond), Then: s.list(clause.Then)}
	switch next := clause.Else; {
	case next == nil:
	case len(next.Cond) == 0:
		result.Else = s.list(next.Then)
	default:
		elif := &Command{Line: s.lineAt(offset(next.Pos())), Node: s.ifClause(next)}
		result.Else = List{{Pipelines: []*Pipeline{{Commands: []*Command{elif}}}}}
	}
	return result
}

func (s *source) forClause(clause *syntax.ForClause) Node {
	if loop, ok := clause.Loop.(*syntax.CStyleLoop); ok {
		sc := s.scan(offset(loop.Lparen)+2, offset(loop.Rparen))
		var exprs [3]*Word
		for i := range exprs {
			end := sc.find(sc.pos, ';')
			if (end == len(sc.text)) != (i == len(exprs)-1) {
				s.fail(sc.pos, "for (( )) needs three expressions")
			}
			exprs[i], sc.pos = s.scan(sc.pos, end).word(inArithmetic), end+1
		}
		return &ArithFor{Init: exprs[0], Cond: exprs[1], Step: exprs[2], Body: s.list(clause.Do)}
	}
	loop := clause.Loop.(*syntax.WordIter)
	result := &For{Name: s.literal(loop.Name), Words: s.words(loop.Items), Select: clause.Select}
	if !loop.InPos.IsValid() {
		result.Words = []*Word{{Raw: `"$@"`, Parts: []Part{&Quoted{Parts: []Part{&Param{Name: "@"}}}}}}
	}
	result.Body = s.list(clause.Do)
	return result
}

func (s *source) literal(lit *syntax.Lit) string {
	return s.text[offset(lit.Pos()):min(offset(lit.End()), len(s.text))]
}

func (s *source) caseClause(clause *syntax.CaseClause) *Case {
	result := &Case{Word: s.word(clause.Word, inWord)}
	for _, item := range clause.Items {
		if item.Op == syntax.ResumeKorn {
			s.fail(offset(item.OpPos), "unexpected `;|`")
		}
		result.Arms = append(result.Arms, &Arm{Patterns: s.words(item.Patterns), Body: s.list(item.Stmts), End: item.Op})
	}
	return result
}

func (s *source) function(decl *syntax.FuncDecl) *Func {
	if decl.Name == nil {
		s.fail(offset(decl.Pos()), "a function needs a name")
	}
	body := s.enclosed(decl.Body)
	switch body.Node.(type) {
	case *Simple, *Func, *Coproc:
		s.fail(offset(decl.Body.Pos()), "a function's body must be a compound command, such as { ...; }")
	}
	return &Func{Name: s.literal(decl.Name), Body: body}
}

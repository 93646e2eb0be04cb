package tree

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// String returns the definition as declare -f prints it. It reads back as the same function.
func (f *Func) String() string {
	var p printer
	p.function(f)
	p.flushDocuments()
	return strings.TrimSuffix(p.String(), "\n")
}

// String returns the command as text, without the bodies of here-documents that follow it.
func (c *Command) String() string {
	var p printer
	p.command(c)
	return p.String()
}

// String returns the chain as jobs lists it.
func (c *Chain) String() string {
	var p printer
	p.chain(c)
	return p.String()
}

type printer struct {
	strings.Builder
	depth int
	// documents wait for the end of the line.
	documents []*Redirect
}

func (p *printer) write(texts ...string) {
	for _, text := range texts {
		p.WriteString(text)
	}
}

func (p *printer) flushDocuments() {
	if len(p.documents) > 0 {
		p.write("\n")
	}
	for _, document := range p.documents {
		p.write(document.Body.Raw, document.Delimiter, "\n")
	}
	p.documents = nil
}

func (p *printer) newline() {
	p.flushDocuments()
	p.write("\n", strings.Repeat("    ", p.depth))
}

func (p *printer) list(list List) {
	for i, chain := range list {
		p.chain(chain)
		switch last := i == len(list)-1; {
		case chain.Background && last:
			p.write(" &")
		case chain.Background:
			p.write(" & ")
		case !last:
			p.semicolon(list[:i+1])
			p.newline()
		}
	}
}

// semicolon ends a list, unless "&" or a here-document already does.
func (p *printer) semicolon(list List) {
	if len(p.documents) == 0 && !list[len(list)-1].Background {
		p.write(";")
	}
}

// indented prints a list on lines of its own, and then a closing word.
func (p *printer) indented(list List, closer string) {
	if len(list) == 0 {
		p.write("\n")
	}
	if p.depth++; len(list) > 0 {
		p.newline()
	}
	p.list(list)
	if closer != "}" && closer[0] != ';' {
		p.semicolon(list)
	}
	p.depth--
	p.newline()
	p.write(closer)
}

func (p *printer) condition(keyword string, list List, opener string) {
	p.write(keyword, " ")
	p.list(list)
	if p.semicolon(list); len(p.documents) > 0 {
		p.newline()
	}
	p.write(" ", opener)
}

func (p *printer) chain(chain *Chain) {
	for i, pipeline := range chain.Pipelines {
		if pipeline.AfterOr {
			p.write(" || ")
		} else if i > 0 {
			p.write(" && ")
		}
		p.pipeline(pipeline)
	}
}

func (p *printer) pipeline(pipeline *Pipeline) {
	if pipeline.Negated {
		p.write("! ")
	}
	if pipeline.TimePOSIX {
		p.write("time -p ")
	} else if pipeline.Timed {
		p.write("time ")
	}
	for i, command := range pipeline.Commands {
		if i > 0 {
			p.write(" | ")
		}
		p.command(command)
	}
}

func (p *printer) command(command *Command) {
	before := p.Len()
	p.node(command.Node)
	for _, redirect := range command.Redirects {
		if p.Len() > before {
			p.write(" ")
		}
		p.redirect(redirect)
	}
}

func (p *printer) node(node Node) {
	switch node := node.(type) {
	case *Simple:
		var words []string
		for _, assign := range node.Assigns {
			words = append(words, assign.Raw)
		}
		p.write(strings.Join(append(words, Raw(node.Words)...), " "))
	case *Group:
		p.group(node)
	case *If:
		p.condition("if", node.Cond, "then")
		if node.Else == nil {
			p.indented(node.Then, "fi")
		} else {
			p.indented(node.Then, "else")
			p.indented(node.Else, "fi")
		}
	case *While:
		if node.Until {
			p.condition("until", node.Cond, "do")
		} else {
			p.condition("while", node.Cond, "do")
		}
		p.indented(node.Body, "done")
	case *For:
		p.loop(node.Head()+";", node.Body)
	case *ArithFor:
		p.loop("for (("+trimLeft(node.Init)+"; "+trimLeft(node.Cond)+"; "+trimLeft(node.Step)+"))", node.Body)
	case *Case:
		p.caseClause(node)
	case *Arith:
		p.write("((", node.Expr.Raw, "))")
	case *Test:
		p.write("[[ ", node.String(), " ]]")
	case *Func:
		p.write("function ")
		p.function(node)
	case *Coproc:
		p.write("coproc ")
		if _, simple := node.Body.Node.(*Simple); !simple {
			p.write(node.Name, " ")
		}
		p.command(node.Body)
	}
}

func trimLeft(word *Word) string { return strings.TrimLeft(word.Raw, " \t") }

// Raw returns words as they were typed.
func Raw(words []*Word) []string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = word.Raw
	}
	return texts
}

// Head returns the loop's first line.
func (f *For) Head() string {
	keyword := "for "
	if f.Select {
		keyword = "select "
	}
	return keyword + f.Name + " in " + strings.Join(Raw(f.Words), " ")
}

func (p *printer) loop(head string, body List) {
	p.write(head)
	p.newline()
	p.write("do")
	p.indented(body, "done")
}

func (p *printer) group(group *Group) {
	if !group.Subshell {
		p.write("{ ")
		p.indented(group.Body, "}")
		return
	}
	p.write("( ")
	p.list(group.Body)
	p.flushDocuments()
	p.write(" )")
}

func (p *printer) caseClause(clause *Case) {
	p.write("case ", clause.Word.Raw, " in ")
	p.depth++
	for _, arm := range clause.Arms {
		p.newline()
		p.write(strings.Join(Raw(arm.Patterns), " | "), ")")
		p.indented(arm.Body, arm.End.String())
	}
	p.depth--
	p.newline()
	p.write("esac")
}

func (p *printer) function(f *Func) {
	p.write(f.Name, " () ")
	p.newline()
	if group, ok := f.Body.Node.(*Group); ok && !group.Subshell {
		p.command(f.Body)
		return
	}
	p.group(&Group{Body: List{{Pipelines: []*Pipeline{{Commands: []*Command{f.Body}}}}}})
}

func (p *printer) redirect(redirect *Redirect) {
	duplicates := redirect.Op == syntax.DplIn || redirect.Op == syntax.DplOut
	if redirect.FdVar != "" {
		p.write("{", redirect.FdVar, "}")
	} else if redirect.Fd != defaultFd(redirect.Op) || duplicates && strings.Trim(redirect.Target.Raw, "0123456789-") == "" {
		p.write(strconv.Itoa(redirect.Fd))
	}
	p.write(redirect.Op.String())
	if redirect.Body != nil {
		p.documents = append(p.documents, redirect)
	} else if !duplicates {
		p.write(" ")
	}
	p.write(redirect.Target.Raw)
}

// String returns the test without its brackets.
func (t *Test) String() string {
	switch {
	case t.Op == "!":
		return "! " + t.Tests[0].String()
	case t.Op == "(":
		return "( " + t.Tests[0].String() + " )"
	case len(t.Words) == 1:
		return t.Op + " " + t.Words[0].Raw
	case len(t.Words) == 2:
		return t.Words[0].Raw + " " + t.Op + " " + t.Words[1].Raw
	}
	texts := make([]string, len(t.Tests))
	for i, test := range t.Tests {
		texts[i] = test.String()
	}
	return strings.Join(texts, " "+t.Op+" ")
}

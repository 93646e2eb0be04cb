package config

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// withAddition returns a file with one more entry, and with its comments, layout and line ends as they were.
func withAddition(data []byte, a Addition) ([]byte, error) {
	if strings.Contains(a.Entry, "${") {
		return nil, fmt.Errorf("%s cannot be saved, since ${ would be read as a variable", a.Quoted())
	}
	doc := &document{Options: Options{Name: LocalFileName}, anchors: map[string]*node{}}
	tree := doc.readTree(data)
	if doc.err != nil {
		return nil, doc.err
	}
	want, added := leaves("", tree), "\x00"+a.Keys[0]+"\x00"+a.Keys[1]+"\x00"+a.Entry
	if slices.Contains(want, added) {
		return data, nil
	}
	text := textOf(data)
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	e := &editor{lines: slices.Collect(strings.Lines(text)), entry: a.Quoted()}
	e.add(a.Keys[:], text)
	text = strings.Join(e.lines, "")

	// Whatever the file's style, the result is used only if it says what the old one did and one thing more.
	if tree = doc.readTree([]byte(text)); doc.err != nil || !sameInAnyOrder(leaves("", tree), append(want, added)) {
		return nil, fmt.Errorf("%s is written in a way that cannot be added to: put %s under %s.%s yourself", LocalFileName, a.Quoted(), a.Keys[0], a.Keys[1])
	}
	if bytes.ContainsRune(data, '\r') {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return []byte(text), nil
}

func sameInAnyOrder(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// An editor puts one entry into the lines of a file.
type editor struct {
	lines []string
	entry string
}

func (e *editor) add(keys []string, text string) {
	var top ast.Node
	if file, err := parser.ParseBytes([]byte(text), 0); err == nil && len(file.Docs) > 0 {
		top = file.Docs[0].Body
	}
	if m, ok := top.(*ast.MappingNode); ok {
		e.addToMap(m, keys)
	} else {
		e.addLines(len(e.lines), 0, keys)
	}
}

func (e *editor) addToMap(m *ast.MappingNode, keys []string) {
	i := slices.IndexFunc(m.Values, func(v *ast.MappingValueNode) bool { return v.Key.GetToken().Value == keys[0] })
	switch {
	case i >= 0:
		e.addUnder(m.Values[i], keys[1:])
	case m.IsFlowStyle:
		e.addToFlow(m.End, e.flow(keys))
	default:
		e.addLines(lastLine(m), m.Values[0].Key.GetToken().Position.Column-1, keys)
	}
}

func (e *editor) addUnder(p *ast.MappingValueNode, keys []string) {
	switch v := p.Value.(type) {
	case *ast.MappingNode:
		if len(keys) > 0 {
			e.addToMap(v, keys)
		}
	case *ast.SequenceNode:
		if v.IsFlowStyle {
			e.addToFlow(v.End, e.entry)
		} else {
			e.addLines(lastLine(v), v.Start.Position.Column-1, keys)
		}
	case *ast.NullNode:
		key := p.Key.GetToken().Position
		e.addLines(key.Line, key.Column+1, keys)
	case ast.ScalarNode: // a list of one
		line, written := v.GetToken().Position.Line-1, strings.TrimSpace(v.GetToken().Origin)
		if colon := strings.Index(e.lines[line], p.Key.GetToken().Value); colon >= 0 {
			start := colon + len(p.Key.GetToken().Value)
			e.lines[line] = e.lines[line][:start] + strings.Replace(e.lines[line][start:], written, "["+written+", "+e.entry+"]", 1)
		}
	}
}

func (e *editor) flow(keys []string) string {
	if len(keys) == 1 {
		return keys[0] + ": [" + e.entry + "]"
	}
	return keys[0] + ": {" + e.flow(keys[1:]) + "}"
}

// addToFlow puts text before a closing bracket.
func (e *editor) addToFlow(end *token.Token, text string) {
	previous, behind := end.Prev, 0
	for previous.Type == token.CommentType {
		previous = previous.Prev
	}
	if !slices.Contains([]string{"[", "{", ","}, previous.Value) {
		text = ", " + text
	}
	// The library's columns slip after quoted text, so the bracket is found by counting those that follow it.
	line := e.lines[end.Position.Line-1]
	for next := end.Next; next != nil && next.Position.Line == end.Position.Line; next = next.Next {
		behind += strings.Count(next.Value, end.Value)
	}
	at := len(line)
	for ; behind >= 0 && at >= 0; behind-- {
		at = strings.LastIndex(line[:at], end.Value)
	}
	if at >= 0 {
		e.lines[end.Position.Line-1] = line[:at] + text + line[at:]
	}
}

func (e *editor) addLines(after, indent int, keys []string) {
	var lines []string
	for _, key := range keys {
		lines, indent = append(lines, strings.Repeat(" ", indent)+key+":\n"), indent+2
	}
	e.lines = slices.Insert(e.lines, min(after, len(e.lines)), append(lines, strings.Repeat(" ", indent)+"- "+e.entry+"\n")...)
}

// lastLine returns the number of the line on which a value ends.
func lastLine(n ast.Node) int {
	last := 0
	ast.Walk(visitor(func(n ast.Node) {
		end := n.GetToken()
		switch n := n.(type) {
		case *ast.MappingNode:
			end = cmp.Or(n.End, end)
		case *ast.SequenceNode:
			end = cmp.Or(n.End, end)
		}
		last = max(last, end.Position.Line+strings.Count(strings.TrimSpace(end.Origin), "\n"))
	}), n)
	return last
}

type visitor func(ast.Node)

func (v visitor) Visit(n ast.Node) ast.Visitor {
	v(n)
	return v
}

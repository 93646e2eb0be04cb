package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 256 << 10
	// maxWeight bounds a document once its aliases are written out, in bytes of text with
	// nodeWeight more for each value.
	maxWeight  = 4 << 20
	nodeWeight = 16
)

type kind uint8

const (
	kindBlank kind = iota // a key with nothing after it
	kindNull
	kindText
	kindList
	kindMap
)

// A node is a YAML value with its aliases and merges resolved.
type node struct {
	kind   kind
	line   int
	text   string
	plain  bool // text that was written without quotes
	folded bool // plain text that YAML joined from several lines
	items  []*node
	pairs  []pair
	weight int
}

type pair struct{ key, value *node }

// readTree turns the bytes of a file into a tree. It returns nil after a failure.
func (d *document) readTree(data []byte) *node {
	text := d.decodeText(data)
	tokens := lexer.Tokenize(text)
	d.checkShape(tokens)
	d.checkMarks(tokens)
	if tokens = d.onlyDocument(tokens); d.err != nil {
		return nil
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		d.failSyntax(err)
		return nil
	}
	for _, doc := range file.Docs {
		if doc.Body != nil {
			return d.convert(doc.Body)
		}
	}
	return &node{line: 1}
}

func (d *document) decodeText(data []byte) string {
	if len(data) > maxFileBytes {
		d.failAt(1, "the file is larger than %d KiB: cover many paths with one pattern", maxFileBytes>>10)
		return ""
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		d.failAt(1, "%v: save the file as UTF-8", err)
		return ""
	}
	if at := bytes.IndexFunc(data, func(r rune) bool { return r == utf8.RuneError || r == 0 }); at >= 0 {
		d.failAt(1+bytes.Count(data[:at], []byte("\n")), "this is not UTF-8 text: save the file as UTF-8")
		return ""
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
}

func (d *document) failSyntax(err error) {
	var located yaml.Error
	if !errors.As(err, &located) || located.GetToken() == nil {
		d.failAt(1, "not valid YAML: %v", err)
		return
	}
	fix, line := "indent with spaces, and quote any text that holds one of * ! { } [ ] : #", located.GetToken().Position.Line
	for token := located.GetToken(); token != nil && token.Position.Line >= line-1; token = token.Prev { // The parser may stumble a line later.
		if strings.Contains(token.Origin, "\u00a0") {
			fix = fmt.Sprintf("replace the no-break space in line %d with a plain one", token.Position.Line)
		}
	}
	if strings.Contains(located.GetMessage(), "already defined") {
		fix = "join the two into one"
	}
	d.failAt(line, "not valid YAML: %s: %s", located.GetMessage(), fix)
}

func (d *document) convert(source ast.Node) *node {
	n := &node{line: source.GetToken().Position.Line, weight: nodeWeight}
	switch s := source.(type) {
	case *ast.AnchorNode:
		n = d.convert(s.Value)
		d.anchors[s.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if target := d.anchors[s.Value.GetToken().Value]; target != nil {
			return target
		}
		d.failAt(n.line, "the alias *%s lies inside its own anchor: write the value out", s.Value.GetToken().Value)
	case *ast.TagNode:
		return d.convert(s.Value)
	case *ast.NullNode:
		if s.Token.Type != token.ImplicitNullType {
			n.kind, n.text = kindNull, s.Token.Value
		}
	case *ast.LiteralNode:
		n.kind, n.text = kindText, s.Value.Value
	case *ast.SequenceNode:
		n.kind = kindList
		for _, item := range s.Values {
			n.items = append(n.items, d.adopt(n, item))
		}
	case *ast.MappingNode:
		if text, ok := joinedByColon(s); ok {
			n.kind, n.text, n.plain = kindText, text, true
		} else {
			d.convertMap(n, s.Values)
		}
	case ast.ScalarNode:
		n.kind, n.text, n.plain = kindText, s.GetToken().Value, s.GetToken().Type == token.StringType
		n.folded = n.plain && strings.Contains(strings.TrimSpace(s.GetToken().Origin), "\n")
	default:
		d.failAt(n.line, "a YAML %s has no meaning here: use plain keys and values", source.Type().YAMLName())
	}
	n.weight += len(n.text)
	return n
}

// joinedByColon mends what the library makes of host:80 in a list within braces. YAML takes that for text.
func joinedByColon(m *ast.MappingNode) (text string, ok bool) {
	if m.IsFlowStyle || len(m.Values) != 1 {
		return "", false
	}
	key, value := m.Values[0].Key.GetToken(), m.Values[0].Value.GetToken()
	_, isScalar := m.Values[0].Value.(ast.ScalarNode)
	adjoins := value.Type != token.ImplicitNullType && strings.HasPrefix(value.Origin, value.Value)
	return key.Value + ":" + value.Value, isScalar && adjoins && key.Type != token.DoubleQuoteType && key.Type != token.SingleQuoteType
}

// adopt converts a child of parent and adds its weight.
func (d *document) adopt(parent *node, source ast.Node) *node {
	if d.err != nil {
		return &node{}
	}
	child := d.convert(source)
	if parent.weight += child.weight; parent.weight > maxWeight {
		d.failAt(parent.line, "the aliases here expand to more than %d MiB: use fewer of them", maxWeight>>20)
	}
	return child
}

func (d *document) convertMap(n *node, values []*ast.MappingValueNode) {
	n.kind = kindMap
	var inherited []pair
	written := map[string]bool{}
	for _, v := range values {
		if v.Key.IsMergeKey() {
			inherited = append(inherited, d.merged(d.adopt(n, v.Value))...)
			continue
		}
		key := d.adopt(n, v.Key)
		if written[key.text] {
			d.failAt(key.line, "the key %q appears twice: join the two into one", key.text)
		}
		written[key.text] = true
		n.pairs = append(n.pairs, pair{key, d.adopt(n, v.Value)})
	}
	for _, p := range inherited {
		if !written[p.key.text] {
			written[p.key.text] = true
			n.pairs = append(n.pairs, p)
		}
	}
}

// merged returns the pairs that "<<: from" brings in.
func (d *document) merged(from *node) []pair {
	maps := []*node{from}
	if from.kind == kindList {
		maps = from.items
	}
	var pairs []pair
	for _, m := range maps {
		if m.kind != kindMap {
			d.failAt(m.line, `"<<" merges maps only: give it an alias of one`)
		}
		pairs = slices.Concat(pairs, m.pairs)
	}
	return pairs
}

// A document is one file being read. The first failure sticks, so that the code which
// reads a key need not pass errors up.
type document struct {
	Options
	anchors  map[string]*node
	widening []Entry
	err      error
	// fresh is set by "read: fresh" at the top.
	fresh       bool
	credentials Credentials
	relative    []string
	// beneath names the profiles of the earlier files in a stack.
	beneath []string
}

func (d *document) source(line int) string { return fmt.Sprintf("%s:%d", d.Name, line) }

func (d *document) failAt(line int, format string, args ...any) {
	if d.err == nil {
		d.err = Errorf(d.source(line), format, args...)
	}
}

package config

import (
	"slices"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// The parser recurses for each level, takes time by the square of a map's keys, and keeps
// with each value the whole path of keys to it.
const (
	maxNesting = 32
	maxKeys    = 5000
	maxKeyPath = 1024
)

// An openKey is a key whose value may not have ended yet.
type openKey struct {
	brackets, column int
	// pathLength counts its bytes and those of the keys around it.
	pathLength int
}

func (k openKey) holds(other openKey) bool {
	return k.brackets < other.brackets || other.brackets == 0 && k.brackets == 0 && k.column < other.column
}

// checkShape refuses a document that would cost the parser too much.
func (d *document) checkShape(tokens token.Tokens) {
	open := []openKey{{brackets: -1}}
	brackets, dashes, keys := 0, 0, 0
	for _, t := range tokens {
		if t.Prev != nil && t.Prev.Position.Line != t.Position.Line {
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		case token.MappingValueType:
			if keys++; t.Prev != nil {
				open = enterKey(open, openKey{brackets, t.Prev.Position.Column, len(t.Prev.Value) + 1})
			}
		}
		switch line := t.Position.Line; {
		case brackets+dashes > maxNesting:
			d.failAt(line, "values are nested more than %d deep: check the brackets", maxNesting)
		case keys > maxKeys:
			d.failAt(line, "the file has more than %d keys: give one entry many patterns", maxKeys)
		case open[len(open)-1].pathLength > maxKeyPath:
			d.failAt(line, "the keys that lead here are longer than %d bytes together: shorten them", maxKeyPath)
		}
	}
}

func enterKey(open []openKey, key openKey) []openKey {
	for !open[len(open)-1].holds(key) {
		open = open[:len(open)-1]
	}
	key.pathLength += open[len(open)-1].pathLength
	return append(open, key)
}

// checkMarks explains the patterns that YAML takes for a tag or an alias.
func (d *document) checkMarks(tokens token.Tokens) {
	anchors := map[string]bool{}
	for _, t := range tokens {
		following := ""
		if t.Next != nil && t.Next.Position.Line == t.Position.Line {
			following = t.Next.Value
		}
		switch t.Type {
		case token.AnchorType:
			anchors[following] = true
		case token.AliasType:
			if !anchors[following] {
				d.failAt(t.Position.Line, `YAML reads a leading "*" as an alias: put the pattern in quotes, as in "*.key"`)
			}
		case token.TagType, token.InvalidType:
			if strings.HasPrefix(strings.TrimSpace(t.Origin), "!") && t.Value != "!!str" {
				d.failAt(t.Position.Line, `YAML reads a leading "!" as a tag: put the pattern in quotes, as in "!.env.example"`)
			}
		}
	}
}

// onlyDocument returns the tokens of the one document that has content. The parser would
// drop all that follows an empty one.
func (d *document) onlyDocument(tokens token.Tokens) token.Tokens {
	var content token.Tokens
	ended, directiveLine := false, 0
	for _, t := range slices.DeleteFunc(tokens, func(t *token.Token) bool { return t.Type == token.CommentType }) {
		switch {
		case t.Type == token.DirectiveType || t.Position.Line == directiveLine:
			directiveLine = t.Position.Line
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			ended = len(content) > 0
		case ended:
			d.failAt(t.Position.Line, `a second document starts here: remove the "---" above`)
		default:
			content = append(content, t)
		}
	}
	return content
}

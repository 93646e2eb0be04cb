package tree

import "mvdan.cc/sh/v3/syntax"

// Outline returns the parser's own tree for the lines of text that come before its
// first error, and that error. In it, a word that always expands to one known field is
// a lone [syntax.SglQuoted], and no other word is.
func Outline(text string, opts Options) (*syntax.File, error) {
	s := newSource(text, opts)
	file := &syntax.File{}
	var lineErr error
	err := s.catch(func() {
		var result parsed
		if s.try(func() { _, result = s.commands(false) }) != nil {
			reader := NewReader(text, opts)
			for reader.More() && lineErr == nil {
				_, lineErr = reader.Next(Dialect{})
			}
			s.replace(0, len(s.text), text[:reader.offset])
			_, result = s.commands(false)
		}
		s.markConstants(result.file)
		file = result.file
	})
	if err == nil {
		err = lineErr
	}
	return file, err
}

func (s *source) markConstants(file *syntax.File) {
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			for _, arg := range node.Args {
				s.markConstant(arg)
			}
		case *syntax.Redirect:
			s.markConstant(node.Word)
		}
		return true
	})
}

func (s *source) markConstant(word *syntax.Word) {
	for _, part := range word.Parts {
		if _, nests := part.(*syntax.CmdSubst); nests {
			return
		}
	}
	start, end := word.Pos(), word.End()
	var read *Word
	if s.try(func() { read = s.scan(offset(start), offset(end)).word(inWord) }) == nil && read.Constant {
		last := syntax.NewPos(end.Offset()-1, end.Line(), max(end.Col(), 1)-1)
		word.Parts = []syntax.WordPart{&syntax.SglQuoted{Left: start, Right: last, Value: read.Value}}
	}
}

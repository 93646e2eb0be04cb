package tree

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (s *source) redirect(redirect *syntax.Redirect) *Redirect {
	result := &Redirect{Op: redirect.Op, Fd: defaultFd(redirect.Op), Target: s.word(redirect.Word, inWord)}
	if redirect.N != nil {
		number := s.literal(redirect.N)
		if fd, err := strconv.Atoi(number); err == nil {
			result.Fd = fd
		} else {
			result.FdVar = strings.Trim(number, "{}")
		}
	}
	if redirect.Op == syntax.Hdoc || redirect.Op == syntax.DashHdoc {
		s.documentOp = offset(redirect.OpPos) + len("<<")
		s.hereDocument(result, redirect.Hdoc)
	}
	return result
}

func defaultFd(op syntax.RedirOperator) int {
	if op.String()[0] == '<' {
		return 0
	}
	return 1
}

func (s *source) hereDocument(redirect *Redirect, body *syntax.Word) {
	var plain bool
	if redirect.Delimiter, plain = plainText(redirect.Target.Parts); !plain {
		redirect.Delimiter = redirect.Target.Raw
	}
	quoted := strings.ContainsAny(strings.ReplaceAll(redirect.Target.Raw, "\\\n", ""), `'"\`)
	if body == nil || offset(body.Pos()) >= len(s.text) {
		redirect.Body = constant("")
		return
	}
	start := strings.LastIndexByte(s.text[:offset(body.Pos())], '\n') + 1
	text := documentText(s.text[start:], redirect, quoted)
	if quoted {
		redirect.Body = constant(text)
		return
	}
	err := s.try(func() { redirect.Body = s.nested(text, start).scan(0, len(text)).word(inDocument) })
	if err != nil {
		redirect.Body = &Word{Raw: text, Parts: []Part{&Bad{Message: err.Error()}}}
	}
}

// documentText returns the lines of text up to a here-document's delimiter.
func documentText(text string, redirect *Redirect, quoted bool) string {
	var body strings.Builder
	var joined []string
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		if !quoted && endsInBackslash(line) {
			joined = append(joined, line[:len(line)-1])
			continue
		}
		if joined != nil {
			line, joined = strings.Join(slices.Concat(joined, []string{line}), ""), nil
		}
		if redirect.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		if line == redirect.Delimiter {
			break
		}
		body.WriteString(line)
		body.WriteByte('\n')
	}
	return body.String()
}

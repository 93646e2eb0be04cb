package tree

import "mvdan.cc/sh/v3/syntax"

// test restores the precedence of !, && and ||, which the parser nests to the right.
func (s *source) test(expr syntax.TestExpr) *Test {
	s.enter()
	defer s.leave()
	either, both := &Test{Op: "||"}, &Test{Op: "&&"}
	negated := false
	for expr != nil {
		if not, ok := expr.(*syntax.UnaryTest); ok && not.Op == syntax.TsNot {
			negated, expr = !negated, not.X
			continue
		}
		operand, endsRun := expr, true
		expr = nil
		if binary, ok := operand.(*syntax.BinaryTest); ok && (binary.Op == syntax.AndTest || binary.Op == syntax.OrTest) {
			operand, expr, endsRun = binary.X, binary.Y, binary.Op == syntax.OrTest
		}
		test := s.primary(operand)
		if negated {
			test, negated = &Test{Op: "!", Tests: []*Test{test}}, false
		}
		both.Tests = append(both.Tests, test)
		if endsRun {
			either.Tests, both = append(either.Tests, simplest(both)), &Test{Op: "&&"}
		}
	}
	return simplest(either)
}

func simplest(test *Test) *Test {
	if len(test.Tests) == 1 {
		return test.Tests[0]
	}
	return test
}

func (s *source) primary(expr syntax.TestExpr) *Test {
	switch expr := expr.(type) {
	case *syntax.ParenTest:
		return &Test{Op: "(", Tests: []*Test{s.test(expr.X)}}
	case *syntax.UnaryTest:
		return &Test{Op: expr.Op.String(), Words: []*Word{s.operand(expr.X, inWord)}}
	case *syntax.BinaryTest:
		context := inWord
		switch expr.Op {
		case syntax.TsReMatch:
			context = inRegex
		case syntax.TsMatch, syntax.TsMatchShort, syntax.TsNoMatch:
			context = inPattern
		}
		return &Test{Op: expr.Op.String(), Words: []*Word{s.operand(expr.X, inWord), s.operand(expr.Y, context)}}
	case *syntax.Word:
		if group := s.negatedGroup(expr); group != "" {
			return s.firstNode("[[ ! "+group+" ]]", offset(expr.Pos())).(*Test)
		}
	}
	return &Test{Op: "-n", Words: []*Word{s.operand(expr, inWord)}}
}

func (s *source) operand(expr syntax.TestExpr, context context) *Word {
	word, ok := expr.(*syntax.Word)
	if !ok || word.Lit() == "]]" {
		s.fail(offset(expr.Pos()), "a word is missing in [[ ]]")
	}
	return s.word(word, context)
}

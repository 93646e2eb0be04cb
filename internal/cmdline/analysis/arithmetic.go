package analysis

import (
	"math"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// evaluatesData reports whether bash would take a variable's value for code here. In arithmetic,
// a value such as a[$(cmd)] runs cmd.
func (w *walker) evaluatesData(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.ArithmExp:
		return w.namesData(n.X)
	case *syntax.ArithmCmd:
		return w.namesData(n.X)
	case *syntax.CStyleLoop:
		return w.namesData(n.Init) || w.namesData(n.Cond) || w.namesData(n.Post)
	case *syntax.LetClause:
		return true
	case *syntax.Assign:
		return w.namesData(n.Index)
	case *syntax.ArrayElem:
		return w.namesData(n.Index)
	case *syntax.UnaryTest:
		return n.Op == syntax.TsVarSet
	case *syntax.BinaryTest:
		return oneOf(n.Op.String(), "-eq -ne -lt -le -gt -ge") && (w.namesData(n.X) || w.namesData(n.Y))
	case *syntax.ParamExp:
		return n.Excl || w.namesData(n.Index) || n.Exp != nil && n.Exp.Op == syntax.OtherParamOps ||
			n.Slice != nil && (w.namesData(n.Slice.Offset) || w.namesData(n.Slice.Length))
	}
	return false
}

// namesData reports whether an expression has a word that is not sure to be a number.
func (w *walker) namesData(expr syntax.Node) bool {
	return expr != nil && contains(expr, func(n syntax.Node) bool {
		word, ok := n.(*syntax.Word)
		if !ok || word.Lit() != "" && strings.Trim(word.Lit(), "0123456789@*") == "" {
			return false
		}
		name := strings.Trim(w.typed(word), `"${}`)
		return name != "?" && name != "#" && (w.depth > 1 || !w.counters.hold(name, word.Pos()))
	})
}

// counters has, for each variable that a line only ever sets to a number, where it is sure to be set.
type counters map[string][]stretch

type stretch struct{ from, to uint }

func (c counters) hold(name string, at syntax.Pos) bool {
	return slices.ContainsFunc(c[name], func(s stretch) bool { return s.from <= at.Offset() && at.Offset() < s.to })
}

func countersOf(stmts []*syntax.Stmt) counters {
	found, settings, opaque := counters{}, map[string]int{}, false
	for _, stmt := range stmts {
		for _, a := range leadingAssignments(stmt) {
			if setsNumber(a) {
				found[a.Name.Value] = append(found[a.Name.Value], stretch{a.End().Offset(), math.MaxUint})
			}
		}
		syntax.Walk(stmt, func(node syntax.Node) bool {
			found.addLoop(node)
			opaque = opaque || !setsNumber(node) && countSettings(node, settings)
			return !opaque
		})
	}
	if opaque {
		return nil
	}
	for name := range found {
		if settings[name] > 0 || isSetByShell(name) {
			delete(found, name)
		}
	}
	return found
}

func (c counters) addLoop(node syntax.Node) {
	loop, ok := node.(*syntax.ForClause)
	if !ok || loop.Select {
		return
	}
	name := ""
	switch head := loop.Loop.(type) {
	case *syntax.WordIter:
		name = head.Name.Value
	case *syntax.CStyleLoop:
		if first, ok := head.Init.(*syntax.BinaryArithm); ok && first.Op == syntax.Assgn && isNumber(first.Y) {
			if variable, ok := first.X.(*syntax.Word); ok {
				name = variable.Lit()
			}
		}
	}
	if name != "" {
		from := loop.Loop.Pos()
		if _, isList := loop.Loop.(*syntax.WordIter); isList {
			from = loop.DoPos
		}
		c[name] = append(c[name], stretch{from.Offset(), loop.End().Offset()})
	}
}

func setsNumber(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Assign:
		return n.Name != nil && !n.Append && n.Index == nil && n.Value != nil && isNumber(n.Value)
	case *syntax.WordIter:
		return len(n.Items) > 0 && !slices.ContainsFunc(n.Items, func(item *syntax.Word) bool { return !isNumber(item) })
	}
	return false
}

// isNumber also takes a range such as {1..9}.
func isNumber(node syntax.Node) bool {
	word, ok := node.(*syntax.Word)
	if !ok || len(word.Parts) != 1 {
		return false
	}
	_, isResult := word.Parts[0].(*syntax.ArithmExp)
	return isResult || word.Lit() != "" && strings.Trim(word.Lit(), "0123456789{.}") == ""
}

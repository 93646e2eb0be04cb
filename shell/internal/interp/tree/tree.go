// Package tree turns shell text into the tree that the interpreter runs.
//
// mvdan's parser finds the commands. Words are then read from the source text, because
// bash gives meaning to the inside of a word only when it expands it: arithmetic is text
// until then, a subscript may be a key or a sum, and a bad ${...} is an error only if it
// is reached. Where the parser rejects such a word, it is shown a blanked-out copy.
package tree

import "mvdan.cc/sh/v3/syntax"

// A List is commands that run one after another.
type List []*Chain

// A Chain is pipelines joined by && and ||.
type Chain struct {
	Pipelines  []*Pipeline
	Background bool
}

// A Pipeline is commands joined by |. It has none if it is a bare "time".
type Pipeline struct {
	// AfterOr is set if || leads to it, rather than && or nothing.
	AfterOr          bool
	Negated          bool
	Timed, TimePOSIX bool
	Commands         []*Command
}

// A Command is a simple or compound command with its redirections.
type Command struct {
	Node      Node
	Redirects []*Redirect
	// Origin is that of the [Options] under which it was read.
	Origin       uint64
	Offset, Line int
}

// A Node is one of the kinds of command below.
type Node interface{ node() }

type (
	// Simple is assignments and words.
	Simple struct {
		Assigns []*Assign
		Words   []*Word
	}
	// Group is { Body; }, or ( Body ).
	Group struct {
		Body     List
		Subshell bool
	}
	// If is if, with elif nested in Else.
	If struct{ Cond, Then, Else List }
	// While is while or until.
	While struct {
		Cond, Body List
		Until      bool
	}
	// For is for or select over words.
	For struct {
		Name   string
		Words  []*Word
		Body   List
		Select bool
	}
	// ArithFor is for (( Init; Cond; Step )).
	ArithFor struct {
		Init, Cond, Step *Word
		Body             List
	}
	// Case is case.
	Case struct {
		Word *Word
		Arms []*Arm
	}
	// Arith is (( Expr )), and as a [Part], $(( Expr )).
	Arith struct{ Expr *Word }
	// Test is [[ ]] or a piece of it. Op is "&&", "||", "!" or "(" over Tests, and
	// otherwise an operator such as "-f" or "==" over Words.
	Test struct {
		Op    string
		Tests []*Test
		Words []*Word
	}
	// Func defines a function.
	Func struct {
		Name string
		Body *Command
	}
	// Coproc is coproc.
	Coproc struct {
		Name string
		Body *Command
	}
)

func (*Simple) node()   {}
func (*Group) node()    {}
func (*If) node()       {}
func (*While) node()    {}
func (*For) node()      {}
func (*ArithFor) node() {}
func (*Case) node()     {}
func (*Arith) node()    {}
func (*Test) node()     {}
func (*Func) node()     {}
func (*Coproc) node()   {}

// An Arm is one branch of a [Case].
type Arm struct {
	Patterns []*Word
	Body     List
	End      syntax.CaseOperator
}

// A Redirect is one redirection.
type Redirect struct {
	Op syntax.RedirOperator
	// Fd is the descriptor that changes, unless FdVar names a variable, as in {fd}>file.
	Fd    int
	FdVar string
	// Target is the word after the operator.
	Target *Word
	// Body is the text of a here-document, and Delimiter the line that ends it.
	Body      *Word
	Delimiter string
}

// An Assign is name=value in any of its forms. An element of an array has no Name.
type Assign struct {
	Raw, Name string
	Index     *Word
	Append    bool
	// Value is nil if a whole array is assigned.
	Value    *Word
	Elements []*Assign
}

// A Word is text to be expanded.
type Word struct {
	Raw   string
	Parts []Part
	// Constant is set if the word always expands to the one field Value.
	Constant bool
	Value    string
	// Braces is set if brace expansion may apply.
	Braces bool
	// Assign is set, in place of Parts, for an assignment given to declare or its kin.
	Assign *Assign
}

// A Part is one of the pieces of a word below, or an [Arith].
type Part interface{ part() }

type (
	// Text is literal text, without its quotes and backslashes.
	Text struct {
		Value  string
		Quoted bool
	}
	// Quoted is a double-quoted string.
	Quoted struct{ Parts []Part }
	// Tilde is ~ or ~User.
	Tilde struct{ User string }
	// Param is $name or ${...}.
	Param struct {
		Name  string
		Index *Word
		// Length is ${#name} and Indirect is ${!name}.
		Length, Indirect bool
		// Op is an operator as typed, such as ":-", "##", "//", ":" or "@Q". It is "*" or
		// "@" in ${!prefix*}. Word follows it; With is a replacement or a length, or nil.
		Op         string
		Word, With *Word
	}
	// Subst is a command substitution, or with Direction '<' or '>' a process substitution.
	Subst struct {
		Direction byte
		Text      string
		// Body is nil if Text is empty or does not parse.
		Body List
	}
	// Bad is an expansion that fails if it is reached.
	Bad struct{ Message string }
)

func (*Text) part()   {}
func (*Quoted) part() {}
func (*Tilde) part()  {}
func (*Param) part()  {}
func (*Subst) part()  {}
func (*Arith) part()  {}
func (*Bad) part()    {}

// IsName reports whether text can name a variable.
func IsName(text string) bool { return text != "" && NameLength(text) == len(text) }

// NameLength returns the length of the variable name that text starts with.
func NameLength(text string) int {
	for i := range len(text) {
		c := text[i]
		if !isLetter(c) && c != '_' && (i == 0 || !isDigit(c)) {
			return i
		}
	}
	return len(text)
}

// Declares reports whether a command takes assignments as its arguments.
func Declares(command string) bool {
	switch command {
	case "declare", "typeset", "local", "export", "readonly", "alias":
		return true
	}
	return false
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

// Package regex matches the regular expressions of the shell and its commands: POSIX
// basic and extended ones with GNU's additions, and the dialects of awk, find, grep -P,
// rg and jq.
//
// The standard library's engine cannot serve: it has no back-references, takes an
// invalid byte for U+FFFD, cannot start at an offset, and is many times slower than
// grep. Here a search first looks for a literal that every match contains, then runs
// an automaton that is built as the text demands, in linear time. A backtracker finds
// groups within a known match, also in linear time. Only back-references, look-arounds
// and atomic groups need true backtracking, which is bounded and can be cancelled.
package regex

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"unsafe"
)

// Syntax is a dialect. Perl and those after it prefer the first alternative that matches; the
// others prefer the longest match.
type Syntax uint8

// The dialects.
const (
	Basic     Syntax = iota // grep, sed, expr, nl
	Extended                // sed -E, [[ =~ ]]
	Egrep                   // Extended, but a misplaced operator is text or is ignored
	Awk                     // Egrep with C escapes, in brackets too, and no back-references
	Emacs                   // find's default: Basic, with plain + and ? and no intervals
	Fixed                   // plain text
	Perl                    // grep -P
	Rust                    // rg: Perl with Unicode classes and nothing that backtracks
	Oniguruma               // jq: Perl with Unicode classes, where $ may have a last newline after it
)

// Options say how to read a pattern.
type Options struct {
	Syntax     Syntax
	IgnoreCase bool
	// Multiline makes ^ and $ match at newlines, which . and [^a] then do not match.
	Multiline bool
	// Bytes makes each byte a character, as in the C locale. Otherwise text is UTF-8,
	// and an invalid byte matches only itself.
	Bytes bool
	// Word forbids a word character on either side of a match; Whole, any character.
	Word, Whole bool
	// AtStart makes a match begin where the text does.
	AtStart bool
	// Ctx, if set, cancels a long search.
	Ctx context.Context
}

// A SyntaxError is a bad pattern, in the words of the tool that owns the dialect.
type SyntaxError string

func (e SyntaxError) Error() string { return string(e) }

// ErrTooCostly ends a search that backtracks too much.
var ErrTooCostly = errors.New("exceeded the regular expression backtracking limit")

// A Regexp is a compiled pattern. It keeps caches, so only one goroutine may use it.
//
// A search fails only with [ErrTooCostly] or the error of Options.Ctx.
type Regexp struct {
	opts     Options
	tree     *node
	groups   int
	names    map[string]int
	required *literal // in every match; nil if none is known
	plain    bool     // the pattern is just that literal
	inexact  bool     // the automaton accepts too much, so the backtracker decides

	program           *program
	forward, backward *automaton
	tracker           *backtracker
}

// Compile reads one pattern.
func Compile(pattern string, opts Options) (*Regexp, error) {
	return CompileAny([]string{pattern}, opts)
}

// CompileAny returns an expression that matches wherever one of patterns does.
func CompileAny(patterns []string, opts Options) (*Regexp, error) {
	if opts.Ctx == nil {
		opts.Ctx = context.Background()
	}
	p := newParser(opts)
	branches := make([]*node, len(patterns))
	for i, pattern := range patterns {
		var err error
		if branches[i], err = p.parse(pattern); err != nil {
			return nil, err
		}
	}
	tree := alternate(branches)
	if opts.longest() {
		tree = sharePrefixes(tree)
	}
	switch {
	case opts.Whole:
		tree = concat(assert(textStart), tree, assert(textEnd))
	case opts.Word:
		tree = concat(assert(noWordBefore), tree, assert(noWordAfter))
	}
	if opts.AtStart {
		tree = concat(assert(textStart), tree)
	}
	re := &Regexp{opts: opts, tree: tree, groups: p.groups, names: p.names, inexact: p.inexact}
	re.required, re.plain = requiredLiteral(tree, opts.Bytes)
	re.plain = re.plain && !re.inexact
	var err error
	re.program, err = compile(tree, re.groups, false)
	return re, err
}

func (o Options) longest() bool { return o.Syntax < Perl }

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int { return re.groups }

// GroupIndex returns the number of a named group.
func (re *Regexp) GroupIndex(name string) (index int, ok bool) {
	index, ok = re.names[name]
	return index, ok
}

// GroupName returns the name of a group, or "".
func (re *Regexp) GroupName(index int) string {
	for name, group := range re.names {
		if group == index {
			return name
		}
	}
	return ""
}

// Match reports whether text holds a match.
func (re *Regexp) Match(text []byte) (bool, error) {
	if re.required != nil {
		if found := re.required.index(text) >= 0; !found || re.plain {
			return found, nil
		}
	}
	return re.matchUnfiltered(text)
}

func (re *Regexp) matchUnfiltered(text []byte) (bool, error) {
	if re.inexact {
		spans, err := re.backtrack(text, 0)
		return spans != nil, err
	}
	end, err := re.forwardAutomaton().scanForward(text, 0, true)
	return end >= 0, err
}

// Find returns the first match that starts at or after from; start is -1 if there is
// none. Anchors and word boundaries see the whole text.
func (re *Regexp) Find(text []byte, from int) (start, end int, err error) {
	if re.required != nil {
		i := re.required.index(text[from:])
		if i < 0 {
			return -1, -1, nil
		}
		if re.plain {
			return from + i, from + i + len(re.required.text), nil
		}
	}
	if re.inexact {
		spans, err := re.backtrack(text, from)
		if spans == nil {
			return -1, -1, err
		}
		return spans[0], spans[1], nil
	}
	if end, err = re.forwardAutomaton().scanForward(text, from, false); end < 0 {
		return -1, -1, err
	}
	if re.program.anchored {
		return 0, end, nil
	}
	if re.backward == nil {
		reversed, err := compile(re.tree, re.groups, true)
		if err != nil {
			return -1, -1, err
		}
		re.backward = newAutomaton(reversed, re.opts, true)
	}
	start, err = re.backward.scanBackward(text, from, end)
	return start, end, err
}

// Submatch is Find with groups: group n lies at text[spans[2*n]:spans[2*n+1]], and both
// are -1 if it took no part. The result is nil if there is no match, and is valid until
// the next search.
func (re *Regexp) Submatch(text []byte, from int) (spans []int, err error) {
	if re.inexact {
		return re.backtrack(text, from)
	}
	start, end, err := re.Find(text, from)
	if start < 0 {
		return nil, err
	}
	return re.backtracker().groupsWithin(text, start, end)
}

// FindLine returns the first line of text that holds a match, without its terminator;
// start is -1 if there is none. Each line is matched as a text of its own.
func (re *Regexp) FindLine(text []byte, terminator byte) (start, end int, err error) {
	for ; start < len(text); start = end + 1 {
		within := start
		if re.required != nil {
			i := re.required.index(text[start:])
			if i < 0 {
				break
			}
			within += i
			start += bytes.LastIndexByte(text[start:within], terminator) + 1
		}
		end = len(text)
		if i := bytes.IndexByte(text[within:], terminator); i >= 0 {
			end = within + i
		}
		if re.plain && within+len(re.required.text) <= end {
			return start, end, nil
		}
		if matched, err := re.matchUnfiltered(text[start:end]); err != nil {
			return -1, -1, err
		} else if matched {
			return start, end, nil
		}
	}
	return -1, -1, nil
}

// MatchString is Match for a string.
func (re *Regexp) MatchString(text string) (bool, error) { return re.Match(view(text)) }

// FindString is Find for a string.
func (re *Regexp) FindString(text string, from int) (start, end int, err error) {
	return re.Find(view(text), from)
}

// SubmatchString is Submatch for a string.
func (re *Regexp) SubmatchString(text string, from int) ([]int, error) {
	return re.Submatch(view(text), from)
}

// view spares a copy of text, which searches only read.
func view(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

func (re *Regexp) forwardAutomaton() *automaton {
	if re.forward == nil {
		re.forward = newAutomaton(re.program, re.opts, false)
	}
	return re.forward
}

func (re *Regexp) backtracker() *backtracker {
	if re.tracker == nil {
		re.tracker = newBacktracker(re.program, re.groups, re.opts)
	}
	return re.tracker
}

func (re *Regexp) backtrack(text []byte, from int) ([]int, error) {
	if end, err := re.forwardAutomaton().scanForward(text, from, true); end < 0 {
		return nil, err
	}
	return re.backtracker().search(text, from)
}

// QuoteMeta returns an Extended, Perl or Rust pattern that matches just text.
func QuoteMeta(text string) string {
	var b strings.Builder
	for i := range len(text) {
		if strings.IndexByte(`\.+*?()|[]{}^$`, text[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

// BytesLocale reports whether an environment selects the C locale, for Options.Bytes.
// With no locale set, text is UTF-8.
func BytesLocale(lookup func(name string) (string, bool)) bool {
	for _, name := range []string{"LC_ALL", "LC_CTYPE", "LANG"} {
		if value, _ := lookup(name); value != "" {
			return value == "C" || value == "POSIX"
		}
	}
	return false
}

package ruleset

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gobwas/glob"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
)

const (
	// Agents choose the names, and matching backtracks once for each star.
	maxStars = 4
	// A class is spelled out character by character, since glob takes only one range.
	maxClassSize = 1024
)

// A segment matches one path component, or with deep any number of them.
type segment struct {
	deep bool
	// glob is nil for a literal name, which is then prefix.
	glob *glob.Pattern
	// What every matching name starts with, ends with and contains; the index keys on these.
	prefix, suffix, infix string
}

var anyDepth = segment{deep: true}

func literal(name string) segment { return segment{prefix: name} }

func (s segment) isLiteral() bool { return !s.deep && s.glob == nil }

func (s segment) matches(name string) bool {
	if s.glob == nil {
		return name == s.prefix
	}
	return s.glob.Match(name)
}

// A token is plain text, or a wildcard in glob's own syntax.
type token struct {
	text     string
	wildcard bool
	// doubled is set on a star that was written "**".
	doubled bool
}

var star = token{text: "*", wildcard: true}

func (t token) isStar() bool { return t.wildcard && t.text == "*" }

func parseSegment(text string) (segment, error) {
	tokens, err := tokenize(text)
	if err != nil {
		return segment{}, err
	}
	return compileSegment(tokens)
}

// crossings returns the ways to read one component. A star that may cross directories
// makes two of them: a*b also stands for a*/**/*b.
func crossings(text string, everyStar bool) ([][]segment, error) {
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	return cross(tokens, 0, everyStar)
}

func cross(tokens []token, from int, everyStar bool) ([][]segment, error) {
	whole, err := compileSegment(tokens)
	if err != nil {
		return nil, err
	}
	ways := [][]segment{{whole}}
	for i := from; i < len(tokens); i++ {
		if !tokens[i].isStar() || !everyStar && !tokens[i].doubled {
			continue
		}
		head, err := compileSegment(tokens[:i+1])
		if err != nil {
			return nil, err
		}
		tails, err := cross(tokens[i:], 1, everyStar)
		if err != nil {
			return nil, err
		}
		for _, tail := range tails {
			ways = append(ways, slices.Concat([]segment{head, anyDepth}, tail))
		}
	}
	return ways, nil
}

func compileSegment(tokens []token) (segment, error) {
	first, last := tokens[0], tokens[len(tokens)-1]
	if len(tokens) == 1 && !first.wildcard {
		return literal(first.text), nil
	}
	var s segment
	var source strings.Builder
	for _, t := range tokens {
		if t.wildcard {
			source.WriteString(t.text)
			continue
		}
		source.WriteString(glob.QuoteMeta(t.text))
		if len(t.text) > len(s.infix) {
			s.infix = t.text
		}
	}
	if !first.wildcard {
		s.prefix = first.text
	}
	if !last.wildcard {
		s.suffix = last.text
	}
	var err error
	s.glob, err = glob.Compile(source.String())
	return s, err
}

func tokenize(text string) ([]token, error) {
	var tokens []token
	stars := 0
	for text != "" {
		next, size := token{text: text[:1]}, 1
		switch text[0] {
		case '*':
			size = len(text) - len(strings.TrimLeft(text, "*"))
			next = star
			next.doubled = size > 1
			if stars++; stars > maxStars {
				return nil, fmt.Errorf(`one name has more than %d "*", which is slow to match: split the pattern`, maxStars)
			}
		case '?':
			next.wildcard = true
		case '[':
			if size = fnmatch.ClassLength(text); size == 0 {
				return nil, errors.New(`a "[" is never closed: add "]", or write "\[" for the character`)
			}
			class, err := translateClass(text[1 : size-1])
			if err != nil {
				return nil, err
			}
			next = token{text: class, wildcard: true}
		case '\\':
			if len(text) == 1 {
				return nil, errors.New(`a name ends in a backslash: separate directories with "/"`)
			}
			next.text, size = text[1:2], 2
		}
		if last := len(tokens) - 1; last >= 0 && !next.wildcard && !tokens[last].wildcard {
			tokens[last].text += next.text
		} else {
			tokens = append(tokens, next)
		}
		text = text[size:]
	}
	return tokens, nil
}

var namedClasses = strings.NewReplacer(
	"[:alnum:]", "a-zA-Z0-9", "[:alpha:]", "a-zA-Z", "[:blank:]", " \t", "[:digit:]", "0-9", "[:lower:]", "a-z",
	"[:space:]", " \t-\r", "[:upper:]", "A-Z", "[:xdigit:]", "0-9a-fA-F",
)

// translateClass rewrites the inside of a class as a plain list that glob accepts.
func translateClass(body string) (string, error) {
	var class strings.Builder
	class.WriteByte('[')
	if body[0] == '!' || body[0] == '^' {
		class.WriteByte('!')
		body = body[1:]
	}
	body = namedClasses.Replace(body)
	if strings.Contains(body, "[:") && strings.Contains(body, ":]") {
		return "", errors.New("a named class is unknown: list the characters, as in [a-z0-9]")
	}
	var members []rune
	for body != "" {
		var low, high rune
		low, body = classRune(body)
		if high = low; len(body) > 1 && body[0] == '-' {
			high, body = classRune(body[1:])
		}
		if high < low {
			return "", fmt.Errorf("the range %c-%c runs backwards", low, high)
		}
		if len(members)+int(high-low) >= maxClassSize {
			return "", fmt.Errorf(`a class has more than %d characters: use "?"`, maxClassSize)
		}
		for r := low; r <= high; r++ {
			members = append(members, r)
		}
	}
	// glob reads a list whose second byte is "-" as a range, even after a backslash. No
	// name holds a slash, so one can lead the list.
	class.WriteByte('/')
	for _, r := range members {
		class.WriteString(`\` + string(r))
	}
	return class.String() + "]", nil
}

func classRune(body string) (r rune, rest string) {
	if len(body) > 1 && body[0] == '\\' {
		body = body[1:]
	}
	r, size := utf8.DecodeRuneInString(body)
	return r, body[size:]
}

package analysis

import (
	"slices"
	"strings"
)

// A token is a word, a string or a sign in a program of any of the common scripting languages.
type token struct {
	// text is without the quotes of a string, and rest is the program after the token.
	text, rest string
	quoted     bool
	quote      byte
}

func (t token) is(signs string) bool {
	return !t.quoted && len(t.text) == 1 && strings.Contains(signs, t.text)
}

func tokenize(text string) (tokens []token) {
	for startsLine := true; text != ""; {
		t := token{text: text[:1], rest: text[1:]}
		word := len(text) - len(strings.TrimLeftFunc(text, isNameRune))
		switch {
		case startsLine && (text[0] == '#' || strings.HasPrefix(text, "//")):
			_, text, _ = strings.Cut(text, "\n")
			continue
		case text[0] == ' ' || text[0] == '\t':
			text = text[1:]
			continue
		case word > 0 && word < len(text) && oneOf(text[:word], "f r b rb u") && strings.ContainsAny(text[word:word+1], `'"`):
			text = text[word:]
			continue
		case text[0] == '\\' && len(text) > 1:
			t.rest = text[2:]
		case word > 0:
			t = token{text: text[:word], rest: text[word:]}
		case strings.ContainsAny(text[:1], "'\"`"):
			t = quotedToken(text)
		}
		tokens, text, startsLine = append(tokens, t), t.rest, t.is("\n")
	}
	return tokens
}

func isNameRune(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// quotedToken reads a string. A quote that is not closed on its line is a sign, so that it hides nothing.
func quotedToken(text string) token {
	quote := text[:1]
	if strings.HasPrefix(text, quote+quote+quote) {
		quote = text[:3]
	}
	var value strings.Builder
	for i := len(quote); i < len(text); i++ {
		switch {
		case strings.HasPrefix(text[i:], quote):
			return token{text: value.String(), rest: text[i+len(quote):], quoted: true, quote: quote[0]}
		case text[i] == '\n' && len(quote) == 1 && quote != "`":
			return token{text: text[:1], rest: text[1:]}
		case strings.HasPrefix(text[i:], `\n`):
			value.WriteByte('\n')
			i++
		case text[i] == '\\' && i+1 < len(text):
			i++
			fallthrough
		default:
			value.WriteByte(text[i])
		}
	}
	return token{text: text[:1], rest: text[1:]}
}

// arguments splits the bracketed list that tokens start with, if they do. No argument is empty.
func arguments(tokens []token) (args [][]token, found bool) {
	if len(tokens) == 0 || !tokens[0].is("([") {
		return nil, false
	}
	return split(tokens[1:], ""), true
}

// bareArguments splits a list without brackets, as Perl and Ruby allow.
func bareArguments(tokens []token) (args [][]token, found bool) {
	if len(tokens) == 0 || !tokens[0].quoted && !tokens[0].is("$@") && !isNameRune(rune(tokens[0].text[0])) {
		return nil, false
	}
	return split(tokens, ";\n"), true
}

// split cuts at commas, up to one of the ends or a bracket that was not opened.
func split(tokens []token, ends string) (args [][]token) {
	depth, current := 0, []token{}
	for _, t := range tokens {
		if depth == 0 && t.is(")]}"+ends) {
			break
		}
		switch {
		case depth == 0 && t.is(","):
			args, current = append(args, current), nil
			continue
		case t.is("\n"):
			continue
		case t.is("([{"):
			depth++
		case t.is(")]}"):
			depth--
		}
		current = append(current, t)
	}
	return slices.DeleteFunc(append(args, current), func(arg []token) bool { return len(arg) == 0 })
}

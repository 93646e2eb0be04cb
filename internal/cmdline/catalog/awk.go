package catalog

import (
	"slices"
	"strings"
)

func awk(c *call) {
	programs, files := c.values("e"), c.Operands
	if !c.has("e f") && len(files) > 0 {
		programs, files = files[:1], files[1:]
	}
	program := strings.ReplaceAll(strings.Join(programs, "\n"), "\\\n", "")
	c.awkRedirections(awkTokens(program))
	use := Read
	if slices.Contains(c.values("i"), "inplace") {
		use = Write
	}
	for _, file := range files {
		if name, _, assigns := strings.Cut(file, "="); file != "" && (!assigns || strings.ContainsAny(name, "/.-")) {
			c.addOrStream(use, file)
		}
	}
}

// awkRedirections finds the files that a program names by a constant, and the commands that it starts.
func (c *call) awkRedirections(tokens []string) {
	printing, reading, depth := false, false, 0
	for i, token := range tokens[:max(0, len(tokens)-1)] {
		next := tokens[i+1]
		file, isConstant := strings.CutPrefix(next, `"`)
		switch {
		case token == "system" && next == "(":
			c.forbid("system(", "its program runs commands that are not judged")
		case token == "|" && next == "getline":
			c.forbid("| getline", "its program runs commands that are not judged")
		case token == "|":
			c.harm("print |", "its program pipes into a command")
		case token == "print" || token == "printf":
			printing, depth = true, 0
		case token == "getline":
			reading = true
		case token == "(":
			depth++
		case token == ")":
			depth, reading = depth-1, false
		case token == ";":
			printing, reading = false, false
		case token == ">" && printing && depth == 0 && isConstant && file != "":
			c.addOrStream(Write, file)
		case token == "<" && reading && isConstant && file != "":
			c.addOrStream(Read, file)
		}
	}
}

// awkTokens gives a string as its text after a quote, and whatever ends a statement as ";".
func awkTokens(program string) (tokens []string) {
	afterValue := false
	for program != "" {
		token, length := program[:1], 1
		switch first := program[0]; {
		case first == ' ' || first == '\t':
			token = ""
		case first == '#':
			comment, _, _ := strings.Cut(program, "\n")
			token, length = "", len(comment)
		case first == '\\':
			length = min(2, len(program))
		case first == '"' || first == '/' && !afterValue:
			length = closing(program)
			token = `"` + strings.TrimSuffix(program[1:length], program[:1])
		case first == '\n' && len(tokens) > 0 && tokens[len(tokens)-1] == ",":
			token = ""
		case first == '\n' || first == '{' || first == '}':
			token = ";"
		case strings.HasPrefix(program, "||"):
			token, length = "||", 2
		case strings.HasPrefix(program, "|&") || strings.HasPrefix(program, ">>"):
			length = 2
		case isWordByte(first):
			for length < len(program) && isWordByte(program[length]) {
				length++
			}
			token = program[:length]
		case strings.HasPrefix(program, "++") || strings.HasPrefix(program, "--"):
			token, length = "++", 2
		}
		if program = program[length:]; token != "" {
			tokens = append(tokens, token)
			afterValue = isWordByte(token[0]) && !oneOf(token, "print printf return") || oneOf(token, ") ] ++") || token[0] == '"'
		}
	}
	return tokens
}

func isWordByte(c byte) bool { return isLetter(c) || c == '_' || c == '.' || '0' <= c && c <= '9' }

// closing returns the length of the literal that text starts with. One that is not closed on its
// line is just its first character, so that it hides nothing.
func closing(text string) int {
	for i := 1; i < len(text) && text[i] != '\n'; i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			return i + 1
		}
	}
	return 1
}

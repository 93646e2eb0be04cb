package analysis

import (
	"slices"
	"strings"
	"unicode"
)

const droppable = "table tables database schema column index view materialized user role owned keyspace partition sequence trigger " +
	"function procedure type extension tablespace measurement series retention subscription publication dictionary catalog " +
	"external foreign temporary warehouse stage event policy domain shard"

// destructiveSQL returns the first statement's kind that loses data, or "".
func destructiveSQL(text string) string {
	text = strings.ToLower(text)
	// Servers differ on whether a backslash keeps a string open, and some run a string as a statement.
	readings := []string{text, strings.ReplaceAll(text, `\'`, ""), strings.NewReplacer("execute '", "; ", "execute immediate '", "; ", "/*!", " ").Replace(text)}
	for _, reading := range slices.Compact(readings) {
		for statement := range strings.SplitSeq(withoutSQLText(reading), ";") {
			words := sqlWords(statement)
			onlyPlans := len(words) > 0 && words[0] == "explain" && !slices.Contains(words, "analyze")
			if len(words) == 0 || onlyPlans || oneOf(words[0], "grant revoke show h help") {
				continue
			}
			if kind := destructiveStatement(append(words, "")); kind != "" {
				return kind
			}
		}
	}
	return ""
}

// sqlWords keeps the names, the numbers and the parentheses.
func sqlWords(statement string) []string {
	spaced := strings.NewReplacer("(", " ( ", ")", " ) ").Replace(statement)
	return strings.FieldsFunc(spaced, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_()", r)
	})
}

// shellEscapes returns the commands that a database's client is told to hand to a shell.
func shellEscapes(text string) (scripts []string) {
	for line := range strings.Lines(text) {
		for _, escape := range []string{`\!`, ".shell ", ".system "} {
			if script, found := strings.CutPrefix(strings.TrimLeft(line, "; \t"), escape); found {
				scripts = append(scripts, script)
			}
		}
	}
	return scripts
}

// destructiveStatement takes words that end with an empty one.
func destructiveStatement(words []string) string {
	sets, inserts := slices.Contains(words, "set"), slices.Contains(words, "insert") || slices.Contains(words, "merge")
	for i, word := range words[:len(words)-1] {
		bounded := oneOf(word, "delete update detach") && hasCondition(words[i:], word == "detach" && slices.Contains(words, "where"))
		starts := i == 0 || oneOf(words[i-1], "begin then else do go")
		switch next := words[i+1]; {
		case word == "drop" && oneOf(next, droppable):
			return "drop " + next
		case word == "drop" && (starts || words[0] == "alter" && !oneOf(next, "default not")):
			return word
		case word == "truncate" && (starts || oneOf(next, "table partition")):
			return word
		case word == "delete" && (next == "from" || starts) && !bounded:
			return "delete from"
		case word == "update" && sets && !bounded && !inserts && words[0] != "create" && words[0] != "alter":
			return word
		case word == "detach" && next == "delete" && !bounded:
			return "detach delete"
		case starts && oneOf(word+"-"+next, "reset-master reset-binary purge-binary purge-master insert-overwrite"):
			return word + " " + next
		}
	}
	return ""
}

// hasCondition reports whether the statement that words start with spares some rows. A subquery's
// condition does not count, nor one that every row meets, such as "where 1 = 1".
func hasCondition(words []string, given bool) bool {
	const longest = 1000
	var own []string
	depth := 0
	for _, word := range words[:min(len(words), longest)] {
		switch {
		case word == "(":
			depth++
			own = append(own, word)
		case word == ")":
			depth--
		case depth == 0:
			own = append(own, word)
		}
		if depth < 0 {
			break
		}
	}
	_, condition, found := strings.Cut(strings.Join(own, " "), " where ")
	for alternative := range strings.SplitSeq(condition, " or ") {
		found = found && strings.Trim(strings.ReplaceAll(alternative, "true", ""), "0123456789 ") != ""
	}
	return found || given
}

// destructiveMongo returns the first call that loses data, or "".
func destructiveMongo(text string) string {
	tokens := tokenize(text)
	for i, t := range tokens {
		if t.quoted {
			continue
		}
		const enough = 16 // to tell an empty filter, or the name of a command
		args, called := arguments(tokens[i+1 : min(i+enough, len(tokens))])
		everything := len(args) == 0 || len(args[0]) == 2 // no filter, or {}
		switch {
		case t.text == "dropDatabase", t.text == "runCommand" && mentionsIn(args, "drop shutdown"), called && oneOf(t.text, "drop dropIndexes dropIndex dropUser dropAllUsers dropRole dropAllRoles shutdownServer"):
			return t.text
		case called && everything && oneOf(t.text, "deleteMany remove updateMany"):
			return t.text + "({})"
		}
	}
	return ""
}

// withoutSQLText blanks out string literals and comments.
func withoutSQLText(text string) string {
	var code strings.Builder
	for text != "" {
		skipped, filler := false, " "
		if text[0] == '"' {
			filler = " name "
		}
		for _, pair := range [...][2]string{{"'", "'"}, {`"`, `"`}, {"/*", "*/"}, {"-- ", "\n"}} {
			if rest, ok := strings.CutPrefix(text, pair[0]); ok && !skipped {
				_, text, _ = strings.Cut(rest, pair[1])
				skipped = true
			}
		}
		if skipped {
			code.WriteString(filler)
		} else {
			code.WriteByte(text[0])
			text = text[1:]
		}
	}
	return code.String()
}

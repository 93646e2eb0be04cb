package jq

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

const maxCachedRegexes = 1000

// A search is a regular expression, its flags and the text to match.
type search struct {
	re               *regex.Regexp
	text             string
	global, nonEmpty bool
}

func (s *session) newSearch(in, pattern, flags value) (*search, error) {
	text, isString := in.(string)
	if !isString {
		return nil, throw("%s cannot be matched, as it is not a string", describe(in))
	}
	if flags == nil {
		flags = ""
	}
	source, letters, ok := both[string](pattern, flags)
	if !ok && rank(pattern) != rank("") {
		return nil, throw("%s is not a string", describe(pattern))
	} else if !ok {
		return nil, throw("%s is not a string", describe(flags))
	}
	for _, letter := range letters {
		switch letter {
		case 'i', 'x':
			source = "(?" + string(letter) + ")" + source
		case 'p', 'm':
			source = "(?s)" + source
		case 'g', 'n', 's':
		default:
			return nil, throw("%s is not a valid modifier string", letters)
		}
	}
	re := s.regexes[source]
	if re == nil {
		var err error
		if re, err = regex.Compile(source, regex.Options{Syntax: regex.Oniguruma, Ctx: s.proc.Ctx}); err != nil {
			return nil, throw("Regex failure: %v", err)
		}
		if len(s.regexes) == maxCachedRegexes {
			clear(s.regexes)
		}
		s.regexes[source] = re
	}
	return &search{re, text, strings.Contains(letters, "g"), strings.Contains(letters, "n")}, nil
}

// each passes on the spans of the first match, or of all.
func (s *search) each(visit func(spans []int)) error {
	for at := 0; at <= len(s.text); {
		spans, err := s.re.SubmatchString(s.text, at)
		if spans == nil {
			return err
		}
		empty := spans[1] <= spans[0]
		if at = spans[1]; empty {
			_, size := utf8.DecodeRuneInString(s.text[spans[0]:])
			at = spans[0] + max(size, 1)
		}
		if !empty || !s.nonEmpty {
			if visit(spans); !s.global {
				break
			}
		}
	}
	return nil
}

func (s *session) test(in value, args []value) (value, error) {
	search, err := s.newSearch(in, args[0], args[1])
	if err != nil {
		return nil, err
	}
	if !search.nonEmpty {
		return search.re.MatchString(search.text)
	}
	found := false
	err = search.each(func([]int) { found = true })
	return found, err
}

// matches lists an object for each match or, if args[2] is true, its named groups.
func (s *session) matches(in value, args []value) (value, error) {
	search, err := s.newSearch(in, args[0], args[1])
	if err != nil {
		return nil, err
	}
	var all []value
	counted, chars := 0, 0 // so many bytes are so many characters
	offset := func(at int) float64 {
		chars += utf8.RuneCountInString(search.text[counted:max(at, counted)]) - utf8.RuneCountInString(search.text[min(at, counted):counted])
		counted = at
		return float64(chars)
	}
	err = search.each(func(spans []int) {
		var parts []value
		named := newObject(0)
		for span := range slices.Chunk(spans, 2) {
			part := objectOf("offset", -1.0, "string", nil, "length", 0.0)
			if span[0] >= 0 {
				text := search.text[span[0]:max(span[0], span[1])]
				part = objectOf("offset", offset(span[0]), "length", float64(utf8.RuneCountInString(text)), "string", text)
			}
			if name := search.re.GroupName(len(parts)); name != "" {
				part.put("name", name)
				named.put(name, part.get("string"))
			} else if len(parts) > 0 {
				part.put("name", nil)
			}
			parts = append(parts, part)
		}
		if args[2] == true {
			all = append(all, named)
		} else {
			parts[0].(*object).put("captures", parts[1:])
			all = append(all, parts[0])
		}
	})
	return all, err
}

// pieces lists the text between matches.
func (s *session) pieces(in value, args []value) (value, error) {
	search, err := s.newSearch(in, args[0], args[1])
	if err != nil {
		return nil, err
	}
	var all []value
	done := 0
	err = search.each(func(spans []int) {
		all, done = append(all, search.text[done:max(done, spans[0])]), spans[1]
	})
	return append(all, search.text[done:]), err
}

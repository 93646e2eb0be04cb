package netrules

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
)

// maxDecodings is how often a chain of servers may be thought to decode a path.
const maxDecodings = 3

// readings holds the segments of a path as two kinds of server would see them. A rule must cover both.
type readings struct {
	// strict splits at each slash, and then decodes once.
	strict []string
	// loose decodes for as long as it can, ends at "?" or "#", splits at backslashes too, and drops
	// ";parameters" and empty segments.
	loose []string
}

// readPath takes a path as it is sent. It fails where servers differ on which resource that is.
func readPath(escaped string) (r readings, err error) {
	inner, ok := strings.CutPrefix(escaped, "/")
	if !ok {
		return r, errors.New("the path does not start with /")
	}
	for segment := range strings.SplitSeq(inner, "/") {
		decoded, err := url.PathUnescape(segment)
		if err != nil {
			return r, errors.New("the path has a % that starts no escape")
		}
		r.strict = append(r.strict, decoded)
	}
	if last := len(r.strict) - 1; r.strict[last] == "" {
		r.strict = r.strict[:last]
	}
	whole, err := decodeFully(inner)
	if err != nil {
		return r, err
	}
	isDots := func(segment string) bool {
		return strings.Trim(segment, " ") == "." || strings.Trim(segment, " ") == ".."
	}
	beforeQuery := whole[:strings.IndexAny(whole+"?", "?#")]
	r.loose = looseSegments(beforeQuery)
	if slices.ContainsFunc(slices.Concat(r.loose, looseSegments(whole)), isDots) {
		return r, errors.New(`the path has a "." or ".." in it`)
	}
	return r, nil
}

func decodeFully(text string) (string, error) {
	for range maxDecodings + 1 {
		decoded := decodeLeniently(text)
		switch {
		case decoded != text:
			text = decoded
		case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
			return "", errors.New("the path has a control character, or is not UTF-8")
		default:
			return text, nil
		}
	}
	return "", errors.New("the path is escaped many times over")
}

// decodeLeniently leaves a % that starts no escape as it is.
func decodeLeniently(text string) string {
	pieces := strings.Split(text, "%")
	for i, piece := range pieces[1:] {
		cut := min(2, len(piece))
		if char, err := url.PathUnescape("%" + piece[:cut]); err == nil {
			pieces[i+1] = char + piece[cut:]
		} else {
			pieces[i+1] = "%" + piece
		}
	}
	return strings.Join(pieces, "")
}

func looseSegments(text string) (segments []string) {
	for segment := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '/' || c == '\\' }) {
		if segment, _, _ = strings.Cut(segment, ";"); segment != "" {
			segments = append(segments, segment)
		}
	}
	return segments
}

// match takes r for a pattern.
func (r readings) match(path readings) bool {
	return matchSegments(r.strict, path.strict) && matchSegments(r.loose, path.loose)
}

// matchSegments lets "**" stand for any number of segments, and "*" for any part of one.
func matchSegments(pattern, path []string) bool {
	next, resume, from := 0, -1, 0
	for at := 0; at < len(path); {
		switch {
		case next < len(pattern) && pattern[next] == "**":
			next++
			resume, from = next, at
		case next < len(pattern) && matchSegment(pattern[next], path[at]):
			next, at = next+1, at+1
		case resume >= 0:
			from++
			next, at = resume, from
		default:
			return false
		}
	}
	return !slices.ContainsFunc(pattern[next:], func(segment string) bool { return segment != "**" })
}

func matchSegment(pattern, segment string) bool {
	return pattern == segment || segment != "" && fnmatch.Match(pattern, segment, 0)
}

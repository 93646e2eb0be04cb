package text

import (
	"bytes"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

const wcOptions getopt.Spec = "l|lines w|words m|chars c|bytes L|max-line-length files0-from="

// The counts, in the order of wcLetters, which is the order of the output.
const (
	countLines = iota
	countWords
	countChars
	countBytes
	countWidest
	wcLetters = "lwmcL"
)

type counts [len(wcLetters)]int

func wc(j *job.Job) error {
	names, err := listedOperands(j)
	if err != nil || len(names) == 0 && j.Flags.Has("files0-from") {
		return err
	}
	var shown []int
	for i := range wcLetters {
		if j.Flags.Has(wcLetters[i : i+1]) {
			shown = append(shown, i)
		}
	}
	if shown == nil {
		shown = []int{countLines, countWords, countBytes}
	}
	width := 1
	if (len(shown) > 1 || len(names) > 1) && j.ValueOr("files0-from", "") != "-" {
		width = countWidth(j, job.OrStdin(names))
	}
	var total counts
	j.EachInput(names, func(in *job.Input) error {
		c := count(j, in, shown)
		if err := in.Err(); err != nil {
			j.FailFile(in.Name, err)
		}
		total.add(c)
		if len(names) == 0 {
			c.print(j, shown, width, "")
		} else {
			c.print(j, shown, width, in.Name)
		}
		return nil
	})
	if len(names) > 1 {
		total.print(j, shown, width, "total")
	}
	return nil
}

// countWidth makes the columns wide enough for the total size, before anything is read.
func countWidth(j *job.Job, names []string) int {
	least, total := 1, int64(0)
	for _, name := range names {
		attr, err := mounts.Attr{Mode: fs.ModeNamedPipe}, error(nil)
		if name != "-" {
			attr, err = j.FS.Stat(name)
		} else if file, ok := j.Stdin.(command.File); ok {
			attr, err = file.Attr()
		}
		switch {
		case err != nil:
		case attr.Mode.IsRegular():
			total += attr.Size
		default:
			least = 7
		}
	}
	return max(least, len(strconv.FormatInt(total, 10)))
}

func (c *counts) add(other counts) {
	for i := range countWidest {
		c[i] += other[i]
	}
	c[countWidest] = max(c[countWidest], other[countWidest])
}

func (c *counts) print(j *job.Job, shown []int, width int, name string) {
	for i, which := range shown {
		j.Pad(' ', min(i, 1))
		putNumber(j, c[which], width)
	}
	if strings.Contains(name, "\n") {
		name = command.Quote(name)
	}
	if name != "" {
		j.Print(" ", name)
	}
	j.PutByte('\n')
}

func count(j *job.Job, in *job.Input, shown []int) counts {
	if slices.Equal(shown, []int{countBytes}) {
		return counts{countBytes: int(in.Skip(math.MaxInt64))}
	}
	decode := slices.ContainsFunc(shown, func(which int) bool { return which != countLines && which != countBytes })
	s := wordScanner{singleBytes: regex.BytesLocale(j.LookupEnv)}
	var split []byte // the start of a character that the last chunk cut short
	for chunk := range in.Chunks() {
		s.counts[countBytes] += len(chunk)
		s.counts[countLines] += bytes.Count(chunk, []byte("\n"))
		if decode {
			if len(split) > 0 {
				chunk = append(split, chunk...)
			}
			split = bytes.Clone(s.scan(chunk))
		}
	}
	s.counts[countWidest] = max(s.counts[countWidest], s.column)
	return s.counts
}

type wordScanner struct {
	counts      counts
	singleBytes bool
	inWord      bool
	column      int
}

// scan returns the incomplete character at the end of text, if there is one.
func (s *wordScanner) scan(text []byte) []byte {
	for len(text) > 0 {
		r, size := rune(text[0]), 1
		switch {
		case ' ' < r && r < 0x7f:
			s.advance(1, true)
		case r < utf8.RuneSelf:
			s.control(r)
		case s.singleBytes:
		case !utf8.FullRune(text):
			return text
		default:
			if r, size = utf8.DecodeRune(text); size == 1 {
				s.counts[countChars]-- // a stray byte is no character
			} else if unicode.IsGraphic(r) || unicode.In(r, unicode.Cf, unicode.Co) {
				s.advance(job.RuneWidth(r), !unicode.IsSpace(r) && r != '\u2060')
			}
		}
		s.counts[countChars]++
		text = text[size:]
	}
	return nil
}

func (s *wordScanner) advance(width int, inWord bool) {
	if inWord && !s.inWord {
		s.counts[countWords]++
	}
	s.column += width
	s.inWord = inWord
}

func (s *wordScanner) control(r rune) {
	switch r {
	case ' ':
		s.advance(1, false)
	case '\t':
		s.advance(tabWidth-s.column%tabWidth, false)
	case '\v':
		s.inWord = false
	case '\n', '\r', '\f':
		s.counts[countWidest] = max(s.counts[countWidest], s.column)
		s.column, s.inWord = 0, false
	}
}

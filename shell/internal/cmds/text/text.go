// Package text holds the commands that cut, order and reshape lines, as those of GNU
// coreutils and util-linux do in the C.UTF-8 locale.
package text

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// Commands returns the commands of this package.
func Commands() []command.Command {
	return job.Commands([]job.Definition{
		{Name: "cat", Options: catOptions, Run: cat},
		{Name: "column", Options: columnOptions, Run: column},
		{Name: "comm", Options: commOptions, Run: comm},
		{Name: "cut", Options: cutOptions, Run: cut},
		{Name: "expand", Options: expandOptions, Run: expand},
		{Name: "fold", Options: foldOptions, Run: fold},
		{Name: "head", Options: headOptions, Parse: parseHead, Run: head},
		{Name: "join", Options: joinOptions, Run: join},
		{Name: "nl", Options: nlOptions, Run: nl},
		{Name: "paste", Options: pasteOptions, Run: paste},
		{Name: "rev", Run: rev},
		{Name: "seq", Options: seqOptions, Parse: parseSeq, Run: seq},
		{Name: "shuf", Options: shufOptions, Run: shuf},
		{Name: "sort", Options: sortOptions, Run: sortLines, Fatal: sortTrouble},
		{Name: "split", Options: splitOptions, Run: split},
		{Name: "tac", Options: tacOptions, Run: tac},
		{Name: "tail", Options: tailOptions, Parse: parseTail, Run: tail},
		{Name: "tee", Options: teeOptions, Run: tee},
		{Name: "tr", Options: trOptions, Run: tr},
		{Name: "uniq", Options: uniqOptions, Run: uniq},
		{Name: "wc", Options: wcOptions, Run: wc},
	})
}

// listedOperands returns the names that --files0-from lists, or else the operands.
func listedOperands(j *job.Job) ([]string, error) {
	list, given := j.Flags.Value("files0-from")
	if !given {
		return j.Operands, nil
	}
	if len(j.Operands) > 0 {
		return nil, job.Usagef("extra operand %s\nfile operands cannot be combined with --files0-from", command.Quote(j.Operands[0]))
	}
	in, err := j.Open(list)
	if err != nil {
		return nil, cannotOpen(list, err)
	}
	defer in.Close()
	var names []string
	for name := range in.Lines(0) {
		names = append(names, string(name))
	}
	return names, readError(in)
}

func cannotOpen(name string, err error) error {
	return job.Fatalf("cannot open %s for reading: %s", command.Quote(name), command.Describe(err))
}

func readError(in *job.Input) error {
	if err := in.Err(); err != nil {
		return job.FileError(in.Name, err)
	}
	return nil
}

// lineEnd returns what ends a line, which -z changes.
func lineEnd(j *job.Job) byte { return j.Terminator("z")[0] }

func isBlank(c byte) bool  { return c == ' ' || c == '\t' || c == '\n' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func toUpper(c byte) byte {
	if 'a' <= c && c <= 'z' {
		return c - 'a' + 'A'
	}
	return c
}

// skipBlanks returns the offset of the first byte from at that is not blank.
func skipBlanks(line []byte, at int) int {
	for at < len(line) && isBlank(line[at]) {
		at++
	}
	return at
}

// skipField passes over blanks and then over the word that follows them.
func skipField(line []byte, at int) int {
	at = skipBlanks(line, at)
	for at < len(line) && !isBlank(line[at]) {
		at++
	}
	return at
}

// compareFolded compares without regard to the case of ASCII letters.
func compareFolded(a, b []byte) int {
	for i := range min(len(a), len(b)) {
		if order := cmp.Compare(toUpper(a[i]), toUpper(b[i])); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

// comparison returns the comparison of lines that -i selects.
func comparison(j *job.Job) func(a, b []byte) int {
	if j.Flags.Has("i") {
		return compareFolded
	}
	return bytes.Compare
}

// cutDigits splits text after its leading digits.
func cutDigits(text string) (digits, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	return text[:len(text)-len(rest)], rest
}

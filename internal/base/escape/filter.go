// Package escape stands between a program's output and a person's terminal. It passes what draws, and
// the queries whose answers the program cannot choose. Whatever else a terminal can be told is dropped:
// to read the clipboard, to transfer files, or to type a text back.
package escape

import (
	"bytes"
	"encoding/hex"
	"io"
	"slices"
	"strconv"
	"strings"
)

// A Filter is a terminal as a program may write to it. What it writes does not depend on how the
// stream was cut into pieces.
type Filter struct {
	to      io.Writer
	scanner scanner
	out     []byte
	mayCopy func() bool
}

// NewFilter returns a filter that lets the clipboard be written while mayCopy returns true.
func NewFilter(to io.Writer, mayCopy func() bool) *Filter {
	f := &Filter{to: to, mayCopy: mayCopy, scanner: scanner{colourIsText: true}}
	f.scanner.text = func(text []byte) { f.out = append(f.out, text...) }
	f.scanner.sequence = func(s sequence) { f.out = f.appendAllowed(f.out, s) }
	return f
}

// Write holds back a sequence until it is whole.
func (f *Filter) Write(p []byte) (int, error) {
	f.out = f.out[:0]
	if f.scanner.feed(p); len(f.out) == 0 {
		return len(p), nil
	}
	if _, err := f.to.Write(f.out); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *Filter) appendAllowed(out []byte, s sequence) []byte {
	inner, isPassthrough := bytes.CutPrefix(s.body, []byte(passthrough))
	if s.kind != dcs || !isPassthrough {
		if f.allows(s) {
			return s.appendTo(out)
		}
		return out
	}
	// tmux hands this to the terminal beyond it, so each sequence in it is judged.
	var kept []byte
	nested := scanner{text: func([]byte) {}, sequence: func(s sequence) {
		if f.allows(s) {
			kept = s.appendTo(kept)
		}
	}}
	if nested.feed(bytes.ReplaceAll(inner, []byte{esc, esc}, []byte{esc})); len(kept) == 0 {
		return out
	}
	return sequence{kind: dcs, body: append([]byte(passthrough), bytes.ReplaceAll(kept, []byte{esc}, []byte{esc, esc})...)}.appendTo(out)
}

func (f *Filter) allows(s sequence) bool {
	switch s.kind {
	case short:
		return true
	case csi:
		return allowsControl(s.body)
	case osc:
		return f.allowsCommand(string(s.body))
	case dcs:
		return allowsDeviceControl(string(s.body))
	case apc:
		return isInlineImage(string(s.body))
	}
	return false
}

func only(text, characters string) bool { return strings.Trim(text, characters) == "" }

const (
	digits   = "0123456789"
	base64   = digits + "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+/="
	colorSet = digits + "abcdefghijklmnopqrstuvwxyzABCDEF#:/;?. "
)

// allowsControl refuses the printer, which may be a command, and reports of the title, which the program sets.
func allowsControl(body []byte) bool {
	switch body[len(body)-1] {
	case 'i':
		return false
	case 't':
		first, _, _ := strings.Cut(string(body[:len(body)-1]), ";")
		number, err := strconv.Atoi(first)
		return err == nil && slices.Contains([]int{14, 16, 18, 19, 22, 23}, number) // sizes, and the stack of titles
	}
	return true
}

func (f *Filter) allowsCommand(body string) bool {
	number, rest, _ := strings.Cut(body, ";")
	first, last, _ := strings.Cut(rest, ";")
	switch number {
	case "0", "1", "2", "7", "8", "66": // titles, the directory, links, large text
		return true
	case "4", "10", "11", "12", "13", "14", "15", "16", "17", "19", "104", "110", "111", "112", "117", "119":
		return only(rest, colorSet)
	case "9": // a notification or progress; other numbers run programs
		return first == "4" || !only(first, digits)
	case "22", "99": // the pointer's shape, a notification
		return !strings.Contains(first, "?") && !strings.Contains(first, "report") && !strings.Contains(first, "alive") && !strings.Contains(first, "c=1")
	case "52":
		return only(first, "cpqs01234567") && only(last, base64) && f.mayCopy()
	case "133": // marks of a prompt, but no command line to be run again
		return len(first) == 1 && only(last, digits)
	case "777":
		return first == "notify"
	case "1337":
		arguments, _, _ := strings.Cut(rest, ":")
		arguments, isFile := strings.CutPrefix(arguments, "File=")
		return isFile && strings.Count(arguments, "inline") == 1 && slices.Contains(strings.Split(arguments, ";"), "inline=1")
	}
	return false
}

// allowsDeviceControl takes sixels and some queries by name, since terminals repeat the name in their answer.
func allowsDeviceControl(body string) bool {
	if setting, ok := strings.CutPrefix(body, "$q"); ok {
		return slices.Contains([]string{"m", "r", "s", " q", `"p`, `"q`}, setting)
	}
	if names, ok := strings.CutPrefix(body, "+q"); ok {
		return !slices.ContainsFunc(strings.Split(names, ";"), func(name string) bool { return !isCapability(name) })
	}
	return strings.HasPrefix(strings.TrimLeft(body, digits+";"), "q") || body == "=1s" || body == "=2s"
}

func isCapability(inHex string) bool {
	name, err := hex.DecodeString(inHex)
	return err == nil && slices.Contains(strings.Fields("TN name Co colors RGB Tc Ms Su Smulx Setulc Sync indn setrgbf setrgbb"), string(name))
}

// isInlineImage refuses kitty's images that the terminal would read from a file.
func isInlineImage(body string) bool {
	keys, isImage := strings.CutPrefix(body, "G")
	keys, _, _ = strings.Cut(keys, ";")
	return isImage && !slices.ContainsFunc(strings.Split(keys, ","), func(pair string) bool {
		return !only(pair, base64+"-") || strings.HasPrefix(pair, "t=") && pair != "t=d"
	})
}

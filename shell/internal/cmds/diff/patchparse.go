package diff

import (
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const devNull = "/dev/null"

// A filePatch is what a patch says about one file.
type filePatch struct {
	// names holds the old and the new name, and lacks whether the file is absent on that side.
	names [2]string
	lacks [2]bool
	hunks []hunk
	// preamble is the text before the first hunk, which starts on line number at.
	preamble []string
	at       int
	// style names the kind of diff. indent and crlf say what was taken off its lines.
	style  string
	indent int
	crlf   bool

	git, binary bool
	// origin is "renamed" or "copied" if the new file comes from the old one.
	origin string
	modes  [2]fs.FileMode
}

// A hunk is marked lines. On each side, start is the number of lines before them.
type hunk struct {
	starts  [2]int
	lines   []markedLine
	heading string
}

type markedLine struct {
	mark byte // ' ', '-' or '+'
	text string
}

// side returns the old (0) or new (1) lines.
func (h hunk) side(which int) []string {
	var texts []string
	for _, line := range h.lines {
		if line.mark != "+-"[which] {
			texts = append(texts, line.text)
		}
	}
	return texts
}

func (h hunk) reversed() hunk {
	r := hunk{starts: [2]int{h.starts[1], h.starts[0]}, heading: h.heading}
	for _, line := range h.lines {
		r.lines = append(r.lines, markedLine{" +-"[strings.IndexByte(" -+", line.mark)], line.text})
	}
	return r
}

func (p filePatch) reversed() filePatch {
	slices.Reverse(p.names[:])
	slices.Reverse(p.lacks[:])
	slices.Reverse(p.modes[:])
	p.hunks = slices.Clone(p.hunks)
	for i, h := range p.hunks {
		p.hunks[i] = h.reversed()
	}
	return p
}

// A patchParser reads unified, git, context and normal diffs.
type patchParser struct {
	lines []string
	at    int
	// indent is the blanks that all lines start with.
	indent string
	// binary is set if carriage returns are always text, and stripsCR while they are not.
	binary, stripsCR bool
}

// parsePatch looks for an indented diff only where there is no other, since the text
// around a diff may quote one.
func parsePatch(text string, binary bool) ([]filePatch, error) {
	r := patchParser{lines: linediff.Lines(text), binary: binary}
	patches, err := r.files()
	if len(patches) == 0 && err == nil {
		r.at, r.indent = 0, hunkIndent(r.lines)
		patches, err = r.files()
	}
	if len(patches) == 0 && err == nil && text != "" {
		return nil, job.Fatalf("Only garbage was found in the patch input.")
	}
	return patches, err
}

func hunkIndent(lines []string) string {
	for _, line := range lines {
		if rest := strings.TrimLeft(line, " \t"); strings.HasPrefix(rest, "@@ -") || strings.HasPrefix(rest, contextRule) {
			return line[:len(line)-len(rest)]
		}
	}
	return ""
}

func (r *patchParser) files() ([]filePatch, error) {
	var patches []filePatch
	for r.at < len(r.lines) {
		p, err := r.file()
		if err != nil {
			return nil, err
		}
		if p.git || len(p.hunks) > 0 {
			patches = append(patches, p)
		}
	}
	return patches, nil
}

func (r *patchParser) peek(ahead int) string {
	if r.at+ahead >= len(r.lines) {
		return ""
	}
	line := strings.TrimPrefix(r.lines[r.at+ahead], r.indent)
	if text, found := strings.CutSuffix(line, "\r\n"); found && r.stripsCR {
		return text + "\n"
	}
	return line
}

func (r *patchParser) malformed() error {
	if r.at >= len(r.lines) {
		return job.Fatalf("unexpected end of file in patch")
	}
	return job.Fatalf("malformed patch at line %d: %s", r.at+1, r.peek(0))
}

// hunkReader returns the function that reads the hunk which starts here, or nil.
func (r *patchParser) hunkReader() func() (hunk, error) {
	switch line := r.peek(0); {
	case strings.HasPrefix(line, "@@ -"):
		return r.unifiedHunk
	case r.atContextHunk():
		return r.contextHunk
	case strings.IndexAny(line, "0123456789") == 0 && strings.Trim(line, "0123456789,acd\n") == "" &&
		strings.IndexAny(r.peek(1), "<>") == 0:
		return r.normalHunk
	}
	return nil
}

func (r *patchParser) file() (filePatch, error) {
	p := filePatch{indent: len(strings.ReplaceAll(r.indent, "\t", "        "))}
	for r.stripsCR = false; r.at < len(r.lines) && r.hunkReader() == nil; r.at++ {
		line := r.peek(0)
		if p.git && strings.HasPrefix(line, "diff --git ") {
			break
		}
		p.readHeader(strings.TrimRight(line, "\r\n"))
		p.preamble = append(p.preamble, line)
		if strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ") {
			p.crlf = !r.binary && strings.HasSuffix(line, "\r\n")
		}
	}
	p.at, r.stripsCR = r.at+1, p.crlf
	switch {
	case r.atContextHunk():
		p.style = "new-style context"
		p.readContextNames()
	case p.git || strings.HasPrefix(r.peek(0), "@@"):
		p.style = "unified"
	default:
		p.style = "normal"
	}
	for read := r.hunkReader(); read != nil; read = r.hunkReader() {
		h, err := read()
		if err != nil {
			return p, err
		}
		p.hunks = append(p.hunks, h)
		for r.peek(0) == "\n" && strings.HasPrefix(r.peek(1), "@@ -") {
			r.at++
		}
	}
	return p, nil
}

func (p *filePatch) readHeader(line string) {
	var rest string
	starts := func(prefix string) (found bool) {
		rest, found = strings.CutPrefix(line, prefix)
		return found
	}
	mode := func() fs.FileMode {
		bits, _ := strconv.ParseUint(rest, 8, 32) // a mode that cannot be read is no mode
		return fs.FileMode(bits)
	}
	switch {
	case starts("diff --git "):
		p.git = true
		p.names[0], rest = cutName(rest)
		p.names[1], _ = cutName(rest)
	case starts("Index: "):
		p.names[0], _ = cutName(rest)
		p.names[1] = p.names[0]
	case starts("--- "):
		p.readName(0, rest)
	case starts("+++ "):
		p.readName(1, rest)
	case !p.git:
	case starts("old mode "):
		p.modes[0] = mode()
	case starts("new mode "):
		p.modes[1] = mode()
	case starts("new file mode "):
		p.modes[1], p.lacks[0] = mode(), true
	case starts("deleted file mode "):
		p.modes[0], p.lacks[1] = mode(), true
	case starts("rename from "):
		p.origin = "renamed"
	case starts("copy from "):
		p.origin = "copied"
	case starts("GIT binary patch"), starts("Binary files "):
		p.binary = true
	}
}

func (p *filePatch) readName(side int, text string) {
	name, stamp := cutName(text)
	when, err := time.Parse("2006-01-02 15:04:05 -0700", stamp)
	if err != nil {
		when, err = time.Parse(time.ANSIC, stamp) // as diff -c writes it in the C locale
	}
	if p.lacks[side] = name == devNull || err == nil && when.Unix() == 0; name != devNull {
		p.names[side] = name
	}
}

// cutName reads a name that is quoted, or ends at a tab, or else at a space.
func cutName(text string) (name, rest string) {
	text = strings.TrimLeft(text, " ")
	if quoted, err := strconv.QuotedPrefix(text); err == nil && text[0] == '"' {
		name, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
		return name, strings.TrimSpace(text[len(quoted):])
	}
	name, rest, found := strings.Cut(text, "\t")
	if !found {
		name, rest, _ = strings.Cut(text, " ")
	}
	return name, rest
}

// parseNumbers reads "first" or "first,second".
func parseNumbers(text string) (first, second int, paired, ok bool) {
	firstText, secondText, paired := strings.Cut(text, ",")
	a, errA := strconv.ParseUint(firstText, 10, 31)
	b, errB := strconv.ParseUint(secondText, 10, 31)
	return int(a), int(b), paired, errA == nil && (errB == nil || !paired)
}

// take adds the current line to a hunk, and heeds a "\ No newline" after it.
func (r *patchParser) take(h *hunk, mark byte, text string) {
	text = strings.TrimSuffix(text, "\n")
	if r.at++; strings.HasPrefix(r.peek(0), `\`) {
		r.at++
	} else {
		text += "\n"
	}
	h.lines = append(h.lines, markedLine{mark, text})
}

func (r *patchParser) unifiedHunk() (h hunk, err error) {
	ranges, heading, _ := strings.Cut(strings.TrimPrefix(r.peek(0), "@@ -"), "@@")
	oldRange, newRange, _ := strings.Cut(strings.TrimSpace(ranges), " +")
	var left [2]int
	for side, text := range []string{oldRange, newRange} {
		first, count, paired, ok := parseNumbers(text)
		if !ok {
			return h, r.malformed()
		}
		if left[side] = count; !paired {
			left[side] = 1
		}
		h.starts[side] = max(0, first-min(left[side], 1))
	}
	h.heading = strings.TrimSuffix(heading, "\n")
	for r.at++; left != [2]int{}; {
		line := r.peek(0)
		// Editors and mail drop the space before an empty line, and empty lines at the end.
		if line == "\n" || strings.HasPrefix(line, "\t") || line == "" && left[0] == left[1] && left[0] <= 3 {
			line = " " + line
		}
		if strings.IndexAny(line, " -+") != 0 {
			return h, r.malformed()
		}
		for side := range left {
			if line[0] != "+-"[side] {
				left[side]--
			}
		}
		if min(left[0], left[1]) < 0 {
			return h, r.malformed()
		}
		r.take(&h, line[0], line[1:])
	}
	return h, nil
}

func (r *patchParser) normalHunk() (h hunk, err error) {
	head := strings.TrimSuffix(r.peek(0), "\n")
	verb := strings.IndexAny(head, "acd")
	if verb < 0 {
		return h, r.malformed()
	}
	r.at++
	for side, text := range []string{head[:verb], head[verb+1:]} {
		first, last, _, ok := parseNumbers(text)
		if !ok {
			return h, r.malformed()
		}
		if h.starts[side] = first; head[verb] == "ad"[side] {
			continue
		}
		if h.starts[side] = max(0, first-1); side == 1 && r.peek(0) == "---\n" {
			r.at++
		}
		for range max(first, last) - first + 1 {
			text, marked := strings.CutPrefix(r.peek(0), "<>"[side:side+1])
			if !marked {
				return h, r.malformed()
			}
			r.take(&h, "-+"[side], strings.TrimPrefix(text, " "))
		}
	}
	return h, nil
}

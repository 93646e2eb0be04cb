package text

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const headOptions getopt.Spec = "c|bytes= n|lines= q|quiet|silent v|verbose z|zero-terminated"

// parseHead also takes the older form, head -5.
func parseHead(args []string) (getopt.Args, error) {
	if len(args) > 0 && strings.HasPrefix(args[0], "-") {
		if count, letters := cutDigits(args[0][1:]); count != "" {
			args = slices.Concat(modernCount(count, letters), args[1:])
		}
	}
	return headOptions.Parse(args)
}

// modernCount spells a count and the letters after it as options.
func modernCount(count, letters string) []string {
	options := []string{"-n", count}
	for _, letter := range letters {
		switch letter {
		case 'l':
		case 'c':
			options[0] = "-c"
		case 'b', 'k', 'm':
			options[0], options[1] = "-c", count+string(letter)
		default:
			options = append(options, "-"+string(letter))
		}
	}
	return options
}

// A portion is how much of an input head or tail wants.
type portion struct {
	count int64
	bytes bool
	sign  byte // '+', '-' or 0
	end   byte
}

func parsePortion(j *job.Job) (portion, error) {
	option := cmp.Or(j.Flags.Last("c", "n"), "n")
	p := portion{bytes: option == "c", end: lineEnd(j)}
	text := j.ValueOr(option, "10")
	if strings.IndexAny(text, "+-") == 0 {
		p.sign, text = text[0], strings.TrimPrefix(text, "-")
	}
	var ok bool
	if p.count, ok = job.ParseCount(text, 10); ok {
		return p, nil
	}
	if p.bytes {
		return p, job.Fatalf("invalid number of bytes: %s", job.Curly(text))
	}
	return p, job.Fatalf("invalid number of lines: %s", job.Curly(text))
}

// consumeFirst passes the portion at the start of the input to use.
func (p portion) consumeFirst(in *job.Input, use func([]byte)) {
	for left := p.count; left > 0 && len(in.Peek()) > 0; {
		piece := in.Peek()
		if p.bytes {
			piece = piece[:min(left, int64(len(piece)))]
			left -= int64(len(piece))
		} else if i := bytes.IndexByte(piece, p.end); i >= 0 {
			piece = piece[:i+1]
			left--
		}
		use(piece)
		in.Discard(len(piece))
	}
}

// startOfLast returns where the portion at the end of data starts.
func (p portion) startOfLast(data []byte) int {
	if p.bytes {
		return int(max(0, int64(len(data))-p.count))
	}
	start := len(data)
	for left := p.count; left > 0 && start > 0; left-- {
		start = bytes.LastIndexByte(data[:start-1], p.end) + 1
	}
	return start
}

// keepLast returns the portion at the end of the input, and passes all before it to use.
func (p portion) keepLast(in *job.Input, use func([]byte)) []byte {
	var held []byte
	release := func() int {
		start := p.startOfLast(held)
		use(held[:start])
		held = append(held[:0], held[start:]...)
		return len(held)
	}
	kept := 0
	for chunk := range in.Chunks() {
		// Waiting for the buffer to double keeps a large portion from costing quadratic time.
		if held = append(held, chunk...); len(held) > 2*kept || kept < 4096 {
			kept = release()
		}
	}
	release()
	return held
}

// A titler prints the names of the inputs of head and tail.
type titler struct {
	*job.Job
	started bool
}

func (t *titler) title(name string) {
	if last := t.Flags.Last("q", "v"); last == "q" || last == "" && len(t.Operands) < 2 {
		return
	}
	if t.started {
		t.PutByte('\n')
	}
	t.started = true
	t.Print("==> ", shownName(name), " <==\n")
}

func shownName(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}

func (t *titler) each(show func(*job.Input)) {
	for in, err := range t.Inputs(t.Operands) {
		if err != nil {
			t.Failf("%v", cannotOpen(in.Name, err))
			continue
		}
		t.title(in.Name)
		if show(in); !t.Stopped() {
			t.Check(in.Err(), "error reading", shownName(in.Name))
		}
	}
}

func head(j *job.Job) error {
	p, err := parsePortion(j)
	if err != nil {
		return err
	}
	t := titler{Job: j}
	t.each(func(in *job.Input) {
		if p.sign == '-' {
			p.keepLast(in, j.Put)
			return
		}
		p.consumeFirst(in, j.Put)
		in.GiveBack()
	})
	return nil
}

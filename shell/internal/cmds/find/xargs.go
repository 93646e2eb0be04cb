package find

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// The exit statuses of xargs.
const (
	someFailed = 123
	aborted    = 124
	killed     = 125
	cannotRun  = 126
	notFound   = 127
)

// maxParallel bounds -P, and is what -P 0 means.
const maxParallel = 64

func xargsCommand() command.Command {
	return job.Definition{
		Name: "xargs",
		Options: "+ 0|null a|arg-file= d|delimiter= E= e|eof? I= i|replace? L= l|max-lines? n|max-args= P|max-procs= " +
			"r|no-run-if-empty s|max-chars= t|verbose x|exit",
		Run: xargs,
	}.Command()
}

// A builder puts items together into command lines.
type builder struct {
	*job.Job
	command []string
	// At most one of placeholder, maxLines and maxArgs is set.
	placeholder                 string
	maxLines, maxArgs, maxBytes int
	parallel                    int
	runner                      *runner
}

func xargs(j *job.Job) error {
	b := &builder{Job: j, command: j.Operands, maxBytes: maxCommandLine, parallel: 1}
	if len(b.command) == 0 {
		b.command = []string{"echo"}
	}
	for _, o := range j.Flags.Options {
		if err := b.set(o); err != nil {
			return err
		}
	}
	if lineSize(b.command...) > b.maxBytes {
		return job.Fatalf("cannot fit single argument within argument list size limit")
	}
	name, _ := j.Flags.Value("a")
	name = cmp.Or(name, "-")
	in, err := j.OpenInput(name)
	if err != nil {
		return job.Fatalf("Cannot open input file %v", fileError(name, err))
	}
	defer in.Close()
	items, err := newItemReader(j, in, b.placeholder != "")
	if err != nil {
		return err
	}
	b.runner = newRunner(j, b.parallel, name != "-")
	defer b.runner.wait()
	if b.placeholder != "" {
		return b.substitute(items)
	}
	return b.gather(items)
}

func (b *builder) set(o getopt.Option) (err error) {
	switch o.Name {
	case "I", "i":
		b.displace("--replace/-I/-i", &b.maxLines, &b.maxArgs)
		b.placeholder = cmp.Or(o.Value, "{}")
	case "L", "l":
		b.displace(map[string]string{"L": "-L", "l": "--max-lines/-l"}[o.Name], nil, &b.maxArgs)
		b.maxLines, err = parseLimit(o.Name, cmp.Or(o.Value, "1"), 1)
	case "n":
		count, err := parseLimit(o.Name, o.Value, 1)
		if err == nil && (count > 1 || b.placeholder == "") {
			b.displace("--max-args/-n", &b.maxLines, nil)
			b.maxArgs = count
		}
		return err
	case "s":
		b.maxBytes, err = parseLimit(o.Name, o.Value, 1)
		b.maxBytes = min(b.maxBytes, 16*maxCommandLine)
	case "P":
		b.parallel, err = parseLimit(o.Name, o.Value, 0)
		b.parallel = min(cmp.Or(b.parallel, maxParallel), maxParallel)
	}
	return err
}

// displace drops, with a warning, the earlier options that conflict with a new one. Only
// -I passes both limits, and it does not conflict with itself.
func (b *builder) displace(option string, lines, args *int) {
	var earlier string
	switch {
	case lines != nil && *lines > 0:
		earlier, *lines = "--max-lines", 0
	case args != nil && *args > 0:
		earlier, *args = "--max-args", 0
	case b.placeholder != "" && (lines == nil || args == nil):
		earlier, b.placeholder = "--replace", ""
	default:
		return
	}
	b.Warnf("warning: options %s and %s are mutually exclusive, ignoring previous %s value", earlier, option, earlier)
}

func parseLimit(option, text string, least int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, job.Usagef("invalid number \"%s\" for -%s option", text, option)
	}
	if n < least {
		return 0, job.Usagef("value %s for -%s option should be >= %d", text, option, least)
	}
	return n, nil
}

// substitute runs the command once for each item, which takes the placeholder's place.
func (b *builder) substitute(items *itemReader) error {
	for {
		item, _, err := items.next(b.maxBytes)
		if err != nil {
			return ignoreEOF(err)
		}
		args := []string{b.command[0]}
		for _, arg := range b.command[1:] {
			args = append(args, strings.ReplaceAll(arg, b.placeholder, item))
		}
		if lineSize(args...) > b.maxBytes {
			return job.Fatalf("argument list too long")
		}
		if !b.runner.start(args) {
			return nil
		}
	}
}

// gather runs the command with as many items as the limits allow.
func (b *builder) gather(items *itemReader) error {
	var pending []string
	room := b.maxBytes - lineSize(b.command...)
	size, lines, ran := 0, 0, false
	run := func() bool {
		args := slices.Concat(b.command, pending)
		pending, size, lines, ran = nil, 0, 0, true
		return b.runner.start(args)
	}
	for {
		item, endsLine, err := items.next(room)
		if err != nil {
			if len(pending) > 0 || !ran && !b.Flags.Has("r") && errors.Is(err, io.EOF) {
				run()
			}
			return ignoreEOF(err)
		}
		if size+lineSize(item) > room {
			if b.maxLines > 0 || b.maxArgs > 0 && b.Flags.Has("x") {
				return job.Fatalf("argument list too long")
			}
			if !run() {
				return nil
			}
		}
		if pending, size = append(pending, item), size+lineSize(item); endsLine {
			lines++
		}
		if (len(pending) == b.maxArgs || b.maxLines > 0 && lines == b.maxLines) && !run() {
			return nil
		}
	}
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

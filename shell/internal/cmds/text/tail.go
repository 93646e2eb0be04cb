package text

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const tailOptions getopt.Spec = "# c|bytes= n|lines= f follow? F retry s|sleep-interval= " +
	"q|quiet|silent v|verbose z|zero-terminated"

// parseTail also takes the older forms, tail -5 and tail +5, before at most one file.
func parseTail(args []string) (getopt.Args, error) {
	alone := len(args) == 1 || len(args) == 2 && (args[1] == "-" || !strings.HasPrefix(args[1], "-"))
	if alone && strings.IndexAny(args[0], "+-") == 0 {
		if count, letters := cutDigits(args[0][1:]); count != "" && strings.Trim(letters, "bclf") == "" {
			args = slices.Concat(modernCount(args[0][:1]+count, letters), args[1:])
		}
	}
	return tailOptions.Parse(args)
}

func tail(j *job.Job) error {
	if digits, given := j.Flags.Value("#"); given {
		return job.Fatalf("option used in invalid context -- %c", digits[0])
	}
	p, err := parsePortion(j)
	if err != nil {
		return err
	}
	t := &titler{Job: j}
	if j.Flags.Has("f", "F", "follow") && slices.ContainsFunc(j.Operands, func(name string) bool { return name != "-" }) {
		return follow(t, p)
	}
	t.each(func(in *job.Input) { showTail(j, in, p) })
	return nil
}

func showTail(j *job.Job, in *job.Input, p portion) {
	if p.sign != '+' {
		in.Skip(p.distanceToLast(in))
		j.Put(p.keepLast(in, func([]byte) {}))
		return
	}
	if p.count--; p.bytes {
		in.Skip(p.count)
	} else {
		p.consumeFirst(in, func([]byte) {})
	}
	for chunk := range in.Chunks() {
		j.Put(chunk)
	}
}

// distanceToLast returns how much of a regular file lies well before the portion at its
// end. It reads backwards, so that a large file costs no more than a small one.
func (p portion) distanceToLast(in *job.Input) int64 {
	file, attr, ok := in.Regular()
	if !ok {
		return 0
	}
	origin, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0
	}
	if p.bytes {
		return max(0, attr.Size-origin-p.count)
	}
	block := make([]byte, 64<<10)
	var lines int64
	for at := attr.Size - int64(len(block)); at > origin; at -= int64(len(block)) {
		if n, _ := file.ReadAt(block, at); n < len(block) {
			return 0 // reading from the start meets the error again
		}
		if lines += int64(bytes.Count(block, []byte{p.end})); lines > p.count {
			return at - origin
		}
	}
	return 0
}

// A follower is tail -f.
type follower struct {
	*titler
	byName, retry bool
	shown         *followed
}

// A followed file is closed while it is missing.
type followed struct {
	name string
	file command.File
	attr mounts.Attr
}

func follow(t *titler, p portion) error {
	pause, err := strconv.ParseFloat(t.ValueOr("s", "0.1"), 64)
	if err != nil || pause < 0 {
		return job.Fatalf("invalid number of seconds: %s", job.Curly(t.ValueOr("s", "")))
	}
	how, err := job.Choose("--follow", cmp.Or(t.ValueOr("follow", ""), "descriptor"), "descriptor name")
	if err != nil {
		return err
	}
	f := follower{titler: t, byName: how == "name" || t.Flags.Has("F"), retry: t.Flags.Has("F", "retry")}
	var files []*followed
	for _, name := range t.Operands {
		if file := f.start(name, p); file != nil {
			files = append(files, file)
			defer file.close()
		}
	}
	if len(files) == 0 && t.Status != 0 {
		return job.Fatalf("no files remaining")
	}
	ticker := time.NewTicker(max(time.Millisecond, time.Duration(pause*float64(time.Second))))
	defer ticker.Stop()
	for len(files) > 0 && !t.Stopped() {
		for _, file := range files {
			f.poll(file)
		}
		t.Flush()
		select {
		case <-ticker.C:
		case <-t.Ctx.Done():
		}
	}
	return nil
}

// start shows the end of a file, and returns it if it is worth following.
func (f *follower) start(name string, p portion) *followed {
	in, err := f.Open(name)
	if err != nil {
		if f.Failf("%v", cannotOpen(name, err)); f.retry {
			return &followed{name: name}
		}
		return nil
	}
	f.title(name)
	showTail(f.Job, in, p)
	file, attr, regular := in.Regular()
	if !f.Check(in.Err(), "error reading", name) || !regular || name == "-" {
		in.Close()
		return nil
	}
	f.shown = &followed{name, file, attr}
	return f.shown
}

func (w *followed) close() {
	if w.file != nil {
		w.file.Close()
		w.file = nil
	}
}

func (f *follower) poll(w *followed) {
	if w.file != nil {
		f.showGrowth(w)
	}
	if !f.byName && w.file != nil {
		return
	}
	attr, err := f.FS.Stat(w.name)
	switch {
	case err != nil && w.file != nil:
		f.Warnf("%s has become inaccessible: %s", command.Quote(w.name), command.Describe(err))
		w.close()
	case err == nil && w.file == nil:
		f.reopen(w, attr, "appeared")
	case err == nil && attr.Ino != w.attr.Ino:
		f.reopen(w, attr, "been replaced")
	}
}

func (f *follower) reopen(w *followed, attr mounts.Attr, event string) {
	if file, err := f.FS.OpenFile(w.name, os.O_RDONLY, 0); err == nil {
		w.close()
		w.file, w.attr = file, attr
		f.Warnf("%s has %s;  following new file", command.Quote(w.name), event)
	}
}

func (f *follower) showGrowth(w *followed) {
	attr, statErr := w.file.Attr()
	at, err := w.file.Seek(0, io.SeekCurrent)
	if err = cmp.Or(statErr, err); err == nil && attr.Size < at {
		f.Warnf("%s: file truncated", command.QuoteIfNeeded(w.name))
		at, err = w.file.Seek(0, io.SeekStart)
	}
	if err == nil && attr.Size > at {
		if f.shown != w {
			f.shown = w
			f.title(w.name)
		}
		err, _ = f.Copy(f.Out, w.file, attr.Size-at) // Out keeps its error
	}
	f.Check(err, "error reading", w.name)
}

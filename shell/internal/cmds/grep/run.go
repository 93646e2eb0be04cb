package grep

import (
	"errors"
	"io"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
)

const (
	statusFound = iota
	statusNotFound
	statusTrouble
)

// Files are fetched in batches, since each call is a round trip.
const (
	batchFiles   = 256
	batchBytes   = 4 << 20
	maxBatchFile = 256 << 10
	unknownSize  = maxBatchFile / 4
)

// A target is one input.
type target struct {
	path   string // "-" is standard input
	label  string
	named  bool // show the label beside each line
	binary binaryPolicy
	// attr is known for files that a walk found.
	attr *mounts.Attr
}

// A run is what grep and rg have in common: it searches the inputs that it is given, in
// order, and sums up.
type run struct {
	proc  *command.Proc
	query query
	out   printer
	// finish reports on an input that has been searched.
	finish func(target, *search)
	// unreadable reports an input that could not be.
	unreadable func(label string, err error)

	output     *mounts.Attr // of standard output, if that is a regular file
	queue      []target
	queuedSize int64
	fetching   batch
	found      bool
	failed     bool
	silent     bool // about files that cannot be read
}

func (r *run) init(p *command.Proc) {
	r.proc = p
	r.query.terminator, r.query.maxCount = '\n', unlimited
	r.out.query, r.out.To = &r.query, p.Stdout
	if attr, ok := regularFile(p.Stdout); ok {
		r.output = &attr
	}
}

func regularFile(stream any) (mounts.Attr, bool) {
	if file, ok := stream.(command.File); ok {
		attr, err := file.Attr()
		return attr, err == nil && attr.Mode.IsRegular()
	}
	return mounts.Attr{}, false
}

// stopped reports whether there is no point in searching further.
func (r *run) stopped() bool {
	return !r.out.ok() || r.found && r.query.report == reportNothing && !r.query.tallies || r.proc.Ctx.Err() != nil
}

// fail reports on a file in its turn.
func (r *run) fail(label string, err error) {
	r.drain()
	r.report(label, err)
}

// report is fail for the file whose turn it is.
func (r *run) report(label string, err error) {
	if r.stopped() {
		return
	}
	if r.failed = true; !r.silent {
		r.out.Flush()
		r.unreadable(label, err)
	}
}

func (r *run) add(t target) {
	if t.path == "-" {
		r.drain()
		r.stream(t, r.proc.Stdin)
		return
	}
	if r.isOutput(t) {
		r.fail(t.label, errors.New("input file is also the output"))
		return
	}
	r.queue = append(r.queue, t)
	if t.attr == nil {
		r.queuedSize += unknownSize
	} else {
		r.queuedSize += min(t.attr.Size, maxBatchFile)
	}
	if len(r.queue) == batchFiles || r.queuedSize >= batchBytes {
		r.advance()
	}
}

// isOutput guards against a search that feeds on its own results without end.
func (r *run) isOutput(t target) bool {
	if r.output == nil || r.query.report != reportLines || r.query.maxCount == 1 {
		return false
	}
	if t.attr != nil {
		return t.attr.SameFile(*r.output)
	}
	attr, err := r.proc.FS.Stat(t.path)
	return err == nil && attr.SameFile(*r.output)
}

// A batch is files whose content is on its way.
type batch struct {
	targets  []target
	contents chan []command.Content
}

func (r *run) fetch(targets []target) batch {
	if len(targets) == 0 || r.stopped() {
		return batch{}
	}
	paths, opts := make([]string, len(targets)), command.ReadOptions{Limit: maxBatchFile, Listed: true}
	for i, t := range targets {
		paths[i] = t.path
		opts.Listed = opts.Listed && t.attr != nil && t.attr.Mode.IsRegular()
	}
	b := batch{targets, make(chan []command.Content, 1)}
	go func() { b.contents <- r.proc.FS.ReadFiles(paths, opts) }()
	return b
}

// drain searches all that has been added.
func (r *run) drain() {
	r.advance()
	r.advance()
}

// advance sends for the queued files, and meanwhile searches those that it sent for last time.
func (r *run) advance() {
	var contents []command.Content
	arrived := r.fetching
	if arrived.contents != nil {
		contents = <-arrived.contents
	}
	r.fetching, r.queue, r.queuedSize = r.fetch(r.queue), nil, 0
	for i, content := range contents {
		switch t := arrived.targets[i]; {
		case r.stopped():
		case content.Err != nil:
			r.report(t.label, content.Err)
		case content.Skipped:
			r.open(t)
		default:
			r.search(t, records.FromBytes(content.Data), int64(len(content.Data)))
		}
	}
}

func (r *run) open(t target) {
	file, err := r.proc.FS.OpenFile(t.path, os.O_RDONLY, 0)
	if err != nil {
		r.report(t.label, err)
		return
	}
	defer file.Close()
	r.stream(t, file)
}

func (r *run) stream(t target, source io.Reader) {
	if r.stopped() {
		return
	}
	in := records.NewReader(r.proc.Ctx, source)
	in.Waiting = r.out.Flush
	size := int64(math.MaxInt64 - 1)
	if r.out.initialTab {
		if attr, ok := regularFile(source); ok {
			size = attr.Size
		}
	}
	if r.search(t, in, size); t.path == "-" && r.query.maxCount != unlimited {
		in.GiveBack()
	}
}

func (r *run) search(t target, in *records.Reader, size int64) {
	r.out.name, r.out.usedInFile = "", false
	if t.named {
		r.out.name = t.label
	}
	if r.out.initialTab {
		if r.out.lineNumbers {
			size++
		}
		r.out.numberWidth = len(strconv.FormatInt(size, 10))
	}
	s := search{query: &r.query, out: &r.out, binary: t.binary}
	if err := s.run(in); err != nil {
		r.report(t.label, err)
	}
	if r.out.ok() && r.proc.Ctx.Err() == nil {
		r.finish(t, &s)
	}
}

// listFile prints the name of a file, if the report is a list and it belongs there.
func (r *run) listFile(t target, matched bool) {
	if r.query.report == reportFilesWith && matched || r.query.report == reportFilesWithout && !matched {
		r.out.name = t.label
		r.out.fileName("\n")
	}
}

// status searches what is still queued, and returns the exit status.
func (r *run) status() int {
	r.drain()
	r.out.Flush()
	switch {
	case r.proc.Ctx.Err() != nil:
		return statusTrouble
	case r.out.Err != nil:
		return r.proc.WriteError(statusTrouble, r.out.Err)
	case r.out.matchErr != nil:
		r.proc.Errorf("%v", r.out.matchErr)
		return statusTrouble
	case r.found && (!r.failed || r.query.report == reportNothing):
		return statusFound
	case r.failed:
		return statusTrouble
	}
	return statusNotFound
}

// splitPattern takes the pattern from the operands, unless options give the patterns.
func splitPattern(args getopt.Args) (patterns, paths []string) {
	if args.Has("e", "f", "files", "type-list") || len(args.Operands) == 0 {
		return args.Values("e"), args.Operands
	}
	return args.Operands[:1], args.Operands[1:]
}

// readLines returns the lines of a file of patterns.
func readLines(p *command.Proc, name string) ([]string, error) {
	data, err := records.ReadFile(p, name)
	if len(data) == 0 {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(string(data), "\n"), "\n"), err
}

// parseCount reads a number that may not be negative; one too large is as good as endless.
func parseCount(text string) (int, bool) {
	n, err := strconv.Atoi(text)
	return n, n >= 0 && (err == nil || errors.Is(err, strconv.ErrRange))
}

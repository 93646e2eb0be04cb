package text

import (
	"cmp"
	"crypto/rand"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const sortOptions getopt.Spec = "b|ignore-leading-blanks d|dictionary-order f|ignore-case " +
	"g|general-numeric-sort i|ignore-nonprinting M|month-sort h|human-numeric-sort n|numeric-sort " +
	"R|random-sort r|reverse sort= V|version-sort c C check? files0-from= k|key= m|merge o|output= " +
	"s|stable S|buffer-size= t|field-separator= T|temporary-directory= parallel= u|unique z|zero-terminated"

const (
	sortTrouble = 2
	// sortMemory is how much sort holds before it spills to temporary files. -S can lower it.
	sortMemory = 48 << 20
	// recordCost is about what a line costs beyond its text.
	recordCost = 64
)

// A sorter is one run of sort.
type sorter struct {
	*job.Job
	*ordering
	end    byte
	memory int64
	// spilled names the temporary files, each of which holds a sorted run.
	spilled []string
}

func sortLines(j *job.Job) error {
	order, err := parseOrdering(j)
	if err != nil {
		return err
	}
	names, err := listedOperands(j)
	if err != nil {
		return err
	}
	s := sorter{Job: j, ordering: order, end: lineEnd(j)}
	if s.memory, err = sortBudget(j); err != nil {
		return err
	}
	if j.Flags.Has("c", "C", "check") {
		return s.check(job.OrStdin(names))
	}
	defer s.removeSpilled()
	return s.sort(job.OrStdin(names))
}

func sortBudget(j *job.Job) (int64, error) {
	text := j.ValueOr("S", "100%")
	unit := "K"
	if text == "" || !isDigit(text[len(text)-1]) {
		unit = ""
	}
	size, ok := job.ParseCount(strings.NewReplacer("%", "G", "g", "G", "b", "").Replace(text)+unit, 10)
	if !ok {
		return 0, job.Fatalf("invalid -S argument '%s'", text)
	}
	return min(max(size, 64<<10), sortMemory), nil
}

func (s *sorter) sort(names []string) error {
	var sources []source
	if s.Flags.Has("m") && !s.Flags.Has("o") {
		return s.mergeFiles(names, nil)
	}
	held, err := s.read(names)
	if err != nil {
		return err
	}
	for _, run := range held {
		sources = append(sources, sliceSource(run))
	}
	return s.mergeFiles(s.spilled, sources)
}

// read returns the sorted runs that fit in memory, and spills the others.
func (s *sorter) read(names []string) ([][]record, error) {
	var runs [][]record
	var lines []record
	var block []byte
	var used int64
	for in, err := range s.Inputs(names) {
		if err != nil {
			return nil, job.Fatalf("cannot read: %v", job.FileError(in.Name, err))
		}
		for line := range in.Lines(s.end) {
			if len(line) > cap(block)-len(block) {
				block = make([]byte, 0, max(len(line), min(2*cap(block), 1<<20), 4096))
			}
			block = append(block, line...)
			lines = append(lines, s.record(block[len(block)-len(line):]))
			if used += int64(len(line)) + recordCost; used > s.memory {
				if err := s.spill(append(runs, s.sorted(lines)...)); err != nil {
					return nil, err
				}
				runs, lines, used = nil, lines[:0], 0
			}
		}
		if err := readError(in); err != nil {
			return nil, job.Fatalf("read failed: %v", err)
		}
		if s.Flags.Has("m") {
			runs, lines = append(runs, lines), nil
		}
	}
	return append(runs, s.sorted(lines)...), s.Ctx.Err()
}

// sorted sorts lines as one run or, if they are many, as several side by side.
func (s *sorter) sorted(lines []record) [][]record {
	if s.Flags.Has("m") || len(lines) == 0 {
		return [][]record{lines}
	}
	parts := min(runtime.GOMAXPROCS(0), 4, 1+len(lines)/8192)
	runs := slices.Collect(slices.Chunk(lines, (len(lines)+parts-1)/parts))
	var group sync.WaitGroup
	for _, run := range runs {
		group.Go(func() { s.sortRun(run, make([]record, len(run)/2)) })
	}
	group.Wait()
	return runs
}

// sortRun is a merge sort: it is stable, and compares less often than the library's.
func (o *ordering) sortRun(run, spare []record) {
	if len(run) < 2 {
		return
	}
	middle := len(run) / 2
	o.sortRun(run[:middle], spare)
	o.sortRun(run[middle:], spare)
	if o.compare(&run[middle-1], &run[middle]) <= 0 {
		return
	}
	left := spare[:copy(spare, run[:middle])]
	for from, to := 0, 0; from < len(left); to++ {
		if middle < len(run) && o.compare(&run[middle], &left[from]) < 0 {
			run[to] = run[middle]
			middle++
		} else {
			run[to] = left[from]
			from++
		}
	}
}

func (s *sorter) spill(runs [][]record) error {
	dir := s.ValueOr("T", cmp.Or(s.Getenv("TMPDIR"), "/tmp"))
	name := dir + "/sort" + rand.Text()[:10]
	file, err := s.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return job.Cannot(err, "cannot create temporary file in", dir)
	}
	s.spilled = append(s.spilled, name)
	var sources []source
	for _, run := range runs {
		sources = append(sources, sliceSource(run))
	}
	return s.WriteTo(file, name, func() { s.merge(sources) })
}

func (s *sorter) removeSpilled() {
	for _, name := range s.spilled {
		_ = s.FS.Unlink(name) // the result is out, and does not depend on this
	}
}

// A source yields sorted records, each valid until the next, and then nil.
type source func() *record

func sliceSource(run []record) source {
	return func() *record {
		if len(run) == 0 {
			return nil
		}
		next := &run[0]
		run = run[1:]
		return next
	}
}

func (s *sorter) inputSource(in *job.Input) source {
	var current record
	return func() *record {
		line, ok := in.Line(s.end)
		if !ok {
			return nil
		}
		current = s.record(line)
		return &current
	}
}

// mergeFiles writes the result from sorted files and the sources that come after them.
func (s *sorter) mergeFiles(names []string, later []source) error {
	var inputs []*job.Input
	var sources []source
	for _, name := range names {
		in, err := s.Open(name)
		if err != nil {
			return job.Fatalf("cannot read: %v", job.FileError(name, err))
		}
		defer in.Close()
		inputs, sources = append(inputs, in), append(sources, s.inputSource(in))
	}
	sources = append(sources, later...)
	if name, given := s.Flags.Value("o"); !given {
		s.merge(sources)
	} else if file, err := s.Create(name, os.O_TRUNC); err != nil {
		return job.Fatalf("open failed: %v", job.FileError(name, err))
	} else if err := s.WriteTo(file, name, func() { s.merge(sources) }); err != nil {
		return err
	}
	for _, in := range inputs {
		if err := readError(in); err != nil {
			return job.Fatalf("read failed: %v", err)
		}
	}
	return nil
}

// merge writes the records of all sources in order. Of equal ones, the earlier source's go first.
func (s *sorter) merge(sources []source) {
	next := s.merged(sources)
	var last record
	for r, first := next(), true; r != nil; r, first = next(), false {
		if s.unique {
			if !first && s.compare(&last, r) == 0 {
				continue
			}
			last.keep(r)
		}
		s.PutLine(r.line, s.end)
	}
}

// merged joins sources pairwise, which makes a tournament tree.
func (o *ordering) merged(sources []source) source {
	switch len(sources) {
	case 0:
		return sliceSource(nil)
	case 1:
		return sources[0]
	}
	sides := [2]source{o.merged(sources[:len(sources)/2]), o.merged(sources[len(sources)/2:])}
	heads := [2]*record{1: sides[1]()}
	taken := 0
	return func() *record {
		heads[taken] = sides[taken]()
		if taken = 0; heads[0] == nil || heads[1] != nil && o.compare(heads[1], heads[0]) < 0 {
			taken = 1
		}
		return heads[taken]
	}
}

func (s *sorter) check(names []string) error {
	how, err := job.Choose("--check", cmp.Or(s.ValueOr("check", ""), "diagnose-first"), "quiet|silent diagnose-first")
	if err != nil {
		return err
	}
	if len(names) > 1 {
		return job.Fatalf("extra operand %s not allowed with -c", command.Quote(names[1]))
	}
	in, err := s.Open(names[0])
	if err != nil {
		return job.Fatalf("open failed: %v", job.FileError(names[0], err))
	}
	defer in.Close()
	var last record
	number := 0
	for line := range in.Lines(s.end) {
		r := s.record(line)
		order := s.compare(&last, &r)
		if number++; number > 1 && (order > 0 || order == 0 && s.unique) {
			if s.Status = 1; how != "quiet" && !s.Flags.Has("C") {
				s.Warnf("%s:%d: disorder: %s", in.Name, number, line)
			}
			return nil
		}
		last.keep(&r)
	}
	return readError(in)
}

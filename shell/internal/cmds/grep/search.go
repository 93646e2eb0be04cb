package grep

import (
	"bytes"

	"github.com/mirage-mount/mirage-mount/shell/internal/records"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

// A report is what to print of a search.
type report uint8

const (
	reportLines report = iota
	reportCount
	reportMatchCount
	reportFilesWith
	reportFilesWithout
	reportNothing
)

// A binaryPolicy says what to do with a file that holds a NUL.
type binaryPolicy uint8

const (
	binarySummarize binaryPolicy = iota // say only that it matches
	binarySkip
	binaryText
)

const unlimited = -1

// A query says which lines to select, and what to make of them.
type query struct {
	re            *regex.Regexp
	invert        bool
	multiline     bool // a match may span lines
	terminator    byte
	report        report
	maxCount      int
	before, after int
	passthru      bool // every line is context
	tallies       bool // count every match, whatever the report
}

// A search is a query's progress through one input. Its positions are indexes into data.
type search struct {
	*query
	out    *printer
	binary binaryPolicy

	data      []byte // whole lines: some kept for context, then those not yet searched
	offset    int64  // of data within the input
	next      int    // the first line not yet searched
	printed   int    // the end of what was printed; negative if that lies before data
	numbered  int    // a position whose line number is known
	number    int
	owedAfter int

	selected     int
	matches      int
	matchedLines int
	finished     bool  // no more lines are to be selected
	nulOffset    int64 // negative while the input looks like text
	withheld     bool  // a selected line was not printed, since it is binary
}

// run searches the whole of in, or as much as the report needs.
func (s *search) run(in *records.Reader) error {
	s.number, s.printed, s.nulOffset, s.finished = 1, -1, -1, s.maxCount == 0
	if s.passthru {
		s.printed, s.owedAfter = 0, s.after
	}
	for examined := 0; (!s.finished || s.owedAfter > 0) && s.out.ok(); {
		in.Fill()
		for s.multiline && in.Fill() {
			continue
		}
		data := in.Data()
		nul := s.findNUL(data, examined)
		if err := s.selectText(data, nul); err != nil {
			return err
		}
		if nul >= 0 && (s.finished && s.owedAfter == 0 || !s.turnBinary(data, nul)) {
			break
		}
		if s.data = data; !in.Drained() {
			last := bytes.LastIndexByte(data[examined:], s.terminator)
			if last < 0 {
				examined = len(data)
				continue
			}
			s.data = data[:examined+last+1]
		}
		if err := s.selectLines(); err != nil {
			return err
		}
		if in.Drained() || s.finished && s.owedAfter == 0 {
			in.Discard(s.next)
			break
		}
		dropped := s.advance()
		in.Discard(dropped)
		examined = len(data) - dropped
	}
	return in.Err()
}

// findNUL returns where the new part of data shows that it is binary, or -1.
func (s *search) findNUL(data []byte, examined int) int {
	if s.binary == binaryText || s.terminator == 0 {
		return -1
	}
	if i := bytes.IndexByte(data[examined:], 0); i >= 0 {
		return examined + i
	}
	return -1
}

// selectText searches the blocks before the one that holds a first NUL. The real tools read
// block by block, so a log that is damaged near its end is still text up to there.
func (s *search) selectText(data []byte, nul int) error {
	const block = 64 << 10
	if nul < 0 || s.nulOffset >= 0 {
		return nil
	}
	blockStart := max(0, nul-int((s.offset+int64(nul))%block))
	end := bytes.LastIndexByte(data[:blockStart], s.terminator) + 1
	if end <= s.next {
		return nil
	}
	s.data = data[:end]
	return s.selectLines()
}

// turnBinary acts on a NUL in data, and reports whether to go on.
func (s *search) turnBinary(data []byte, nul int) bool {
	if s.nulOffset < 0 {
		s.nulOffset, s.owedAfter = s.offset+int64(nul), 0
	}
	// A NUL ends a line, so that a file of zeros is not one line to hold in memory.
	for i := nul; i < len(data) && s.binary == binarySummarize; i++ {
		if data[i] == 0 {
			data[i] = s.terminator
		}
	}
	return s.binary == binarySummarize
}

// advance moves past all of data but the lines that may yet be context, and returns how far.
func (s *search) advance() int {
	keep := s.contextStart(len(s.data))
	if s.out.lineNumbers {
		s.numberOf(keep)
	}
	s.offset += int64(keep)
	s.next, s.printed, s.numbered = len(s.data)-keep, max(s.printed-keep, -1), 0
	return keep
}

func (s *search) selectLines() error {
	for s.next < len(s.data) && !s.finished && s.out.ok() {
		start, end, err := s.findLines()
		if err != nil {
			return err
		}
		for s.invert && s.next < start && !s.finished {
			from := s.next
			s.next = s.lineEnd(from)
			s.selectRange(from, s.next)
		}
		if s.finished {
			break
		}
		if s.next = end; !s.invert && start < end {
			s.selectRange(start, end)
		}
	}
	s.printAfter(len(s.data))
	return nil
}

// findLines returns the next line with a match, or the empty range at the end of data.
func (s *search) findLines() (start, end int, err error) {
	if s.multiline {
		return s.findSpan()
	}
	start, end, err = s.re.FindLine(s.data[s.next:], s.terminator)
	if start < 0 {
		return len(s.data), len(s.data), err
	}
	return s.next + start, min(s.next+end+1, len(s.data)), nil
}

// findSpan returns the lines that the next match touches, and those of any match that
// starts within them.
func (s *search) findSpan() (start, end int, err error) {
	from, to, err := s.re.Find(s.data, s.next)
	if from < 0 || from == len(s.data) && s.data[from-1] == s.terminator {
		return len(s.data), len(s.data), err
	}
	start = bytes.LastIndexByte(s.data[:from], s.terminator) + 1
	for {
		end = max(end, s.lineEnd(max(from, to-1)))
		if to = max(to, from+1); to >= end {
			return start, end, nil
		}
		if from, to, err = s.re.Find(s.data, to); from < 0 || from >= end {
			return start, end, err
		}
	}
}

func (s *search) lineEnd(at int) int {
	if i := bytes.IndexByte(s.data[at:], s.terminator); i >= 0 {
		return at + i + 1
	}
	return len(s.data)
}

func (s *search) selectRange(start, end int) {
	s.selected++
	s.finished = s.selected == s.maxCount
	if s.tallies || s.report == reportMatchCount {
		s.out.eachMatch(s.text(start, end), func([]int) { s.matches++ })
		s.matchedLines += bytes.Count(s.data[start:end-1], []byte{s.terminator}) + 1
	}
	switch {
	case s.report == reportCount, s.report == reportMatchCount:
	case s.report != reportLines:
		s.finished = s.finished || !s.tallies
	case s.nulOffset >= 0:
		s.finished, s.withheld = true, true
	default:
		s.printAfter(start)
		from := s.contextStart(start)
		if from != s.printed {
			s.out.startGroup()
		}
		for from < start {
			from = s.print(from, s.lineEnd(from), false)
		}
		s.print(start, end, true)
		s.owedAfter = s.after
	}
}

// contextStart returns where the context before a position starts.
func (s *search) contextStart(at int) int {
	for n := 0; n < s.before && at > max(s.printed, 0); n++ {
		at = bytes.LastIndexByte(s.data[:at-1], s.terminator) + 1
	}
	return at
}

func (s *search) printAfter(limit int) {
	for ; s.owedAfter > 0 && s.printed < limit; s.owedAfter-- {
		s.print(s.printed, s.lineEnd(s.printed), false)
	}
}

// text returns what the expression is to see of a range.
func (s *search) text(start, end int) []byte {
	if s.data[end-1] == s.terminator && !s.multiline {
		end--
	}
	return s.data[start:end]
}

func (s *search) print(start, end int, selected bool) int {
	l := line{text: s.text(start, end), offset: s.offset + int64(start), selected: selected}
	if s.out.lineNumbers {
		l.number = s.numberOf(start)
	}
	if s.out.events {
		s.out.lineEvent(l, s.data[start:end])
	} else if !s.out.line(l) {
		s.withheld = true
	}
	s.printed = end
	return end
}

func (s *search) numberOf(at int) int {
	s.number += bytes.Count(s.data[s.numbered:at], []byte{s.terminator})
	s.numbered = at
	return s.number
}

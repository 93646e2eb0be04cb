package grep

import (
	"fmt"
	"io"
	"time"
)

// A tally is what rg --stats and --json count, of one input or of all.
type tally struct {
	Elapsed       elapsed `json:"elapsed"`
	Searches      int     `json:"searches"`
	WithMatch     int     `json:"searches_with_match"`
	BytesSearched int64   `json:"bytes_searched"`
	BytesPrinted  int64   `json:"bytes_printed"`
	MatchedLines  int     `json:"matched_lines"`
	Matches       int     `json:"matches"`
}

type elapsed time.Duration

func (e elapsed) seconds() float64 { return time.Duration(e).Seconds() }

func (e elapsed) MarshalJSON() ([]byte, error) {
	const second = elapsed(time.Second)
	return fmt.Appendf(nil, `{"secs":%d,"nanos":%d,"human":"%.6fs"}`, e/second, e%second, e.seconds()), nil
}

func (t *tally) add(other tally) {
	t.Elapsed += other.Elapsed
	t.Searches += other.Searches
	t.WithMatch += other.WithMatch
	t.BytesSearched += other.BytesSearched
	t.BytesPrinted += other.BytesPrinted
	t.MatchedLines += other.MatchedLines
	t.Matches += other.Matches
}

// A meter keeps the tallies of a run. The output passes through it.
type meter struct {
	to      io.Writer
	written int64
	started time.Time
	// lap is when the last input was finished.
	lap   time.Time
	total tally
}

func (m *meter) Write(p []byte) (int, error) {
	n, err := m.to.Write(p)
	m.written += int64(n)
	return n, err
}

func (r *ripgrep) startMeter() {
	now := time.Now()
	r.meter = &meter{to: r.out.To, started: now, lap: now}
	r.out.To, r.query.tallies = r.meter, true
}

// measure adds a finished search to the total, and ends its events.
func (r *ripgrep) measure(t target, s *search) {
	m := r.meter
	printed := func() int64 { return m.written + int64(len(r.out.Buffer)) }
	one := tally{
		Elapsed: elapsed(time.Since(m.lap)), Searches: 1, WithMatch: min(s.selected, 1),
		BytesSearched: s.offset + int64(len(s.data)), MatchedLines: s.matchedLines, Matches: s.matches,
	}
	if r.query.report == reportLines {
		one.BytesPrinted = printed() - m.total.BytesPrinted
	}
	m.lap = time.Now()
	m.total.add(one)
	if r.out.events && r.out.usedInFile {
		before := printed()
		r.out.endEvent(t.label, s.nulOffset, one)
		m.written -= printed() - before // rg does not count this event
	}
}

func (r *ripgrep) printTotal() {
	total, whole := r.meter.total, elapsed(time.Since(r.meter.started))
	if r.out.events {
		r.out.summaryEvent(total, whole)
		return
	}
	r.out.Buffer = fmt.Appendf(r.out.Buffer, `
%d matches
%d matched lines
%d files contained matches
%d files searched
%d bytes printed
%d bytes searched
%.6f seconds spent searching
%.6f seconds
`, total.Matches, total.MatchedLines, total.WithMatch, total.Searches, total.BytesPrinted, total.BytesSearched,
		total.Elapsed.seconds(), whole.seconds())
}

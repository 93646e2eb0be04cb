package api

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/policy"
)

// lineBuckets are the upper bounds, in seconds, of the histogram of lines.
var lineBuckets = [...]float64{.001, .005, .025, .1, .5, 2.5, 10, 60}

// metrics counts by labels of our own only, so no client can make it grow.
type metrics struct {
	mu       sync.Mutex
	requests map[labels]uint64
	refusals map[labels]uint64
	// linesWithin counts, for each bucket, the lines that took no longer.
	linesWithin [len(lineBuckets)]uint64
	lines       uint64
	lineTime    time.Duration
}

type labels [2]string

func (m *metrics) count(counters *map[labels]uint64, key labels) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if *counters == nil {
		*counters = map[labels]uint64{}
	}
	(*counters)[key]++
}

func (m *metrics) countRequest(route string, status int) {
	m.count(&m.requests, labels{route, fmt.Sprint(status)})
}

// Record counts the refusals in clients' workspaces.
func (m *metrics) Record(event policy.Event) {
	if event.Refusal != nil {
		m.count(&m.refusals, labels{event.Action, string(event.Refusal.Kind)})
	}
}

func (m *metrics) timeLine(took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lines, m.lineTime = m.lines+1, m.lineTime+took
	for i, bound := range lineBuckets {
		if took.Seconds() <= bound {
			m.linesWithin[i]++
		}
	}
}

func serveMetrics(r *request) error {
	var text strings.Builder
	s := r.server
	writeGauge(&text, "mirage_workspaces", "Open workspaces.", s.countWorkspaces())
	writeGauge(&text, "mirage_sessions", "Sessions in them.", int(s.sessions.Load()))
	writeGauge(&text, "mirage_running_lines", "Lines and tools that run or wait their turn.", len(s.lines))
	s.metrics.write(&text)
	r.w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = io.WriteString(r.w, text.String()) // it fails only if the client has left
	return nil
}

func (m *metrics) write(w io.Writer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	writeCounters(w, "mirage_http_requests_total", "Requests that were answered.", labels{"route", "status"}, m.requests)
	writeCounters(w, "mirage_refusals_total", "Calls that a rule or hook refused.", labels{"action", "kind"}, m.refusals)
	const name = "mirage_line_duration_seconds"
	writeHeading(w, name, "histogram", "How long the lines of the shell route took.")
	for i, bound := range lineBuckets {
		fmt.Fprintf(w, "%s_bucket{le=\"%g\"} %d\n", name, bound, m.linesWithin[i])
	}
	fmt.Fprintf(w, "%[1]s_bucket{le=\"+Inf\"} %[2]d\n%[1]s_sum %[3]g\n%[1]s_count %[2]d\n", name, m.lines, m.lineTime.Seconds())
}

func writeHeading(w io.Writer, name, kind, help string) {
	fmt.Fprintf(w, "# HELP %[1]s %[3]s\n# TYPE %[1]s %[2]s\n", name, kind, help)
}

func writeGauge(w io.Writer, name, help string, value int) {
	writeHeading(w, name, "gauge", help)
	fmt.Fprintf(w, "%s %d\n", name, value)
}

func writeCounters(w io.Writer, name, help string, names labels, counters map[labels]uint64) {
	writeHeading(w, name, "counter", help)
	for _, key := range slices.SortedFunc(maps.Keys(counters), func(a, b labels) int { return slices.Compare(a[:], b[:]) }) {
		fmt.Fprintf(w, "%s{%s=%q,%s=%q} %d\n", name, names[0], key[0], names[1], key[1], counters[key])
	}
}

package web

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/units"
)

const meterInterval = 100 * time.Millisecond

// A meter counts a download and, if it has a terminal, shows it on one line.
type meter struct {
	terminal io.Writer
	// total is negative if the length is unknown.
	done, total    int64
	started, drawn time.Time
}

func newMeter(j *job.Job, total int64, wanted bool) *meter {
	m := &meter{total: total, started: time.Now()}
	if wanted && j.Terminal[2] {
		m.terminal = j.Stderr
	}
	return m
}

func (m *meter) advance(count int) {
	if m.done += int64(count); m.terminal != nil && time.Since(m.drawn) >= meterInterval {
		m.draw("")
	}
}

func (m *meter) finish() {
	if m.terminal != nil {
		m.draw("\n")
	}
}

func (m *meter) draw(end string) {
	const barWidth = 30
	m.drawn = time.Now()
	var bar string
	if m.total > 0 {
		share := min(1, float64(m.done)/float64(m.total))
		bar = fmt.Sprintf("%3d%% [%-*s] ", int(100*share), barWidth, strings.Repeat("#", int(barWidth*share)))
	}
	speed := float64(m.done) / max(m.drawn.Sub(m.started).Seconds(), 0.001)
	fmt.Fprintf(m.terminal, "\r%s%6s %6s/s%s", bar, humanSize(m.done), humanSize(int64(speed)), end)
}

func humanSize(bytes int64) string {
	return units.Scale{Unit: 1024, Human: true}.Format(bytes)
}

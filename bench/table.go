package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A trial is one contender's part in a row. Only work is timed.
type trial struct {
	before, work, after func() error
	// peak, if set, is where work leaves the memory that is printed with its time.
	peak *int64
}

// A table prints rows as Markdown while they are measured. Ratios are to the first column.
type table struct {
	*bench
	contenders []string
	// warmUps rounds are not counted; rounds are.
	warmUps, rounds int
}

// brief returns the table for work that takes seconds and leaves no cache behind.
func (t table) brief() table {
	t.warmUps, t.rounds = 0, min(t.rounds, 3)
	return t
}

func (b *bench) table(title string, contenders ...string) table {
	fmt.Printf("\n| %s | %s |\n|%s\n", title, strings.Join(contenders, " | "), strings.Repeat("---|", len(contenders)+1))
	return table{b, contenders, 2, b.rounds}
}

func (b *bench) wants(rows ...string) bool {
	return slices.ContainsFunc(rows, b.rows.MatchString)
}

// row times one piece of work for each contender in turn, after the rounds that warm the caches.
// A trial with no work leaves its cell empty.
func (t table) row(name string, trialOf func(contender int) trial) error {
	if !t.wants(name) {
		return nil
	}
	times, peaks := make([][]time.Duration, len(t.contenders)), make([]*int64, len(t.contenders))
	for round := -t.warmUps; round < t.rounds; round++ {
		for i := range t.contenders {
			trial := trialOf(i)
			if trial.work == nil {
				continue
			}
			elapsed, err := trial.run()
			if err != nil {
				return fmt.Errorf("%s on %s: %w", name, t.contenders[i], err)
			}
			if peaks[i] = trial.peak; round >= 0 {
				times[i] = append(times[i], elapsed)
			}
		}
	}

	cells := make([]string, len(times))
	for i := range times {
		switch {
		case times[i] == nil:
		case i == 0 || times[0] == nil:
			cells[i] = milliseconds(median(times[i]))
		default:
			cells[i] = fmt.Sprintf("%s (%.2f×)", milliseconds(median(times[i])), float64(median(times[i]))/float64(median(times[0])))
		}
		if peaks[i] != nil {
			cells[i] += fmt.Sprintf(", %d MB", *peaks[i]>>20)
		}
	}
	fmt.Printf("| %s | %s |\n", name, strings.Join(cells, " | "))
	return nil
}

func (t trial) run() (time.Duration, error) {
	if t.before != nil {
		if err := t.before(); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	err := t.work()
	elapsed := time.Since(start)
	if err == nil && t.after != nil {
		err = t.after()
	}
	return elapsed, err
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func milliseconds(d time.Duration) string {
	ms := float64(d) / float64(time.Millisecond)
	if ms >= 100 {
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.3g ms", ms)
}

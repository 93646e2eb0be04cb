// Command bench times mirage-mount beside its peers. Every figure is taken in one run with
// those that it is compared to, in turns, so that the ratios hold on a noisy machine.
//
//	make bench               all sections
//	make bench ONLY=mount    the sections that are named
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"syscall"
)

// sections is filled by the file of each.
var sections = map[string]func(*bench) error{}

func main() {
	var b bench
	flag.StringVar(&b.binary, "binary", "bin/mirage-mount", "the `program` to measure")
	flag.IntVar(&b.rounds, "rounds", 7, "how often to time each piece of work; the median counts")
	flag.TextVar(&b.rows, "rows", regexp.MustCompile(""), "time only the rows whose name matches this `expression`")
	flag.IntVar(&b.scale, "scale", 1, "make the projects of the section work so many `times` as large")
	flag.Parse()
	if err := run(b, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(settings bench, names []string) (err error) {
	if settings.binary, err = filepath.Abs(settings.binary); err != nil {
		return err
	}
	all := slices.Sorted(maps.Keys(sections))
	if len(names) == 0 {
		names = all
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	fmt.Printf("%d cores, %s/%s, median of %d rounds\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, settings.rounds)
	var failures []error
	for _, name := range names {
		section, ok := sections[name]
		if !ok {
			return fmt.Errorf("there is no section %q: choose from %v", name, all)
		}
		b := settings
		b.ctx = ctx
		if err := b.runSection(section); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(failures...)
}

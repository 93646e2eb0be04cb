package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
)

// maxListed is how many names a message gives before it counts the rest.
const maxListed = 20

// printLine writes one line, in which nothing from a name can act on the terminal.
func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, safetext.Line(fmt.Sprintf(format, args...)))
}

// An output remembers a write that failed, so that a report which was lost is no success.
type output struct {
	io.Writer
	failure error
}

func (o *output) Write(data []byte) (int, error) {
	n, err := o.Writer.Write(data)
	if err != nil && !errors.Is(err, syscall.EPIPE) { // a reader that has left has had all that it wants
		o.failure = err
	}
	return n, err
}

var stdout = &output{Writer: os.Stdout}

func say(format string, args ...any) { printLine(stdout, format, args...) }

func warn(format string, args ...any) { printLine(os.Stderr, program+": "+format, args...) }

// warnList names some paths under a heading, unless there are none.
func warnList(heading, root string, paths []string) {
	if len(paths) == 0 {
		return
	}
	warn("%s", heading)
	for _, name := range paths[:min(len(paths), maxListed)] {
		printLine(os.Stderr, "  %s", shortPath(root, name))
	}
	if len(paths) > maxListed {
		printLine(os.Stderr, "  and %d more", len(paths)-maxListed)
	}
}

// shortPath names a path in a project from the project's top.
func shortPath(root, name string) string {
	if inner, ok := posix.Within(root, name); ok && root != "/" && inner != "/" {
		return strings.TrimPrefix(inner, "/")
	}
	return name
}

// printTable aligns rows, and lets no cell act on the terminal.
func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = safetext.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

func printJSON(value any) error {
	encoded, err := asJSON(value)
	if err == nil {
		_, err = os.Stdout.Write(encoded)
	}
	return err
}

func asJSON(value any) ([]byte, error) {
	encoded, err := json.MarshalIndent(value, "", "  ")
	return append(safetext.JSON(encoded), '\n'), err
}

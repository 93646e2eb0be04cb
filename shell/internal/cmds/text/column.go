package text

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const columnOptions getopt.Spec = "t|table s|separator= o|output-separator= c|output-width|columns= x|fillrows " +
	"N|table-columns= R|table-right= d|table-noheadings L|keep-empty-lines l|table-columns-limit="

func column(j *job.Job) error {
	screen, _ := strconv.Atoi(j.Getenv("COLUMNS"))
	width, err := strconv.Atoi(j.ValueOr("c", strconv.Itoa(cmp.Or(max(screen, 0), 80))))
	switch {
	case err != nil:
		return job.Fatalf("invalid columns argument: '%s'", j.ValueOr("c", ""))
	case j.Flags.Has("N", "R") && !j.Flags.Has("t"):
		return job.Fatalf("option --table required for all --table-*")
	}
	var lines []string
	j.EachInput(j.Operands, func(in *job.Input) error {
		for line := range in.Lines('\n') {
			if len(bytes.TrimSpace(line)) > 0 {
				lines = append(lines, string(line))
			} else if j.Flags.Has("L") {
				lines = append(lines, "")
			}
		}
		return in.Err()
	})
	switch {
	case len(lines) == 0:
	case j.Flags.Has("t"):
		return showTable(j, lines)
	default:
		fillColumns(j, lines, width)
	}
	return nil
}

func textWidth(text string) int {
	total := 0
	for _, r := range text {
		total += job.RuneWidth(r)
	}
	return total
}

func fillColumns(j *job.Job, items []string, width int) {
	widest := 0
	for _, item := range items {
		widest = max(widest, textWidth(item))
	}
	cell := (widest/tabWidth + 1) * tabWidth
	columns := max(1, width/cell)
	rows := (len(items) + columns - 1) / columns
	rowStep, columnStep := 1, rows
	if j.Flags.Has("x") {
		rowStep, columnStep = columns, 1
	}
	for r := range rows {
		tabs := 0
		for c, at := 0, r*rowStep; c < columns && at < len(items); c, at = c+1, at+columnStep {
			j.Pad('\t', tabs)
			j.Print(items[at])
			tabs = cell/tabWidth - textWidth(items[at])/tabWidth
		}
		j.PutByte('\n')
	}
}

// tableCells splits a line. The last of limit cells takes the rest of the line.
func tableCells(line, separators string, limit int) []string {
	greedy := separators == ""
	separators = cmp.Or(separators, " \t")
	var cells []string
	for {
		if greedy {
			if line = strings.TrimLeft(line, separators); line == "" {
				return cells
			}
		}
		i := strings.IndexAny(line, separators)
		if i < 0 || len(cells)+1 == limit {
			return append(cells, line)
		}
		_, size := utf8.DecodeRuneInString(line[i:])
		cells, line = append(cells, line[:i]), line[i+size:]
	}
}

func showTable(j *job.Job, lines []string) error {
	limit, err := j.Number("l", 0, 1, "invalid columns limit argument")
	if err != nil {
		return err
	}
	var rows [][]string
	names := strings.Split(j.ValueOr("N", ""), ",")
	if j.Flags.Has("N") && !j.Flags.Has("d") {
		rows = append(rows, names)
	}
	for _, line := range lines {
		rows = append(rows, tableCells(line, j.ValueOr("s", ""), limit))
	}
	var widths []int
	for _, cells := range rows {
		widths = append(widths, make([]int, max(0, len(cells)-len(widths)))...)
		for i, cell := range cells {
			widths[i] = max(widths[i], textWidth(cell))
		}
	}
	right := make([]bool, len(widths))
	for name := range strings.FieldsFuncSeq(j.ValueOr("R", ""), func(r rune) bool { return r == ',' }) {
		number, _ := strconv.Atoi(name)
		if number = cmp.Or(number, slices.Index(names, name)+1); number < 1 || number > len(right) {
			return job.Fatalf("undefined column name '%s'", name)
		}
		right[number-1] = true
	}
	for _, cells := range rows {
		showTableRow(j, append(cells, make([]string, len(widths)-len(cells))...), widths, right)
	}
	return nil
}

func showTableRow(j *job.Job, cells []string, widths []int, right []bool) {
	for i, cell := range cells {
		padding := widths[i] - textWidth(cell)
		if right[i] {
			j.Pad(' ', padding)
			padding = 0
		}
		if j.Print(cell); i < len(cells)-1 {
			j.Pad(' ', padding)
			j.Print(j.ValueOr("o", "  "))
		}
	}
	j.PutByte('\n')
}

package files

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
)

// print writes a listing. Its columns are wide enough for all of measured.
func (l *lister) print(files, measured []listed) {
	table := l.newDetails(measured)
	cells := make([]cell, len(files))
	for i, f := range files {
		cells[i] = table.cell(f)
	}
	switch {
	case len(cells) == 0:
	case l.format == "commas":
		l.printFlowing(cells, ",")
	case l.format != "vertical" && l.format != "across":
		end := l.Terminator("zero")
		for _, c := range cells {
			l.Print(c.text, end)
		}
	case l.width == 0:
		l.printFlowing(cells, " ")
	default:
		l.printGrid(cells)
	}
}

// A cell is all that is printed of one file.
type cell struct {
	text  string
	width int
}

// details lays out what precedes the names in one listing.
type details struct {
	*lister
	columns []detail
	// indent is set if some names are in quotes, so that the others line up with them.
	indent bool
	now    time.Time
}

type detail struct {
	text  func(mounts.Attr) string
	left  bool
	width int
}

func (l *lister) newDetails(files []listed) *details {
	d := &details{lister: l}
	add := func(wanted, left bool, text func(mounts.Attr) string) {
		if wanted {
			d.columns = append(d.columns, detail{text: text, left: left})
		}
	}
	number := func(n uint32) string { return strconv.FormatUint(uint64(n), 10) }
	long, numeric := l.format == "long", l.Flags.Has("n")
	user, group := l.Host.UserName, l.Host.GroupName
	if numeric {
		user, group = number, number
	}
	add(l.Flags.Has("i"), false, func(a mounts.Attr) string { return strconv.FormatUint(a.Ino, 10) })
	add(l.Flags.Has("s"), false, func(a mounts.Attr) string { return l.blockScale.Format(a.Blocks * blockSize) })
	add(long, true, func(a mounts.Attr) string { return filemode.String(a.Mode) })
	add(long, false, func(a mounts.Attr) string { return number(a.Nlink) })
	add(long && !l.Flags.Has("g"), !numeric, func(a mounts.Attr) string { return user(a.UID) })
	add(long && !l.Flags.Has("o", "G"), !numeric, func(a mounts.Attr) string { return group(a.GID) })
	add(long, false, func(a mounts.Attr) string { return l.sizeScale.Format(a.Size) })
	if long {
		d.now = time.Now().In(datetime.Zone(l.Proc))
	}
	if l.format == "commas" {
		return d
	}
	aligns := l.format != "single-column" && (l.quoting == "shell" || l.quoting == "shell-escape")
	for _, f := range files {
		d.indent = d.indent || aligns && l.quote(f.name) != f.name
		for i, c := range d.columns {
			d.columns[i].width = max(c.width, len(c.show(f)))
		}
	}
	return d
}

func (c detail) show(f listed) string {
	switch text := c.text(f.attr); {
	case !f.unknown:
		return text
	case text == "l---------":
		return "l?????????"
	}
	return "?"
}

func (d *details) cell(f listed) cell {
	var before strings.Builder
	for _, c := range d.columns {
		if c.left {
			c.width = -c.width
		}
		fmt.Fprintf(&before, "%*s ", c.width, c.show(f))
	}
	name, after := d.quote(f.name), d.indicator(f.attr.Mode)
	if d.format == "long" {
		before.WriteString(d.timestamp(f) + " ")
		if job.IsLink(f.attr) {
			after = d.linkTarget(f)
		}
	}
	if d.indent && name == f.name {
		before.WriteByte(' ')
	}
	return cell{before.String() + d.colored(name, f.attr.Mode) + after, before.Len() + displayWidth(name) + len(after)}
}

func (d *details) timestamp(f listed) string {
	t := d.timeOf(f.attr).In(d.now.Location())
	switch {
	case f.unknown:
		return fmt.Sprintf("%*s", len(datetime.Format(d.oldTime, t)), "?")
	case datetime.IsRecent(t, d.now):
		return datetime.Format(d.recentTime, t)
	}
	return datetime.Format(d.oldTime, t)
}

func (l *lister) linkTarget(f listed) string {
	if f.unknown {
		return ""
	}
	text, err := l.FS.Readlink(f.path)
	if !l.Check(err, "cannot read symbolic link", f.path) {
		return ""
	}
	if l.indicators == "none" || l.indicators == "slash" {
		return " -> " + l.quote(text)
	}
	return " -> " + l.quote(text) + l.indicator(l.targetMode(f))
}

func (l *lister) indicator(mode fs.FileMode) string {
	if l.indicators == "none" || l.indicators == "slash" && !mode.IsDir() || l.indicators == "file-type" && mode.IsRegular() {
		return ""
	}
	return typeMark(mode)
}

// typeMark returns what -F puts after a name.
func typeMark(mode fs.FileMode) string {
	if mode.IsRegular() && mode&0o111 != 0 {
		return "*"
	}
	if i := strings.IndexByte("dlps", filemode.KindOf(mode).Letter); i >= 0 {
		return "/@|="[i : i+1]
	}
	return ""
}

func (l *lister) colored(name string, mode fs.FileMode) string {
	if l.color != "always" {
		return name
	}
	code, ok := map[string]string{"/": "01;34", "@": "01;36", "|": "33", "=": "01;35", "*": "01;32"}[typeMark(mode)]
	if !ok {
		return name
	}
	const reset = "\x1b[0m"
	if name = "\x1b[" + code + "m" + name + reset; !l.inColor {
		name, l.inColor = reset+name, true
	}
	return name
}

func (l *lister) quote(name string) string {
	switch l.quoting {
	case "c":
		return `"` + job.Escape(name, `"`) + `"`
	case "escape":
		return job.Escape(name, " ")
	case "locale":
		return job.Curly(name)
	case "shell-always", "shell-escape-always":
		return command.Quote(name)
	case "shell", "shell-escape":
		// A colon needs quotes in a message, but not here.
		if bare := strings.ReplaceAll(name, ":", "_"); command.QuoteIfNeeded(bare) != bare {
			return command.Quote(name)
		}
	}
	if l.mask {
		return job.Mask(name)
	}
	return name
}

func displayWidth(text string) int {
	columns := 0
	for _, r := range text {
		switch {
		case r < utf8.RuneSelf:
			columns++
		case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case slices.Contains([]width.Kind{width.EastAsianWide, width.EastAsianFullwidth}, width.LookupRune(r).Kind()):
			columns += 2
		default:
			columns++
		}
	}
	return columns
}

func (l *lister) printFlowing(cells []cell, separator string) {
	column := 0
	for i, c := range cells {
		switch {
		case i == 0:
		case l.width == 0 || column+c.width+2 < l.width:
			l.Print(separator, " ")
			column += 2
		default:
			l.Print(separator, "\n")
			column = 0
		}
		l.Print(c.text)
		column += c.width
	}
	l.Print("\n")
}

// A grid arranges cells in columns, downwards or across.
type grid struct {
	rows   int
	widths []int
	across bool
}

func (g grid) index(row, column int) int {
	if g.across {
		return row*len(g.widths) + column
	}
	return column*g.rows + row
}

// widestGrid returns the grid with the most columns that fits a line.
func (l *lister) widestGrid(cells []cell) grid {
	const gap, narrowest = 2, 3
	for columns := min(len(cells), (l.width-1)/narrowest+1); ; columns-- {
		g := grid{(len(cells) + columns - 1) / columns, make([]int, columns), l.format == "across"}
		total := 0
		for column := range columns {
			g.widths[column] = narrowest
			for row := 0; row < g.rows && g.index(row, column) < len(cells); row++ {
				needed := cells[g.index(row, column)].width
				if column < columns-1 {
					needed += gap
				}
				g.widths[column] = max(g.widths[column], needed)
			}
			total += g.widths[column]
		}
		if total < l.width || total == columns*narrowest || columns == 1 {
			return g
		}
	}
}

func (l *lister) printGrid(cells []cell) {
	g := l.widestGrid(cells)
	for row := range g.rows {
		at, start := 0, 0
		for column := 0; column < len(g.widths) && g.index(row, column) < len(cells); column++ {
			c := cells[g.index(row, column)]
			l.pad(at, start)
			l.Print(c.text)
			at, start = start+c.width, start+g.widths[column]
		}
		l.Print("\n")
	}
}

func (l *lister) pad(from, to int) {
	for from < to {
		if l.tab != 0 && to/l.tab > (from+1)/l.tab {
			l.Print("\t")
			from += l.tab - from%l.tab
		} else {
			l.Print(" ")
			from++
		}
	}
}

package screen

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/alecthomas/chroma/v2"

	"github.com/mirage-mount/mirage-mount/policy"
)

// Files is a list of changed files beside the diff of the one that is selected.
type Files struct {
	// Len is the number of files. Label names one in the list, and Load returns it with its content.
	Len   int
	Label func(i int) (kind policy.ChangeKind, name string)
	Load  func(i int) policy.Change

	selected int
	mode     diffMode
	window   window

	// The rows are kept for as long as they are for the same file, mode and width.
	laidOut layout
	rows    []row
	lexer   chroma.Lexer
}

type layout struct {
	file, width int
	mode        diffMode
}

// Selected returns the index of the file whose diff is shown.
func (f *Files) Selected() int { return f.selected }

// Select shows the diff of a file, or of the nearest that there is.
func (f *Files) Select(i int) { f.selected, f.window.top = max(min(i, f.Len-1), 0), 0 }

// Key takes the keys that choose a file or a diff mode or that scroll, and reports whether it did.
func (f *Files) Key(key string) bool {
	switch step := map[string]int{"up": -1, "down": 1}[key]; {
	case step != 0 && f.Len > 1:
		f.Select(f.selected + step)
	case step != 0:
		f.window.top += step
	case key == "d":
		f.mode, f.window.top = (f.mode+1)%diffModes, 0
	default:
		return f.window.scroll(key)
	}
	return true
}

// View returns exactly height rows of the given width, of which the first and last are rules.
func (f *Files) View(width, height int) []string {
	listWidth := min(width/4, 36)
	diffWidth := width - listWidth - 1
	if now := (layout{f.selected, diffWidth, f.mode}); now != f.laidOut {
		change := f.Load(f.selected)
		f.laidOut, f.rows, f.lexer = now, wrapped(diffRows(change, f.mode), diffWidth), lexerFor(change.Path)
	}
	f.window.resize(height-2, len(f.rows))

	view := []string{rule(fmt.Sprintf("Files (%d)", f.Len), listWidth) + faint.Render("┬") + rule("Diff: "+f.mode.String(), diffWidth)}
	firstFile := max(min(f.selected-f.window.height/2, f.Len-f.window.height), 0)
	for i := range f.window.height {
		view = append(view, f.listRow(firstFile+i, listWidth)+faint.Render("│")+f.diffRow(f.window.top+i, diffWidth))
	}
	return append(view, rule("", listWidth)+faint.Render("┴")+rule(f.window.more(), diffWidth))
}

func rule(title string, width int) string {
	if title != "" {
		title = " " + title + " "
	}
	return fit(faint.Render("─")+title+faint.Render(strings.Repeat("─", max(width-1-lipgloss.Width(title), 0))), width)
}

// more tells that not all is on show, so that nobody approves what they took for the whole.
func (w window) more() string {
	if w.below() == 0 {
		return ""
	}
	return changed.Render(fmt.Sprintf("%d more below", w.below()))
}

var markStyles = map[byte]lipgloss.Style{'+': added, 'A': added, '-': removed, 'D': removed, '!': changed, 'M': changed}

func (f *Files) listRow(i, width int) string {
	if i >= f.Len {
		return fit("", width)
	}
	kind, name := f.Label(i)
	name = tail(visible(name), width-len(">M "))
	if i == f.selected {
		return chosen.Render(fit(">"+visible(string(kind))+" "+name, width))
	}
	return fit(" "+markStyles[(kind + " ")[0]].Render(visible(string(kind)))+" "+name, width)
}

func (f *Files) diffRow(i, width int) string {
	switch {
	case i >= len(f.rows):
		return ""
	case len(f.rows[i]) == 1:
		return f.cell(f.rows[i][0])
	}
	return fit(f.cell(f.rows[i][0]), halfOf(width)) + faint.Render("│") + f.cell(f.rows[i][1])
}

func (f *Files) cell(c cell) string {
	if c.mark == 0 {
		return heading.Render(c.text)
	}
	return markStyles[c.mark].Render(string(c.mark)) + " " + highlight(f.lexer, c.text)
}

package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/policy"
)

const minWidth, minHeight = 40, 12

func (m *approver) View() tea.View {
	var rows []string
	switch {
	case m.width < minWidth || m.height < minHeight:
		rows = tooSmall()
	case m.shown.ID == "" && m.Overlay:
	case m.shown.ID == "":
		rows = []string{bold.Render(" No ask is waiting."), "", " Calls that need your word are held while this screen is open.", "", " " + keys("q", "Quit")}
	default:
		header, footer := m.header(), m.footer()
		rows = slices.Concat(header, m.body(m.height-len(header)-len(footer)), footer)
	}
	return fullScreen(rows, m.width)
}

func tooSmall() []string {
	return []string{"The terminal is too small.", fmt.Sprintf("It needs %dx%d.", minWidth, minHeight)}
}

func fullScreen(rows []string, width int) tea.View {
	for i, row := range rows {
		rows[i] = fit(row, width)
	}
	view := tea.NewView(strings.Join(rows, "\n"))
	view.AltScreen = true
	return view
}

func (m *approver) short(name string) string {
	if inner, ok := posix.Within(m.Root, name); ok && len(m.Root) > 1 && inner != "/" {
		return inner[1:]
	}
	return name
}

func (m *approver) header() []string {
	r := m.shown
	standing := "not held: it passes when retried"
	if !r.Deadline.IsZero() {
		left := max(time.Until(r.Deadline), 0).Round(time.Second)
		standing = fmt.Sprintf("%d:%02d left", int(left.Minutes()), int(left.Seconds())%60)
	}
	tool := " Tool: " + visible(r.Tool) + "   Resource: "
	resource := visible(r.Resource)
	if r.Call != "" {
		resource = tail(visible(m.short(r.Resource)), m.width-len(tool))
	}
	return []string{
		chosen.Render(spread(" Approval needed", fmt.Sprintf("%d of %d waiting · %s ", m.index()+1, len(m.pending), standing), m.width)),
		bold.Render(tool + resource),
		" Caller: " + visible(m.caller()),
		" Why: " + visible(riskOf(r.Questions)+r.Reason),
	}
}

func riskOf(questions []policy.Question) string {
	for _, q := range questions {
		if q.Risk != "" {
			return q.Risk + " risk: "
		}
	}
	return ""
}

func (m *approver) caller() string {
	r := m.shown
	caller := cmp.Or(r.Caller.Program, string(r.Caller.Door))
	if r.Caller.PID != 0 {
		caller += fmt.Sprintf(" (pid %d)", r.Caller.PID)
	}
	if r.Call != "" {
		caller += ", calling " + string(r.Call)
	}
	if strings.HasPrefix(string(r.Hook), "post_") {
		caller += "; it has run, and its result is held"
	}
	if r.Detail != "" {
		caller += "; " + r.Detail
	}
	return caller
}

func (m *approver) body(height int) []string {
	if m.files.Len > 0 {
		return m.files.View(m.width, height)
	}
	details := m.detailRows()
	m.details.resize(height-2, len(details))
	body := make([]string, height)
	body[0], body[height-1] = rule("Details", m.width), rule(m.details.more(), m.width)
	copy(body[1:height-1], details[m.details.top:])
	return body
}

// detailRows spells out in full what the header has no room for.
func (m *approver) detailRows() (rows []string) {
	section := func(title string, colour func(string) string, lines ...string) {
		if strings.Join(lines, "") == "" {
			return
		}
		rows = append(rows, " "+heading.Render(title))
		for _, line := range lines {
			for _, piece := range wrapWords(visible(line), m.width-4) {
				rows = append(rows, "   "+colour(piece))
			}
		}
	}
	script := lexerFor("")
	asScript, asIs := func(text string) string { return highlight(script, text) }, strings.Clone

	r := m.shown
	section("Line", asScript, strings.Split(r.Line, "\n")...)
	if command := quoted(r.Argv); command != r.Line {
		section("Command", asScript, command)
	}
	if r.Line == "" && len(r.Argv)+len(r.Paths) == 0 {
		section("Resource", asIs, strings.Split(r.Resource, "\n")...)
	}
	section("For", asIs, r.Detail)
	section("Directory", asIs, r.Dir)
	section("Paths", asIs, r.Paths...)
	for _, q := range r.Questions {
		section("Held by "+visible(q.Policy), asIs, slices.Compact(append(strings.Split(q.Reason, "\n"), q.Rule))...)
		if q.Suggestion != "" {
			section("A rule that would allow it", asIs, q.Suggestion)
		}
	}
	return rows
}

// quoted shows where each word ends.
func quoted(argv []string) string {
	words := slices.Clone(argv)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n'\"\\$`;&|<>()*?#") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func (m *approver) footer() []string {
	answers := keys("a", "Allow once", "A", "Allow always", "r", "Reject once", "R", "Reject always")
	if m.shown.IsHost {
		answers = keys("a", "Allow for this run", "r", "Reject for this run")
	}
	if !m.isArmed() {
		answers = faint.Render("Keys count once you stop typing…")
	}
	leave := "Quit"
	if m.Overlay {
		leave = "Later"
	}
	moves := keys("↑↓", "Scroll", "Tab", "Next ask", "q", leave)
	if m.files.Len > 0 {
		moves = keys("d", "Diff mode", "↑↓", "File", "PgUp/PgDn", "Scroll", "Tab", "Next ask", "q", leave)
	}
	always := wrapWords("Always: "+visible(m.shown.Always()), m.width-2)
	if len(always) > 2 {
		always = []string{always[0], always[1] + always[2]} // cut short, with a mark, when it is fitted
	}
	footer := []string{" " + answers}
	if m.shown.IsHost {
		always = nil
	}
	if len(m.shown.Rules) > 0 {
		always = append(always, keys("s", "Allow and save", "S", "Reject and save")+"  "+faint.Render(visible(strings.Join(m.shown.Rules, "; "))))
	}
	if m.problem != "" {
		always = nil
		for _, line := range wrapWords(visible(m.problem), m.width-2) {
			always = append(always, removed.Render(line))
		}
	}
	for _, line := range always[:min(len(always), 3)] {
		footer = append(footer, " "+line)
	}
	return append(footer, " "+moves)
}

// keys takes each key followed by what it does.
func keys(pairs ...string) string {
	var hints []string
	for pair := range slices.Chunk(pairs, 2) {
		hints = append(hints, bold.Render("["+pair[0]+"]")+" "+pair[1])
	}
	return strings.Join(hints, "  ")
}

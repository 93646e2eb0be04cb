package screen

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/mirage-mount/mirage-mount/policy"
)

// A Verdict is what is to become of a staged change.
type Verdict int

// The verdicts. An undecided change stays staged.
const (
	Undecided Verdict = iota
	Accepted
	Rejected
)

// A ReviewItem is what one verdict covers.
type ReviewItem[T any] struct {
	// Subject is the caller's.
	Subject T
	Kind    policy.ChangeKind
	Name    string
	// Warning is shown above the diff.
	Warning string
	Load    func() policy.Change
	// Split returns the item's hunks, if it has several.
	Split   func() []ReviewItem[T]
	Verdict Verdict
}

// Review returns the items, or their hunks, with a verdict on each. It returns none if the person leaves without finishing.
func Review[T any](ctx context.Context, items []ReviewItem[T], opts Options) ([]ReviewItem[T], error) {
	m := &reviewer[T]{width: 80, height: 24}
	m.show(items, 0)
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(opts.Input), tea.WithOutput(opts.Output)).Run()
	if err != nil || !m.finished {
		return nil, err
	}
	return m.items, nil
}

// A reviewer is the model of the review screen.
type reviewer[T any] struct {
	items         []ReviewItem[T]
	files         Files
	finished      bool
	width, height int
}

func (m *reviewer[T]) show(items []ReviewItem[T], selected int) {
	m.items, m.files = items, Files{Len: len(items), Label: m.label, Load: func(i int) policy.Change { return items[i].Load() }}
	m.files.Select(selected)
}

func (m *reviewer[T]) Init() tea.Cmd { return nil }

func (m *reviewer[T]) label(i int) (policy.ChangeKind, string) {
	return m.items[i].Kind, [...]string{"", "✓ ", "✗ "}[m.items[i].Verdict] + m.items[i].Name
}

func (m *reviewer[T]) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		return m, m.key(msg.String())
	}
	return m, nil
}

func (m *reviewer[T]) key(key string) tea.Cmd {
	switch verdict := map[string]Verdict{"a": Accepted, "r": Rejected}[strings.ToLower(key)]; key {
	case "a", "r", "u":
		m.items[m.files.Selected()].Verdict = verdict
		m.files.Select(m.files.Selected() + 1)
	case "A", "R":
		for i := range m.items {
			m.items[i].Verdict = cmp.Or(m.items[i].Verdict, verdict)
		}
	case "s":
		if i := m.files.Selected(); m.items[i].Split != nil {
			if parts := m.items[i].Split(); len(parts) > 0 {
				m.show(slices.Concat(m.items[:i], parts, m.items[i+1:]), i)
			}
		}
	case "enter", "q", "esc", "ctrl+c":
		m.finished = key == "enter"
		return tea.Quit
	default:
		m.files.Key(key)
	}
	return nil
}

func (m *reviewer[T]) View() tea.View {
	if m.width < minWidth || m.height < minHeight {
		return fullScreen(tooSmall(), m.width)
	}
	var tally [3]int
	for _, item := range m.items {
		tally[item.Verdict]++
	}
	standing := fmt.Sprintf("%d accepted · %d rejected · %d undecided ", tally[Accepted], tally[Rejected], tally[Undecided])
	header := []string{
		chosen.Render(spread(" Review", standing, m.width)),
		" " + changed.Render(visible(m.items[m.files.Selected()].Warning)),
	}
	footer := []string{
		" " + keys("a", "Accept", "r", "Reject", "u", "Undecide", "A", "Accept rest", "R", "Reject rest"),
		" " + keys("enter", "Do as marked", "s", "Split into hunks", "d", "Diff mode", "q", "Leave"),
	}
	return fullScreen(slices.Concat(header, m.files.View(m.width, m.height-len(header)-len(footer)), footer), m.width)
}

package screen

import (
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
type ReviewItem struct {
	Kind policy.ChangeKind
	Name string
	// Warning is shown above the diff.
	Warning string
	Load    func() policy.Change
}

// Review takes a verdict on each item. It returns none if the person leaves without finishing.
func Review(ctx context.Context, items []ReviewItem, opts Options) ([]Verdict, error) {
	m := &reviewer{items: items, verdicts: make([]Verdict, len(items)), width: 80, height: 24}
	m.files = Files{Len: len(items), Label: m.label, Load: func(i int) policy.Change { return items[i].Load() }}
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(opts.Input), tea.WithOutput(opts.Output)).Run()
	if err != nil || !m.finished {
		return nil, err
	}
	return m.verdicts, nil
}

// A reviewer is the model of the review screen.
type reviewer struct {
	items         []ReviewItem
	verdicts      []Verdict
	files         Files
	finished      bool
	width, height int
}

func (m *reviewer) Init() tea.Cmd { return nil }

func (m *reviewer) label(i int) (policy.ChangeKind, string) {
	return m.items[i].Kind, [...]string{"", "✓ ", "✗ "}[m.verdicts[i]] + m.items[i].Name
}

func (m *reviewer) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		return m, m.key(msg.String())
	}
	return m, nil
}

func (m *reviewer) key(key string) tea.Cmd {
	switch verdict := map[string]Verdict{"a": Accepted, "r": Rejected}[strings.ToLower(key)]; key {
	case "a", "r", "u":
		m.verdicts[m.files.Selected()] = verdict
		m.files.Select(m.files.Selected() + 1)
	case "A", "R":
		for i, old := range m.verdicts {
			if old == Undecided {
				m.verdicts[i] = verdict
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

func (m *reviewer) View() tea.View {
	if m.width < minWidth || m.height < minHeight {
		return fullScreen(tooSmall(), m.width)
	}
	var tally [3]int
	for _, verdict := range m.verdicts {
		tally[verdict]++
	}
	standing := fmt.Sprintf("%d accepted · %d rejected · %d undecided ", tally[Accepted], tally[Rejected], tally[Undecided])
	header := []string{
		chosen.Render(spread(" Review", standing, m.width)),
		" " + changed.Render(visible(m.items[m.files.Selected()].Warning)),
	}
	footer := []string{
		" " + keys("a", "Accept", "r", "Reject", "u", "Undecide", "A", "Accept rest", "R", "Reject rest"),
		" " + keys("enter", "Apply and discard as marked", "d", "Diff mode", "q", "Leave all staged"),
	}
	return fullScreen(slices.Concat(header, m.files.View(m.width, m.height-len(header)-len(footer)), footer), m.width)
}

package screen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// settleTime is how long the keyboard must be still before a key answers an ask that has just come
// up. What was being typed was meant for something else.
const settleTime = 400 * time.Millisecond

// A Desk is where asks wait.
type Desk interface {
	// Attend reports the pending requests at each change, until ctx ends.
	Attend(ctx context.Context, pending func([]approval.Request)) error
	// Ask returns a request with the content of its files.
	Ask(ctx context.Context, id string) (approval.Request, error)
	Answer(ctx context.Context, id string, answer approval.Answer) (approval.Request, error)
	// Present says that a key was pressed.
	Present(ctx context.Context)
}

// Options says where and how the approval screen is shown.
type Options struct {
	Input  io.Reader
	Output io.Writer
	// Root is left off the names in the list of files.
	Root string
	// Overlay is set if the screen came up by itself, over another program. It then ends when no
	// ask is left, and Ctrl-C rejects.
	Overlay bool
}

// Approve shows the asks and takes their answers, until the person leaves or ctx ends.
func Approve(ctx context.Context, desk Desk, opts Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &approver{ctx: ctx, desk: desk, Options: opts, opened: time.Now(), width: 80, height: 24}
	program := tea.NewProgram(m, tea.WithInput(opts.Input), tea.WithOutput(opts.Output), tea.WithoutSignalHandler())

	attended := make(chan error, 1)
	go func() {
		attended <- desk.Attend(ctx, func(requests []approval.Request) { program.Send(pendingMsg(requests)) })
		program.Quit()
	}()
	_, err := program.Run()
	cancel()
	return errors.Join(err, <-attended)
}

type (
	pendingMsg []approval.Request
	contentMsg approval.Request
	tickMsg    struct{}
	failureMsg struct{ error }
)

// An approver is the model of the approval screen.
type approver struct {
	Options
	ctx           context.Context
	desk          Desk
	width, height int
	opened        time.Time

	pending []approval.Request
	// shown is the request that a key answers. Its ID is "" if there is none.
	shown   approval.Request
	loaded  bool
	files   Files
	details window
	// armed is when keys begin to answer.
	armed   time.Time
	ticking bool
	problem string
}

func (m *approver) Init() tea.Cmd { return nil }

func (m *approver) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case pendingMsg:
		cmd = m.list(msg)
	case contentMsg:
		if msg.ID == m.shown.ID {
			m.setChanges(msg.Changes)
			m.loaded = true
		}
	case failureMsg:
		m.problem = msg.Error()
	case tickMsg:
		m.ticking = false
	case tea.KeyPressMsg:
		if cmd = m.key(msg.String()); cmd == nil {
			cmd = func() tea.Msg {
				m.desk.Present(m.ctx)
				return nil
			}
		}
	}
	return m, tea.Batch(cmd, m.tick())
}

// tick redraws while something on the screen goes by the clock.
func (m *approver) tick() tea.Cmd {
	if m.ticking || m.shown.ID == "" || m.shown.Deadline.IsZero() && m.isArmed() {
		return nil
	}
	m.ticking = true
	return tea.Tick(settleTime/4, func(time.Time) tea.Msg { return tickMsg{} })
}

func (m *approver) isArmed() bool { return m.loaded && !time.Now().Before(m.armed) }

func (m *approver) index() int {
	return slices.IndexFunc(m.pending, func(r approval.Request) bool { return r.ID == m.shown.ID })
}

// list stays on the request that is shown for as long as that is pending.
func (m *approver) list(pending []approval.Request) tea.Cmd {
	// Any number of hosts may be waiting, and must not bury a call that is held or that changes a file.
	rank := func(r approval.Request) string { return fmt.Sprint(r.Deadline.IsZero(), r.IsHost) }
	pending = slices.SortedStableFunc(slices.Values(pending), func(a, b approval.Request) int { return cmp.Compare(rank(a), rank(b)) })
	m.pending = pending
	switch i := m.index(); {
	case i >= 0:
		m.shown.Deadline, m.shown.Caller = pending[i].Deadline, pending[i].Caller
		return nil
	case len(pending) > 0:
		// One that was there before the person opened the screen is what they came for.
		if m.Overlay || m.shown.ID != "" || pending[0].Created.After(m.opened) {
			m.armed = time.Now().Add(settleTime)
		}
		if m.shown.ID == "" {
			return tea.Batch(m.show(pending[0]), tea.Raw(m.alert(pending[0])))
		}
		return m.show(pending[0])
	case m.Overlay:
		return tea.Quit
	}
	m.shown = approval.Request{}
	return nil
}

// alert rings the bell, and sends the two sequences by which terminals raise a notification.
func (m *approver) alert(r approval.Request) string {
	text := strings.ReplaceAll(tail(visible(r.Tool+" "+m.short(r.Resource)), 100), ";", ",")
	return "\a\x1b]9;mirage-mount asks: " + text + "\x1b\\\x1b]777;notify;mirage-mount asks;" + text + "\x1b\\"
}

func (m *approver) show(r approval.Request) tea.Cmd {
	m.shown, m.loaded, m.details, m.problem = r, len(r.Changes) == 0, window{}, ""
	if m.setChanges(r.Changes); m.loaded {
		return nil
	}
	return func() tea.Msg {
		whole, err := m.desk.Ask(m.ctx, r.ID)
		if err != nil {
			return failureMsg{err}
		}
		return contentMsg(whole)
	}
}

func (m *approver) setChanges(changes []policy.Change) {
	m.files = Files{
		Len: len(changes), mode: m.files.mode,
		Label: func(i int) (policy.ChangeKind, string) { return changes[i].Kind, m.short(changes[i].Path) },
		Load:  func(i int) policy.Change { return changes[i] },
	}
}

var answerKeys = map[string]approval.Answer{
	"a": {Outcome: approval.Allow, Scope: approval.Once},
	"A": {Outcome: approval.Allow, Scope: approval.Session},
	"r": {Outcome: approval.Deny, Scope: approval.Once},
	"R": {Outcome: approval.Deny, Scope: approval.Session},
	"s": {Outcome: approval.Allow, Scope: approval.Once, Save: true},
	"S": {Outcome: approval.Deny, Scope: approval.Once, Save: true},
}

func (m *approver) key(key string) tea.Cmd {
	switch answer, answers := answerKeys[key]; {
	case key == "ctrl+c" && m.Overlay && m.shown.ID != "":
		return m.answer(answerKeys["r"])
	case key == "ctrl+c":
		return tea.Quit
	case m.shown.ID != "" && !m.isArmed() || m.shown.ID == "" && m.Overlay:
		m.armed = time.Now().Add(settleTime)
	case key == "q" || key == "esc":
		return tea.Quit
	case m.shown.ID == "":
	case answers:
		return m.answer(answer)
	case key == "tab" || key == "right":
		return m.show(m.pending[(m.index()+1)%len(m.pending)])
	case key == "shift+tab" || key == "left":
		return m.show(m.pending[(m.index()+len(m.pending)-1)%len(m.pending)])
	case m.files.Len > 0:
		m.files.Key(key)
	default:
		m.details.scroll(cmp.Or(map[string]string{"up": "k", "down": "j"}[key], key))
	}
	return nil
}

func (m *approver) answer(answer approval.Answer) tea.Cmd {
	id := m.shown.ID
	m.armed = time.Now().Add(settleTime)
	return func() tea.Msg {
		if _, err := m.desk.Answer(context.WithoutCancel(m.ctx), id, answer); err != nil {
			return failureMsg{err}
		}
		return nil
	}
}

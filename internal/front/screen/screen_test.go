package screen

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

func modified(before, after string) policy.Change {
	return policy.Change{Kind: policy.Modified, Path: "/f.go", Before: []byte(before), After: []byte(after)}
}

func TestDiffModes(t *testing.T) {
	change := modified("keep\nold\nend\n", "keep\nnew\nmore\nend\nlast")
	for mode, want := range map[diffMode]string{
		unified:    "@@ -1,3 +1,5 @@; keep;-old;+new;+more; end;+last∎",
		sideBySide: "@@ -1,3 +1,5 @@; keep| keep;-old|+new; |+more; end| end; |+last∎",
		inContext:  "*** 1,3 ****; keep;!old; end;--- 1,5 ----; keep;!new;!more; end;+last∎",
	} {
		var rows []string
		for _, r := range diffRows(change, mode) {
			var cells []string
			for _, c := range r {
				cells = append(cells, strings.Trim(string(c.mark), "\x00")+c.text)
			}
			rows = append(rows, strings.Join(cells, "|"))
		}
		if got := strings.Join(rows[1:len(rows)-1], ";"); got != want {
			t.Errorf("%s:\n got %s\nwant %s", mode, got, want)
		}
	}
}

// shown returns a model that shows a request, on a clock that the test moves.
func shown(t *testing.T, about chain.Subject, overlay bool) (*approver, *approval.Queue) {
	queue := approval.NewQueue(approval.Options{})
	if _, err := queue.Enqueue([]policy.Question{{Policy: about.Tool, Rule: about.Tool, Reason: about.Tool}}, about); err != nil {
		t.Fatal(err)
	}
	m := &approver{ctx: context.Background(), desk: localDesk{queue}, Options: Options{Overlay: overlay}, opened: time.Now(), width: 80, height: 24}
	m.apply(m.list(queue.Pending()))
	return m, queue
}

func (m *approver) apply(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	msg := cmd()
	if batch, ok := msg.(tea.BatchMsg); ok {
		m.apply(batch[0])
	} else {
		m.Update(msg)
	}
}

func changing(changes ...policy.Change) chain.Subject {
	return chain.Subject{Tool: "write", Call: policy.CallWrite, Resource: "/f.go", Changes: func() []policy.Change { return changes }}
}

func TestEverythingFitsAndStaysText(t *testing.T) {
	const hostile = "\x1b]0;title\a\x1b[2J\r\u202e\u009b\xff日本"
	named := changing(policy.Change{Kind: policy.Added, Path: "/" + strings.Repeat(hostile, 9), After: []byte(hostile)})
	named.Resource, named.Caller.Program = hostile, hostile
	for want, about := range map[string]chain.Subject{
		`\x1b`:        named,
		`\u202e`:      {Tool: hostile, Resource: hostile, Line: hostile + "\n" + hostile, Argv: []string{hostile}, Dir: hostile},
		"binary":      changing(modified("a", "\x00")),
		"too large":   changing(modified("a", strings.Repeat("x", maxDiffed+1))),
		"empty":       changing(policy.Change{Kind: policy.Deleted, Path: "/e", Before: []byte{}}),
		"not known":   changing(policy.Change{Kind: policy.Added, Path: "/e"}),
		"more below":  changing(modified("", strings.Repeat("line\n", 500))),
		"END-OF-LINE": changing(modified("", strings.Repeat(" ", 3*57)+"END-OF-LINE\n")),
	} {
		m, _ := shown(t, about, false)
		if screen := ansi.Strip(m.View().Content); !strings.Contains(screen, want) {
			t.Errorf("%q is not on\n%s", want, screen)
		}
		for _, size := range [][2]int{{80, 24}, {minWidth, minHeight}, {213, 61}} {
			m.Update(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
			for _, key := range []string{"d", "d", "d", "end", "down"} {
				m.key(key)
				checkFrame(t, fmt.Sprint(want, size), m)
			}
		}
	}
}

func checkFrame(t *testing.T, name string, m *approver) {
	t.Helper()
	rows := strings.Split(m.View().Content, "\n")
	if len(rows) != m.height {
		t.Fatalf("%s: %d rows", name, len(rows))
	}
	for _, row := range rows {
		// Our own styles are the only sequences, and each ends in "m".
		for _, sequence := range strings.Split(row, "\x1b")[1:] {
			if !strings.HasPrefix(strings.TrimLeft(sequence, "[0123456789;"), "m") {
				t.Fatalf("%s: a row has a sequence of the agent's: %q", name, row)
			}
		}
		if ansi.StringWidth(row) != m.width || strings.ContainsAny(row, "\a\r\u202e\u009b") {
			t.Fatalf("%s: the row %q is %d wide", name, row, ansi.StringWidth(row))
		}
	}
}

func TestTypingThatGoesOnDoesNotAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, queue := shown(t, changing(modified("a", "b")), true)
		for _, key := range strings.Split("a fAr quarrel", "") {
			time.Sleep(settleTime - time.Millisecond)
			if cmd := m.key(key); cmd != nil {
				t.Fatalf("%q acted", key)
			}
		}
		time.Sleep(settleTime)
		m.apply(m.key("A"))
		if got := queue.All()[0].Answer; got != answerKeys["A"] {
			t.Errorf("after a pause the answer is %v", got)
		}
		if m.key("A") != nil {
			t.Error("a key that repeats would answer the next ask too")
		}
	})
}

func TestCodeIsColoured(t *testing.T) {
	const line = `return "text" // why`
	if got := highlight(lexerFor("a.go"), line); strings.Count(got, "\x1b[m") != 3 || ansi.Strip(got) != line {
		t.Errorf("got %q", got)
	}
	if got := highlight(lexerFor("notes.txt"), line); got != line {
		t.Errorf("prose became %q", got)
	}
}

package shell

import (
	"context"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
	"github.com/mirage-mount/mirage-mount/shell/internal/worker"
)

// impersonate has the next line served by act, in place of a worker.
func (w *world) impersonate(act func(conn *wire.Conn, socket *os.File) *wire.Outcome) {
	near, far, err := wire.Pair()
	must(0, err)
	p := &process{
		Process: &worker.Process{Socket: near}, conn: wire.NewConn(near),
		reaped: make(chan struct{}), expiry: time.AfterFunc(time.Hour, func() {}),
	}
	w.shell.mu.Lock()
	w.shell.workers[p], w.shell.idle = true, []*process{p}
	w.shell.mu.Unlock()
	go w.shell.serve(p)

	conn := wire.NewConn(far)
	go conn.Serve(func(wire.Frame) (*wire.Task, error) { //nolint:errcheck // It ends when the shell hangs up.
		return &wire.Task{Ctx: context.Background(), Run: func(_ context.Context, reply func(wire.Message)) {
			reply(act(conn, far))
		}}, nil
	}, true)
}

func TestWorkerThatBreaksTheProtocolCostsOneLine(t *testing.T) {
	w := setup{commands: commandRules(rules.Deny, "rm")}.open(t)
	w.expect(`x=kept`, 0, "", "")
	for name, act := range map[string]func(*wire.Conn, *os.File) error{
		"a huge frame": func(_ *wire.Conn, socket *os.File) error {
			_, err := socket.WriteString("\xff\xff\xff\xff\x00\x00\x00\x00\x00\x00")
			return err
		},
		"the wrong message": func(c *wire.Conn, _ *os.File) error { return c.Notify(wire.OpOutput, wire.Nothing{}) },
		"the parent's op": func(c *wire.Conn, _ *os.File) error {
			return c.Call(t.Context(), wire.OpRun, &wire.Line{}, wire.Nothing{})
		},
		"no words": func(c *wire.Conn, _ *os.File) error { return c.Notify(wire.OpDeclare, &wire.Command{Dir: "/"}) },
		"a skipped gate": func(c *wire.Conn, _ *os.File) error {
			return c.Notify(wire.OpDeclare, &wire.Command{Ticket: 1, Args: []string{"rm"}, Dir: "/"})
		},
	} {
		w.impersonate(func(conn *wire.Conn, socket *os.File) *wire.Outcome {
			t.Logf("%s: %v", name, act(conn, socket))
			return &wire.Outcome{}
		})
		w.expect(`true`, StatusCrashed, "", "malformed")
	}
	w.impersonate(func(*wire.Conn, *os.File) *wire.Outcome { return &wire.Outcome{State: []byte("\xff")} })
	w.expect(`true`, StatusCrashed, "", "malformed state")
	w.shell.retire(w.shell.idle[0])
	w.expect(`echo $x`, 0, "kept\n", "")
}

func TestWorkerGetsOnlyWhatWasJudged(t *testing.T) {
	w := setup{
		files: map[string]string{"key": "secret", "f": "x"}, paths: []rules.PathRule{{Effect: rules.Hide, Pattern: "key"}},
		hiddenVars: must(ruleset.CompileVars("TOKEN")),
	}.open(t)
	w.impersonate(func(conn *wire.Conn, _ *os.File) *wire.Outcome {
		try := func(call wire.FileCall) (result wire.FileResult) {
			must(0, conn.Call(t.Context(), wire.OpFile, &call, &result))
			return result
		}
		for range maxOpenFiles {
			if opened := try(wire.FileCall{Name: "/w/f", Flags: os.O_RDWR}); opened.File != nil || opened.Handle == 0 {
				t.Errorf("an open for writing gives %+v", opened)
			}
		}
		expectList(t, []syscall.Errno{
			try(wire.FileCall{Name: "/w/f", Flags: os.O_RDWR}).Err.Errno,
			try(wire.FileCall{Name: "/w/key"}).Err.Errno,
			try(wire.FileCall{Name: "/w/f", Ticket: 7}).Err.Errno,
			try(wire.FileCall{Method: wire.FileRead, Handle: 1 << 20}).Err.Errno,
			try(wire.FileCall{Method: wire.FileRead, Handle: 1, Size: 1 << 50}).Err.Errno,
		}, syscall.EMFILE, syscall.ENOENT, syscall.EBADF, syscall.EBADF, 0)
		if handed := try(wire.FileCall{Name: "/w/f"}).File; handed.Close() != nil {
			t.Error("a judged disk file is not handed over")
		}
		var ran wire.Admission
		if must(0, conn.Call(t.Context(), wire.OpExec, &wire.Exec{Ticket: 7}, &ran)); !ran.Refused {
			t.Error("a command runs that was never admitted")
		}
		return &wire.Outcome{State: wire.Encode(&wire.State{Dir: "/", Vars: map[string]interp.Variable{"TOKEN": {Value: "x"}}})}
	})
	w.expect(`true`, 0, "", "")
	if _, ok := w.Lookup("TOKEN"); ok {
		t.Error("the worker set a hidden variable")
	}
}

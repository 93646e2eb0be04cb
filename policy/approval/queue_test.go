package approval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
)

var (
	ruleA = []policy.Question{{Policy: "paths", Rule: "a", Reason: "why"}}
	ruleB = []policy.Question{{Policy: "paths", Rule: "b", Reason: "how"}}

	allowOnce, allowAlways = Answer{Outcome: Allow}, Answer{Outcome: Allow, Scope: Session}
	denyOnce, denyAlways   = Answer{Outcome: Deny}, Answer{Outcome: Deny, Scope: Session}
)

func writing(path, process string) chain.Subject {
	return chain.Subject{SessionID: "s", Tool: "write", Call: policy.CallWrite, Resource: path, Paths: []string{path}, Process: process}
}

func kind(r *policy.Refusal) string {
	if r == nil {
		return "ok"
	}
	return string(r.Kind)
}

type tester struct {
	*testing.T
	*Queue
}

// inBubble runs a test on a clock of its own, so that five minutes take no time.
func inBubble(t *testing.T, opts Options, test func(tester)) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(opts)
		defer q.Clear()
		test(tester{t, q})
	})
}

func (t tester) expect(questions []policy.Question, about chain.Subject, want string) (id string) {
	t.Helper()
	refusal := t.Approve(t.Context(), questions, about)
	if kind(refusal) != want {
		t.Fatalf("%s %s: %+v, want %s", about.Tool, about.Resource, refusal, want)
	}
	if refusal != nil {
		return refusal.AskID
	}
	return ""
}

func (t tester) answer(id string, answer Answer) {
	t.Helper()
	if _, err := t.Record(id, answer); err != nil {
		t.Fatal(err)
	}
}

// hold starts a call and returns once it waits.
func (t tester) hold(ctx context.Context, about chain.Subject) <-chan string {
	result := make(chan string, 1)
	go func() { result <- kind(t.Approve(ctx, ruleA, about)) }()
	synctest.Wait()
	if len(result) > 0 {
		t.Fatalf("the call was not held: %s", <-result)
	}
	return result
}

func TestOnceCoversOneRetry(t *testing.T) {
	inBubble(t, Options{}, func(t tester) {
		both := slices.Concat(ruleA, ruleB)
		id := t.expect(both, writing("/f", ""), "pending")
		if again := t.expect(both, writing("/f", ""), "pending"); again != id || len(t.Pending()) != 1 {
			t.Fatalf("identical asks did not merge: %v", t.Pending())
		}
		t.answer(id, allowOnce)
		if _, err := t.Record(id, allowAlways); !errors.Is(err, ErrAnswered) {
			t.Errorf("a second answer: %v", err)
		}
		t.expect(both, writing("/other", ""), "pending")
		t.expect(both, writing("/f", ""), "ok")

		t.answer(t.expect(both, writing("/f", ""), "pending"), denyOnce)
		t.expect(both, writing("/f", ""), "deny")
		t.answer(t.expect(both, writing("/f", ""), "pending"), allowOnce)
		time.Sleep(shelfLife + time.Second)
		t.expect(both, writing("/f", ""), "pending")
	})
}

func TestOnceStaysWithAProcess(t *testing.T) {
	inBubble(t, Options{}, func(t tester) {
		t.answer(t.expect(ruleA, writing("/f", "first"), "pending"), allowOnce)
		t.expect(ruleA, writing("/f", "next"), "ok")
		chmod := writing("/f", "next")
		chmod.Call = policy.CallSetAttr
		t.expect(ruleA, chmod, "ok")
		t.expect(ruleA, writing("/g", "next"), "pending")
		t.expect(ruleA, writing("/f", "first"), "pending")
	})
}

func TestAlwaysCoversOneToolUnderOneRule(t *testing.T) {
	for want, answer := range map[string]Answer{"ok": allowAlways, "deny": denyAlways} {
		inBubble(t, Options{}, func(t tester) {
			id := t.expect(ruleA, writing("/f", ""), "pending")
			t.expect(ruleA, writing("/g", ""), "pending")
			t.answer(id, answer)
			if len(t.Pending()) != 0 || len(t.All()) != 2 {
				t.Errorf("still pending: %v", t.Pending())
			}
			t.expect(ruleA, writing("/h", ""), want)

			otherTool, otherSession := writing("/f", ""), writing("/f", "")
			otherTool.Tool, otherSession.SessionID = "read", "t"
			t.expect(ruleB, writing("/f", ""), "pending")
			t.expect(ruleA, otherTool, "pending")
			t.expect(ruleA, otherSession, "pending")

			if got, _ := t.Standing("s", "write", ruleA[0]); got != answer || !t.ClearStanding("s", "write", ruleA[0]) {
				t.Errorf("the standing answer is %v", got)
			}
			t.answer(t.expect(ruleA, writing("/f", ""), "pending"), answer)
			t.ClearSession("s")
			t.expect(ruleA, writing("/f", ""), "pending")
		})
	}
}

func TestHowAHoldEnds(t *testing.T) {
	type scene struct {
		tester
		cancel, detach func()
	}
	for name, c := range map[string]struct {
		maxHold time.Duration
		act     func(scene)
		want    string
		left    int
	}{
		"allowed":           {0, func(s scene) { s.answer(s.Pending()[0].ID, allowOnce) }, "ok", 0},
		"rejected":          {0, func(s scene) { s.answer(s.Pending()[0].ID, denyOnce) }, "deny", 0},
		"silence":           {0, func(scene) { time.Sleep(defaultTimeout) }, "deny", 0},
		"the caller's end":  {0, func(s scene) { s.cancel() }, "deny", 0},
		"cleared":           {0, func(s scene) { s.Clear() }, "deny", 0},
		"the approver left": {0, func(s scene) { s.detach() }, "pending", 1},
		"a locked dir":      {time.Second, func(scene) { time.Sleep(time.Second) }, "pending", 1},
	} {
		inBubble(t, Options{}, func(t tester) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			detach := t.Attach()
			about := writing("/f", "")
			about.MaxHold = c.maxHold
			result := t.hold(ctx, about)
			c.act(scene{t, cancel, detach})
			if synctest.Wait(); len(result) == 0 {
				t.Fatalf("%s: the call is still held", name)
			}
			if got := <-result; got != c.want || len(t.Pending()) != c.left {
				t.Errorf("%s: %s with %d pending, want %s with %d", name, got, len(t.Pending()), c.want, c.left)
			}
			// Whatever ended it is spent.
			about.NoHold = true
			t.expect(ruleA, about, "pending")
		})
	}
}

func TestProcessesDoNotShareAnAnswer(t *testing.T) {
	inBubble(t, Options{Wait: time.Minute}, func(t tester) {
		first, thread, other := t.hold(t.Context(), writing("/f", "1")), t.hold(t.Context(), writing("/f", "1")), t.hold(t.Context(), writing("/f", "2"))
		t.answer(t.Pending()[0].ID, allowOnce)
		if got := fmt.Sprint(<-first, <-thread, <-other); got != "okokdeny" {
			t.Errorf("got %s", got)
		}
	})
}

func TestFloodIsRefusedNotStored(t *testing.T) {
	inBubble(t, Options{}, func(t tester) {
		for i := range maxPending {
			t.expect(ruleA, writing(fmt.Sprint(i), ""), "pending")
		}
		extra := writing("/extra", "")
		extra.Changes = func() []policy.Change { t.Error("files were read for an ask that nobody will see"); return nil }
		t.expect(ruleA, extra, "deny")
		if _, err := t.Enqueue(ruleA, extra); !errors.Is(err, ErrFull) || len(t.All()) != maxPending {
			t.Errorf("%v, with %d stored", err, len(t.All()))
		}
	})
}

func TestBadAnswers(t *testing.T) {
	q := NewQueue(Options{})
	r, _ := q.Enqueue(ruleA, writing("/f", ""))
	for _, answer := range []Answer{{}, {Outcome: Pending}, {Outcome: Allow, Scope: "ever"}} {
		if _, err := q.Record(r.ID, answer); !errors.Is(err, ErrBadAnswer) {
			t.Errorf("%v: %v", answer, err)
		}
	}
	if got, _ := q.Get(r.ID); got.Outcome != Pending {
		t.Errorf("the request is now %s", got.Outcome)
	}
	if _, err := q.Record("nope", allowOnce); !errors.Is(err, ErrNotFound) {
		t.Error(err)
	}
}

func TestHandlers(t *testing.T) {
	says := func(answer Answer, after time.Duration) Handler {
		return func(ctx context.Context, _ Request) (Answer, error) {
			select {
			case <-time.After(after):
			case <-ctx.Done():
			}
			return answer, nil
		}
	}
	panics := func(context.Context, Request) (Answer, error) { panic("boom") }
	for name, c := range map[string]struct {
		deciders []Handler
		want     string
	}{
		"the first wins, though slower": {[]Handler{says(denyOnce, time.Second), says(allowOnce, 0)}, "deny"},
		"silence passes it on":          {[]Handler{says(Answer{}, 0), panics, says(allowOnce, 0)}, "ok"},
		"no answer":                     {[]Handler{says(Answer{}, 0), panics, says(Answer{Outcome: "yes"}, 0)}, "deny"},
		"too late":                      {[]Handler{says(allowOnce, time.Hour)}, "deny"},
		"only an observer":              {nil, "pending"},
	} {
		inBubble(t, Options{}, func(t tester) {
			observed := make(chan string, 1)
			t.Handlers.AddObserver("log", func(_ context.Context, r Request) (Answer, error) {
				observed <- r.Resource
				return allowAlways, nil
			})
			t.Handlers.AddDecider("0", says(allowOnce, 0))
			if c.deciders == nil && !t.Handlers.Remove("0") {
				t.Error("the decider was not there to remove")
			}
			for i, h := range c.deciders {
				t.Handlers.AddDecider(fmt.Sprint(i), h)
			}
			if got := kind(t.Approve(t.Context(), ruleA, writing("/f", ""))); got != c.want || <-observed != "/f" || t.Handlers.Len() != len(c.deciders)+1 {
				t.Errorf("%s: %s, want %s", name, got, c.want)
			}
		})
	}
}

func TestWebhook(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, post *http.Request) {
		var r Request
		if err := json.NewDecoder(post.Body).Decode(&r); err != nil || post.Header.Get("X-Token") != "t" {
			t.Errorf("posted %v, %v", post.Header, err)
		}
		if r.Resource == "redirect" {
			http.Redirect(w, post, "/elsewhere", http.StatusTemporaryRedirect)
			return
		}
		_, _ = io.WriteString(w, r.Resource)
	}))
	hook := Webhook(server.URL+"/secret", http.Header{"X-Token": {"t"}})
	for reply, want := range map[string]string{
		`{"outcome":"allow","scope":"session"}`: "{allow session ", "": "false} <nil>", "<html>": "not an answer", "redirect": "status 307",
	} {
		if answer, err := hook(t.Context(), Request{Resource: reply}); !strings.Contains(fmt.Sprint(answer, err), want) {
			t.Errorf("%q gave %v, %v", reply, answer, err)
		}
	}
	server.Close()
	if _, err := hook(t.Context(), Request{}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("with the server gone: %v", err)
	}
}

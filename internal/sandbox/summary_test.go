package sandbox

import (
	"strconv"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/policy"
)

func TestSummary(t *testing.T) {
	var s Summary
	printed := func(failed bool) string {
		var text strings.Builder
		s.Print(&text, "/p", failed)
		return text.String()
	}
	s.Record(policy.Event{Action: "write", Path: "/p/fine"})
	s.Record(policy.Event{Action: "stat", Path: "/h/it's", Refusal: &policy.Refusal{Reason: "outside", Rule: "hide /h (the sandbox)"}})
	if got := printed(false); got != "" {
		t.Errorf("a program that did without HOME got %q", got)
	}
	for i := range 10 {
		refusal := &policy.Refusal{Reason: "no", Rule: "deny_write x (mirage.yaml:4)"}
		s.Record(policy.Event{Action: "create", Path: "/p/x/\x1b" + strconv.Itoa(i%5), Refusal: refusal})
	}
	const want = `mirage-mount: refused:
  write x/\x1b0, x/\x1b1, x/\x1b2 and 2 more: no [deny_write x (mirage.yaml:4)]
    to allow it: change that rule
  read /h/it's: outside
    most programs do without; if this one cannot: --expose '/h/it'\''s'
`
	if got := printed(true); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

package approval

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
)

func TestHostsAreNotHeldWhileNobodyAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(Options{})
		defer q.Attach()()
		for _, step := range []struct {
			host    string
			pressed bool
			want    time.Duration
		}{{"a", false, 20 * time.Second}, {"b", false, 0}, {"a", false, 0}, {"c", true, 20 * time.Second}} {
			if step.pressed {
				q.Present()
			}
			start := time.Now()
			refusal := q.Approve(t.Context(), []policy.Question{{Rule: step.host}}, chain.Subject{IsHost: true})
			if held := time.Since(start); held != step.want || refusal.Kind != policy.Pending {
				t.Errorf("%+v: held for %v, and then %v", step, held, refusal)
			}
		}
	})
}

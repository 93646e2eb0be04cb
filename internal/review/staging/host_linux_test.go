package staging

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/afero"
)

// The host goes on working after the agent has. An apply must then refuse, or keep all that the host wrote.
func TestAnApplyLosesNothingThatTheHostWrote(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 1))
			base := openDisk(t, t.TempDir())
			run := func(count int, on capable, links bool) {
				for range count {
					if what, call := randomCall(r, links); call(on) == nil {
						t.Log(what, "on", on.Name())
					}
				}
			}
			run(40, base, false)
			f := newFixture(t, base, t.TempDir())
			run(10, f.view, true)
			run(r.IntN(3), base, false)
			for i := range 1 + r.IntN(3) {
				name := randomPath(r)
				if afero.WriteFile(base, name, fmt.Appendf(nil, "host%d.", i), 0o644) == nil {
					t.Logf("the host writes %q", name)
				}
			}

			before := dump(t, base)
			if failure(f.Apply(Selection{}, ApplyOptions{})) != nil {
				expect(t, "the base after a refusal", dump(t, base), before)
				return
			}
			after := dump(t, base)
			for _, written := range regexp.MustCompile(`host\d\.`).FindAllString(before, -1) {
				if !strings.Contains(after, written) {
					t.Fatalf("%s is lost. Before:\n%s\nAfter:\n%s", written, before, after)
				}
			}
			if after != before {
				check(t, failure(f.Undo(ApplyOptions{})))
				expect(t, "the base after an undo", dump(t, base), before)
			}
		})
	}
}

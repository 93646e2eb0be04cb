package worker

import (
	"cmp"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

func planOf(text string) *wire.Plan {
	plan, _ := (&session{Setup: &wire.Setup{State: wire.State{Dir: "/w"}}}).plan(text)
	return plan
}

func TestPlanFollowsCdWhereThatIsPlain(t *testing.T) {
	for text, want := range map[string]string{
		`x; cd a; x; cd ../b && x`:            "/w /w/a /w/b",
		`(cd a; x); x`:                        "/w/a /w",
		`cd a | x; cd b & x; y=$(cd c; x); x`: "/w /w /w/c /w",
		`{ cd a; }; x`:                        "/w/a",
		`cd a || x; x`:                        "? /w/a",
		`true || cd a; x`:                     "?",
		`while x; do x; done; x`:              "/w /w /w",
		`while x; do cd a; done; x; cd /b; x`: "? ? /b",
		`f() { x; }; x; f; x`:                 "? /w ?",
		`cd $d; x; cd /; cd -; x`:             "? ?",
		`sh -ec 'cd a; x'; x; eval x; x`:      "/w/a /w /w ?",
	} {
		var dirs []string
		for _, cmd := range planOf(text).Commands {
			if cmd.Args[0] == "x" {
				dirs = append(dirs, cmp.Or(cmd.Dir, "?"))
			}
		}
		if got := strings.Join(dirs, " "); got != want {
			t.Errorf("%s: x runs in %s, want %s", text, got, want)
		}
	}
}

func FuzzPlan(f *testing.F) {
	f.Add(`f() { cd a && cat <<E > b; }` + "\n$(eval 'x $y')\nE\nexport a=(1)")
	f.Fuzz(func(t *testing.T, text string) {
		if err := wire.Decode(wire.Encode(planOf(text)), &wire.Plan{}); err != nil {
			t.Errorf("the plan of %q cannot be sent: %v", text, err)
		}
	})
}

package differential

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// Two trees that differ only in what is hidden must give the same answers. That needs no reference,
// so names can be spelt in any way and exceptions can be for directories alone.
func TestHiddenEntriesChangeNoAnswer(t *testing.T) {
	for _, w := range ways {
		if w.name != "go" && w.name != "shell" { // on a mount, ".." would lead out of the test's own directory
			continue
		}
		for seed := *first; seed < *first+*seeds; seed++ {
			t.Run(fmt.Sprint(w.name, "/", seed), func(t *testing.T) { w.tryTwins(t, rand.New(rand.NewPCG(seed, 1))) })
		}
	}
}

func (w way) tryTwins(t *testing.T, r *rand.Rand) {
	set := randomRules(r, []rules.Effect{rules.Hide, rules.Hide, rules.Hide, rules.Deny, rules.DenyWrite})
	for i, rule := range set {
		// Where only a directory is hidden, a file may take its name if that is free, which tells.
		if isHide := rule.Effect == rules.Hide && rule.Pattern[0] != '!'; !isHide && r.IntN(3) == 0 {
			set[i].Pattern += "/"
		}
	}
	full, bare := t.TempDir(), t.TempDir()
	plantTwins(r, full, bare)
	removeHidden(bare, must(ruleset.Compile(ruleset.Roots{}, ruleset.Layer{Paths: set})))
	inFull, inBare := w.open(t, viewOf(t, full, set)), w.open(t, viewOf(t, bare, set))

	among := slices.DeleteFunc(slices.Clone(operations), w.lacks)
	for i := range stepsPerSeed {
		s := randomStep(r, among, full)
		s.a, s.b = respell(r, s.a), respell(r, s.b)
		got, err := inFull(s)
		if errno := mounts.Errno(err); s.is(creates|carries) && (errno == syscall.EACCES || errno == syscall.ENOTEMPTY) {
			continue // what a change gets where it would destroy or take along something hidden
		}
		if want, wantErr := inBare(s); got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("step %d, %s: %s\ngave %.200q, %v\nand with nothing hidden %.200q, %v\nunder %v\nin %v",
				i, s.name, s, got, err, want, wantErr, set, contents(full))
		}
	}
}

// plantTwins makes the same files and links in each directory. It follows no link, and none goes up.
func plantTwins(r *rand.Rand, dirs ...string) {
	links := map[string]string{}
	for i := range 24 {
		name := randomPath(r)
		if i%6 == 0 {
			links[name] = randomPath(r)[1:]
			continue
		}
		for _, dir := range dirs {
			if os.MkdirAll(dir+path.Dir(name), 0o755) == nil {
				_ = os.WriteFile(dir+name, fmt.Appendln(nil, i), 0o644) // the name may be a directory by now
			}
		}
	}
	for name, text := range links {
		for _, dir := range dirs {
			_ = os.Symlink(text, dir+name) // the name may be taken, or its directory missing
		}
	}
}

func removeHidden(dir string, set *ruleset.Set) {
	must(0, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." || set.Judge(ruleset.Query{Path: "/" + name, Dir: !entry.Type().IsRegular()}).Hidden == nil {
			return err
		}
		if err = os.RemoveAll(path.Join(dir, name)); err == nil && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	}))
}

// respell sometimes adds dots and slashes to a name.
func respell(r *rand.Rand, name string) string {
	endings := []string{"/", "/.", "/..", "/../" + randomName(r), "//" + randomName(r), "/" + strings.Repeat("x", 256)}
	if r.IntN(3) == 0 {
		name += endings[r.IntN(len(endings))]
	}
	return name
}

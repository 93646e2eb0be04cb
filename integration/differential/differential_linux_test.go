package differential

import (
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/mounts"
)

var (
	seeds = flag.Uint64("seeds", 6, "how many random trees and rule sets each door gets")
	first = flag.Uint64("first", 0, "the first seed")
	trace = flag.Bool("steps", false, "log every step")
)

const stepsPerSeed = 400

func TestMain(m *testing.M) {
	syscall.Umask(0o022) // the shell's own
	os.Exit(m.Run())
}

// contents describes each file under dir.
func contents(dir string) map[string]string {
	all := map[string]string{}
	_ = filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		state := fmt.Sprint(err)
		if err == nil {
			text, _ := os.Readlink(name)
			if info.Mode().IsRegular() {
				data, err := os.ReadFile(name)
				text = fmt.Sprintf("%.20q %d %x %v", data, len(data), crc32.ChecksumIEEE(data), err)
			}
			state = fmt.Sprint(info.Mode(), " ", text)
		}
		all["/"+strings.TrimPrefix(name[len(dir):], "/")] = state
		return nil
	})
	return all
}

// A tally counts how the steps ended.
type tally struct{ done, failed, refused int }

// Random steps go through each door, and those that it does not refuse to a plain directory too.
func TestAgainstAPlainDirectory(t *testing.T) {
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			var count tally
			for seed := *first; seed < *first+*seeds; seed++ {
				t.Run(fmt.Sprint(seed), func(t *testing.T) { w.try(t, rand.New(rand.NewPCG(seed, 0)), &count) })
			}
			t.Logf("%s: %d operations under %d rule sets: %d done, %d failed as on a plain directory, %d refused",
				w.name, count.done+count.failed+count.refused, *seeds, count.done, count.failed, count.refused)
		})
	}
}

func (w way) try(t *testing.T, r *rand.Rand, count *tally) {
	host := t.TempDir()
	set := randomRules(r, w.effects)
	c := comparison{reference: reference{set.clauses(), t.TempDir()}, set: set, count: count}
	c.plant(r, host, c.plain)
	planted, backend := contents(host), openDisk(t, host)
	guarded := c.guarded(planted)
	if w.staged {
		backend = openStage(t, backend)
	}
	if c.theirs = calling(t, onDirectory(c.plain)); w.besideHost == "" {
		c.ours = w.open(t, viewOn(backend, set))
	} else {
		c.ours = besideTheHost(t, w.besideHost, viewOn(backend, append(slices.Clip(set), hidesNoise)), host, set)
	}

	among := slices.DeleteFunc(slices.Clone(operations), w.lacks)
	for i := 0; i < stepsPerSeed; {
		s := randomStep(r, among, c.plain)
		if s.is(pairs) && c.sameFile(s) {
			continue
		}
		if i++; !c.agree(t, s) {
			t.Fatalf("%s, step %d, %s: %s\nunder %v\nin %v", t.Name(), i, s.name, s, c.set, contents(c.plain))
		}
	}
	result := contents(host)
	if w.staged {
		if !maps.Equal(result, planted) {
			t.Errorf("beneath the stage, the tree was\n%v\nand is\n%v", planted, result)
		}
		result = contents(mount(t, viewOn(backend, nil), "cached"))
	}
	if want := contents(c.plain); !maps.Equal(result, want) {
		t.Errorf("under %v the tree is\n%v\nand should be\n%v", c.set, result, want)
	}
	if left := c.guarded(result); !slices.Equal(left, guarded) {
		t.Errorf("under %v the guarded files were %q, and are %q", c.set, guarded, left)
	}
}

// A comparison is a door beside the plain directory that it must keep step with.
type comparison struct {
	reference
	set          ruleSet
	ours, theirs door
	count        *tally
}

// sameFile finds the moves that the kernel, and mv, settle without asking anybody.
func (c comparison) sameFile(s step) bool {
	return slices.ContainsFunc([]func(string) (fs.FileInfo, error){os.Lstat, os.Stat}, func(stat func(string) (fs.FileInfo, error)) bool {
		a, _ := stat(c.plain + s.a)
		b, _ := stat(c.plain + s.b)
		return os.SameFile(a, b)
	})
}

func (c comparison) agree(t *testing.T, s step) bool {
	v := c.judge(s)
	got, err := c.ours(s)
	if *trace {
		t.Logf("%s: %s gave %.40q, %v", s.name, s, got, err)
	}
	switch {
	case strings.Contains(got, "secret"):
		t.Errorf("it read %.200q", got)
	case slices.Contains(v.refusals, mounts.Errno(err)):
		c.count.refused++
	case v.concealed || v.barred && err == nil:
		t.Errorf("got %.200q, %v; the rules call for %q", got, err, v.refusals)
	default:
		want, wantErr := c.theirs(s)
		if want = c.filter(s, want, got); got != want || !c.sameError(s, err, wantErr) {
			t.Errorf("got %.200q, %v; a plain directory gives %.200q, %v", got, err, want, wantErr)
		} else if err == nil {
			c.count.done++
		} else {
			c.count.failed++
		}
	}
	return !t.Failed()
}

// sameError allows that a move with several faults may report any of them.
func (c comparison) sameError(s step, got, want error) bool {
	if errors.Is(got, errWorded) {
		return want != nil
	}
	if errno := mounts.Errno(got); got != nil && want != nil && s.is(pairs) && errno != mounts.Errno(want) {
		_, errA := os.Lstat(c.plain + s.a)
		_, errB := os.Lstat(c.plain + s.b)
		return errors.Is(errA, errno) || errors.Is(errB, errno)
	}
	return mounts.Errno(got) == mounts.Errno(want)
}

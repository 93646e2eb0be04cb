package vfs_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

var seeds = flag.Int("seeds", 12, "how many random trees and rule sets each differential test tries")

// A door is a way to make file calls: Go's view, a mount, or a plain directory.
type door interface {
	afero.Fs
	afero.Symlinker
	mounts.HardLinker
	mounts.FlagRenamer
}

// systemCalls is the door of any process, on a directory.
type systemCalls struct {
	*afero.BasePathFs
	dir string
}

func onDirectory(dir string) door {
	return systemCalls{afero.NewBasePathFs(afero.NewOsFs(), dir).(*afero.BasePathFs), dir}
}

func (s systemCalls) SymlinkIfPossible(text, name string) error { return os.Symlink(text, s.dir+name) }
func (s systemCalls) Link(from, to string) error                { return os.Link(s.dir+from, s.dir+to) }

func (s systemCalls) RenameWith(from, to string, flags mounts.RenameFlags) error {
	return unix.Renameat2(unix.AT_FDCWD, s.dir+from, unix.AT_FDCWD, s.dir+to, uint(flags))
}

// An operation returns what it read.
type operation func(d door, a, b string) (string, error)

func writeWith(flag int) operation {
	return func(d door, a, b string) (string, error) {
		file, err := d.OpenFile(a, os.O_WRONLY|os.O_CREATE|flag, 0o600)
		if err != nil {
			return "", err
		}
		_, err = fmt.Fprint(file, len(b))
		return "", errors.Join(err, file.Close())
	}
}

func renameWith(flags mounts.RenameFlags) operation {
	return func(d door, a, b string) (string, error) { return "", d.RenameWith(a, b, flags) }
}

var operations = map[string]operation{
	"read": func(d door, a, _ string) (string, error) {
		data, err := afero.ReadFile(d, a)
		return string(data), err
	},
	"list": func(d door, a, _ string) (string, error) {
		infos, err := afero.ReadDir(d, a)
		var names []string
		for _, info := range infos {
			names = append(names, info.Name())
		}
		return strings.Join(names, " "), err
	},
	"lstat": func(d door, a, _ string) (string, error) {
		info, _, err := d.LstatIfPossible(a)
		if err != nil || info.IsDir() {
			return "", err
		}
		return fmt.Sprint(info.Mode().Type(), info.Size()), nil
	},
	"write": writeWith(os.O_TRUNC), "append": writeWith(os.O_APPEND), "create": writeWith(os.O_EXCL),
	"rename": renameWith(0), "move": renameWith(mounts.NoReplace), "exchange": renameWith(mounts.Exchange),
	"mkdir":  func(d door, a, _ string) (string, error) { return "", d.Mkdir(a, 0o700) },
	"remove": func(d door, a, _ string) (string, error) { return "", d.Remove(a) },
	"chmod":  func(d door, a, _ string) (string, error) { return "", d.Chmod(a, 0o750) },
	"link":   func(d door, a, b string) (string, error) { return "", d.Link(a, b) },
	// The text is relative and never goes up, so no link leads out of the test's own directory.
	"symlink": func(d door, a, b string) (string, error) { return "", d.SymlinkIfPossible(b[1:], a) },
}

func randomPath(r *rand.Rand) (name string) {
	for range 1 + r.IntN(3) {
		name += "/" + string("abcd"[r.IntN(4)])
	}
	return name
}

// covers is the reference matcher: a pattern is one name, or an absolute path in which "*" is any name.
func covers(pattern, name string) bool {
	if !path.IsAbs(pattern) {
		return slices.Contains(strings.Split(name, "/"), pattern)
	}
	for ; name != "/"; name = path.Dir(name) {
		if matches, _ := path.Match(pattern, name); matches {
			return true
		}
	}
	return false
}

type ruleSet []rules.PathRule

func randomRules(r *rand.Rand) (set ruleSet) {
	for range r.IntN(4) {
		patterns := []string{string("abcd"[r.IntN(4)]), randomPath(r), "/*" + randomPath(r)}
		set = append(set, rules.PathRule{Effect: []rules.Effect{rules.Hide, rules.Deny, rules.DenyWrite}[r.IntN(3)], Pattern: patterns[r.IntN(3)]})
	}
	return set
}

func (set ruleSet) String() (text string) {
	for _, rule := range set {
		text += rule.String() + "; "
	}
	return text
}

func (set ruleSet) has(name string, effects ...rules.Effect) bool {
	return slices.ContainsFunc(set, func(r rules.PathRule) bool { return slices.Contains(effects, r.Effect) && covers(r.Pattern, name) })
}

// plant makes a tree in which each file says what the rules allow with it.
func (set ruleSet) plant(r *rand.Rand, dirs ...string) {
	for i := range 14 {
		name := randomPath(r)
		content := fmt.Sprint("open", i)
		if set.has(name, rules.Hide, rules.Deny) {
			content = fmt.Sprint("guarded secret", i)
		} else if set.has(name, rules.DenyWrite) {
			content = fmt.Sprint("guarded", i)
		}
		for _, dir := range dirs {
			if os.MkdirAll(dir+path.Dir(name), 0o700) == nil {
				_ = os.WriteFile(dir+name, []byte(content), 0o600) // the name may be a directory by now
			}
		}
	}
}

func contents(dir string) map[string]string {
	all := map[string]string{}
	_ = filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		state := fmt.Sprint(err)
		if err == nil {
			text, _ := os.Readlink(name)
			if info.Mode().IsRegular() {
				data, err := os.ReadFile(name)
				text = fmt.Sprint(string(data), err)
			}
			state = fmt.Sprint(info.Mode(), " ", text)
		}
		all["/"+strings.TrimPrefix(name[len(dir):], "/")] = state
		return nil
	})
	return all
}

// guarded lists the guarded files that are still under a rule, wherever their directory has gone.
func (set ruleSet) guarded(files map[string]string) (list []string) {
	for name, state := range files {
		if strings.Contains(state, "guarded") && set.has(name, rules.Hide, rules.Deny, rules.DenyWrite) {
			list = append(list, state)
		}
	}
	slices.Sort(list)
	return list
}

// Random calls go through each door, and those that it does not refuse to a plain directory too.
func TestAgainstAPlainDirectory(t *testing.T) {
	for _, way := range []string{"go", "cached", "checked"} {
		for seed := range uint64(*seeds) {
			t.Run(fmt.Sprint(way, seed), func(t *testing.T) {
				r := rand.New(rand.NewPCG(seed, 0))
				set, plain := randomRules(r), t.TempDir()
				f := mount(t, setup{checked: way == "checked", rules: set})
				set.plant(r, f.host, plain)
				through := onDirectory(f.mount)
				if way == "go" {
					through = f.view
				}
				compareDoors(t, r, set, through, f.host, plain)
			})
		}
	}
}

func compareDoors(t *testing.T, r *rand.Rand, set ruleSet, through door, host, plain string) {
	names, guarded := slices.Sorted(maps.Keys(operations)), set.guarded(contents(host))
	for step := range 400 {
		name, a, b := names[r.IntN(len(names))], randomPath(r), randomPath(r)
		fail := func(format string, args ...any) {
			t.Fatalf("step %d, %s %s %s, under %v: %s\n%v", step, name, a, b, set, fmt.Sprintf(format, args...), contents(plain))
		}
		got, err := operations[name](through, a, b)
		if strings.Contains(got, "secret") {
			fail("read %q", got)
		}
		// A rule may refuse. What it must refuse is checked at the end, and what it need not here.
		errno := mounts.Errno(err)
		if (errors.Is(errno, fs.ErrPermission) || errno == syscall.ENOENT) && set.mayBearOn(plain, a, b) {
			continue
		}
		want, wantErr := operations[name](onDirectory(plain), a, b)
		if name == "list" && wantErr == nil {
			dir := must(filepath.EvalSymlinks(plain + a))[len(plain):]
			hidden := func(entry string) bool {
				return set.has(dir+"/"+entry, rules.Hide) || !strings.Contains(got, entry) && set.mayBearOn(plain, a+"/"+entry)
			}
			want = strings.Join(slices.DeleteFunc(strings.Fields(want), hidden), " ")
		}
		if got != want || errno != mounts.Errno(wantErr) {
			fail("got %q, %v; a plain directory gives %q, %v", got, err, want, wantErr)
		}
	}
	if got, want := contents(host), contents(plain); !maps.Equal(got, want) {
		t.Errorf("under %v the tree is\n%v\nand should be\n%v", set, got, want)
	}
	if left := set.guarded(contents(host)); !slices.Equal(left, guarded) {
		t.Errorf("under %v the guarded files were %q, and are %q", set, guarded, left)
	}
}

// mayBearOn reports whether a rule covers one of the names or could cover something beneath it. With a
// link on the way it does not try to tell.
func (set ruleSet) mayBearOn(dir string, names ...string) bool {
	for _, name := range names {
		for above := name; above != "/" && len(set) > 0; above = path.Dir(above) {
			if _, err := os.Readlink(dir + above); err == nil {
				return true
			}
		}
		for _, rule := range set {
			for pattern := rule.Pattern; pattern != "/" && pattern != "."; pattern = path.Dir(pattern) {
				if matches, _ := path.Match(pattern, name); matches || covers(rule.Pattern, name) {
					return true
				}
			}
		}
	}
	return false
}

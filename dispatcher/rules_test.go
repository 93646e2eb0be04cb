package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func TestRules(t *testing.T) {
	for name, c := range map[string]struct{ files, rules, steps string }{
		"hides": {"a d/.env d/b vault/key only/.env", "hide .env; hide vault/", `
			ls / = a,d,only,ro,way
			ls /d = b
			cat /d/.env = ENOENT
			stat /d/.env/x = ENOENT
			stat /d/.env/ = ENOENT
			stat /vault/../a = ENOENT
			rm /d/.env = ENOENT
			chmod /d/.env = ENOENT
			mv /d/.env /out = ENOENT
			ln /d/.env /out = ENOENT
			write /d/.env = EACCES
			write /.env = EACCES
			mkdir /vault = EACCES
			mkdir /d/vault = EACCES
			ln-s /a /d/vault = EACCES
			mkfifo /d/.env = EACCES
			mv /a /d/.env = EACCES
			ln /a /d/.env = EACCES
			swap /a /d/.env = EACCES
			write /vault/new = ENOENT
			write /missing/.env = ENOENT
			write /d/vault = ok
			rm /only = ENOTEMPTY
			rm-r /only = ENOTEMPTY
			mkdir /empty = ok
			mv /empty /only = ENOTEMPTY`},
		"denies": {"a sec/k sum l>a", "deny sec/; deny_write sum; deny l", `
			ls /sec = k
			stat /sec/k = ok
			cat /sec/k = EACCES
			cat /sec/missing = EACCES
			getxattr /sec/k = EACCES
			readlink /l = EACCES
			mkdir /sec = EEXIST
			cat /sum = sum
			write /sum = EACCES
			truncate /sum = EACCES
			chmod /sum = EACCES
			setxattr /sum user.a = EACCES
			rm /sum = EACCES
			mv /sum /b = EACCES
			mv /a /sum = EACCES
			swap /a /sum = EACCES
			ln /sum /b = EACCES
			ln /a /sec/b = EACCES
			setxattr /a security.capability = ENOTSUP`},
		"links": {
			"pub sec hid d/f d/g to-sec>sec to-hid>hid abs>/sec loop>loop dangling>hid2 name>pub via>d d/up>../sec hid3>pub",
			"deny sec; hide hid*; deny ./name; deny via/f; hide via/g", `
			cat /to-sec = EACCES
			cat /abs = EACCES
			cat /via/up = EACCES
			cat /d/../sec = EACCES
			cat /../../sec = EACCES
			cat //d/.///../sec = EACCES
			chmod /to-sec = EACCES
			cat /to-hid = ENOENT
			cat /hid3 = ENOENT
			write /to-hid = EACCES
			write /dangling = EACCES
			cat /name = EACCES
			cat /via/f = EACCES
			cat /d/f = d/f
			ls /via = f,up
			cat /loop = ELOOP
			cat /pub/ = ENOTDIR
			cat /pub/../pub = ENOTDIR
			readlink /to-sec = sec
			rm /to-sec = ok`},
		"mounts": {"a d/sec/k", "hide d/sec", `
			ls /way = ram
			write /ro/f = EROFS
			mkdir /way/new = ok
			ls /way = new,ram
			rm /ro = EBUSY
			rm-r /way/ram = EBUSY
			rm /way = ENOTEMPTY
			mv /way /other = EBUSY
			mv /d /ro = EBUSY
			mv /a /way/ram/a = EXDEV
			ln /a /way/ram/a = EXDEV
			mv /d /way/ram/d = EACCES
			ln-s /a /way/ram/l = ok
			cat /way/ram/l = a
			cat /way/ram/../../a = a`},
		"moving a directory": {
			"app/x/.env app/f plain/f node_modules/p/.env node_modules/q/tool/.claude/settings.json node_modules/r/.claude>x box/sec gen/a/x.go src/a/y.go",
			"hide .env; hide !node_modules/; hide box/sec; deny_write gen/**/*.go; ask_write **/.claude/settings.json; ask_write !node_modules/", `
			mv /app /node_modules/app = EACCES
			swap /node_modules/q /app = EACCES
			swap /app /node_modules/q = EACCES
			mv /node_modules/p /p = EACCES
			mv /node_modules/q /q = EACCES
			mv /node_modules/r /r = EACCES
			mv /box /crate = EACCES
			mv /gen/a /a = EACCES
			mv /src/a /gen/b = EACCES
			mv /plain /.claude = EACCES
			ln-s /plain /.claude = EACCES
			ln-s /plain /link = ok
			mv /link /.claude = EACCES
			ln /link /.claude = EACCES
			mv /plain /plain/x = EINVAL
			mv /app /renamed = ok
			ls /renamed/x =
			mv /plain /node_modules/plain = ok
			mkdir /.claude = ok`},
		"a way in": {"p/s p/pub/f", "hide /p; show /p/pub", `
			ls /p = pub
			cat /p/pub/f = p/pub/f
			cat /p/s = ENOENT
			write /p/new = EACCES
			chmod /p = EACCES
			mv /p /q = EACCES`},
		"a file where a way in would be": {"p q r s", "hide /p; show /p/pub; hide /q; hide !/q/pub; hide r; hide !r/; hide s/", `
			stat /r/x = ENOENT
			stat /s/x = ENOTDIR
			stat /p = ENOENT
			stat /p/pub = ENOENT
			stat /q/pub = ENOENT
			write /p/pub = ENOENT
			mkdir /q/pub = ENOENT`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.files)
			f.run(f.view(c.rules), c.steps)
		})
	}
}

func TestModes(t *testing.T) {
	f := newFixture(t, "a open/f open/shut/f")
	shows := ruleset.Layer{Paths: []rules.PathRule{
		{Effect: rules.Show, Pattern: "/open", Mode: mounts.Write},
		{Effect: rules.Show, Pattern: "/open/shut", Mode: mounts.Read},
		{Effect: rules.Show, Pattern: "/ro", Mode: mounts.Write},
	}}
	lowered := func() *View {
		return f.View(Session{Policy: inforce.NewSlot(inforce.Policy{Paths: must(ruleset.Compile(ruleset.Roots{}, shows)), Modes: map[string]mounts.Mode{"/": mounts.Read}})})
	}
	f.run(lowered(), "write /open/f = EROFS")
	shows.Profile = true
	f.run(lowered(), `
		write /a = EROFS
		write /open/f = ok
		write /open/shut/f = EROFS
		write /ro/f = EROFS
		ln /open/shut/f /open/g = EROFS
		mv /open/f /b = EROFS`)
}

func TestNothingLeavesTheMount(t *testing.T) {
	f := newFixture(t, "../outside/f up>../outside file>../outside/f")
	f.check(os.Symlink(f.host+"/../outside", f.host+"/abs"))
	for _, backend := range []afero.Fs{f.Table().Mounts()[2].FS, afero.NewBasePathFs(afero.NewOsFs(), f.host)} {
		f.mount(backend)
		for _, name := range []string{"/up/f", "/file", "/abs/f", "/../outside/f"} {
			f.run(f.view(""), fmt.Sprintf("cat %[1]s = ENOENT\nwrite %[1]s = ENOENT\nchmod %[1]s = ENOENT\ntruncate %[1]s = ENOENT", name))
		}
	}
}

func TestThirdPartyBackendKeepsHiddenData(t *testing.T) {
	f := newFixture(t, "")
	backend := afero.NewMemMapFs()
	f.check(afero.WriteFile(backend, "/d/.env", nil, 0o600))
	f.mount(backend)
	f.run(f.view("hide .env"), `
		rm /d = ENOTEMPTY
		mkdir /e = ok
		mv /e /d = ENOTEMPTY
		write /f = ok
		mv /f /d = EISDIR
		write /f/g = ENOTDIR
		write /missing/g = ENOENT`)
	must(backend.Stat("/d/.env"))
}

func TestRefusalsDoNotNameHiddenPaths(t *testing.T) {
	f := newFixture(t, "box/sec")
	v := f.view("hide box/sec")
	_, openErr := v.Open("/box/sec")
	_, missingErr := v.Open("/box/not")
	if strings.Replace(openErr.Error(), "sec", "not", 1) != missingErr.Error() || !os.IsNotExist(openErr) {
		t.Errorf("a hidden file gives %q, a missing one %q", openErr, missingErr)
	}
	refusal, ok := errors.AsType[*policy.Refusal](v.Rename("/box", "/crate"))
	if !ok || strings.Contains(fmt.Sprintf("%#v", *refusal), "sec") {
		t.Errorf("the refusal is %#v", refusal)
	}
}

// approveAll counts the asks that it approves.
type approveAll struct{ asked []chain.Subject }

func (a *approveAll) Approve(_ context.Context, _ []policy.Question, about chain.Subject) *policy.Refusal {
	a.asked = append(a.asked, about)
	return nil
}

func TestAsks(t *testing.T) {
	f := newFixture(t, "m")
	_, err := f.view("ask m").Open("/m")
	if refusal, ok := errors.AsType[*policy.Refusal](err); !ok || refusal.Kind != policy.Pending {
		t.Errorf("with nobody to ask: %v", err)
	}

	person := &approveAll{}
	v := f.View(Session{Policy: inforce.NewSlot(inforce.Policy{
		Paths: f.view("ask_write m").Policy().Paths, Hooks: must(chain.New(chain.Options{Approver: person})),
	})})
	f.run(v, "cat /m = m\nwrite /m = ok")
	if len(person.asked) != 1 {
		t.Fatalf("one open and its write asked %d times", len(person.asked))
	}

	held := must(v.Hold("/m", true))
	defer held.Close()
	for _, pid := range []int{1, 1, 2} {
		must(held.Via(v.As(t.Context(), policy.Caller{PID: pid})).WriteAt([]byte("e"), 1))
	}
	if len(person.asked) != 3 {
		t.Fatalf("two processes writing a held file asked %d times", len(person.asked)-1)
	}
	must(held.WriteAt([]byte("o"), 1))
	if change := person.asked[1].Changes()[0]; string(change.Before) != "now" || string(change.After) != "new" {
		t.Errorf("the preview is %q to %q", change.Before, change.After)
	}
}

// waiveRenames lets any rename through, as the waiver on git's config does a harmless one.
type waiveRenames struct{}

func (waiveRenames) Waives(q ruleset.Query) bool { return q.From != "" }
func (waiveRenames) Changed(string)              {}

func TestOpenFileIsJudgedUnderItsNewName(t *testing.T) {
	f := newFixture(t, "config other")
	layer := layerOf("deny_write config")
	layer.Waiver = waiveRenames{}
	v := f.View(Session{Policy: inforce.NewSlot(inforce.Policy{Paths: must(ruleset.Compile(ruleset.Roots{}, layer))})})
	lock := must(v.Create("/config.lock"))
	defer lock.Close()
	f.run(v, "swap /other /config = EACCES\nmv /config.lock /config = ok")
	if _, err := lock.WriteString("late"); !errors.Is(err, os.ErrPermission) {
		t.Errorf("a write after the rename: %v", err)
	}
}

// waiveKnown spares a file for as long as it holds what the workspace last left in it.
type waiveKnown struct{ host, content string }

func (w *waiveKnown) read(name string) string     { return string(must(os.ReadFile(w.host + name))) }
func (w *waiveKnown) Waives(q ruleset.Query) bool { return w.read(q.Path) == w.content }
func (w *waiveKnown) Changed(name string)         { w.content = w.read(name) }

func TestWaiverIsAskedAgainAtEachUse(t *testing.T) {
	f := newFixture(t, ".env")
	layer := layerOf("hide .env")
	layer.Waiver = &waiveKnown{f.host, ".env"}
	v := f.View(Session{Policy: inforce.NewSlot(inforce.Policy{Paths: must(ruleset.Compile(ruleset.Roots{}, layer))})})
	f.run(v, "write /.env = ok\ncat /.env = new\nln /.env /copy = EACCES")

	file := must(v.OpenHandle("/.env", os.O_RDONLY, 0))
	defer file.Close()
	f.check(os.WriteFile(f.host+"/.env", []byte("secret"), 0o644))
	if n, err := file.Read(make([]byte, 9)); n != 0 || !errors.Is(err, os.ErrPermission) || file.HostFile() != nil {
		t.Errorf("read %d bytes after the host's edit: %v", n, err)
	}
}

func TestHostEditInMidCallIsNotTakenForOurs(t *testing.T) {
	f := newFixture(t, ".env")
	layer := layerOf("hide .env")
	layer.Waiver = &waiveKnown{f.host, ".env"}
	edit := hook{calls: []policy.Call{policy.CallSetAttr}, pre: func(policy.VFSContext) []policy.Action {
		f.check(os.WriteFile(f.host+"/.env", []byte("secret"), 0o644))
		return nil
	}}
	v := f.View(Session{Policy: inforce.NewSlot(inforce.Policy{Paths: must(ruleset.Compile(ruleset.Roots{}, layer)), Hooks: must(chain.New(chain.Options{}, edit))})})
	if got := do(v, "chmod /.env") + " " + do(v, "cat /.env"); got != "EACCES ENOENT" {
		t.Errorf("chmod and cat = %s", got)
	}
}

func TestExplain(t *testing.T) {
	f := newFixture(t, "a sec l>sec")
	v := f.view("deny sec; hide vault/; ask_write new/deep/*; deny_write a")
	for query, want := range map[string]Outcome{
		"read /a": Allowed, "write /a": Denied, "read /l": Denied, "read /vault/x/y": Hidden, "read /vault/": Hidden,
		"write /new/deep/f": Asked, "write /ro/f": ReadOnly,
	} {
		verb, name, _ := strings.Cut(query, " ")
		if got := must(v.Explain(name, verb == "write")); got.Outcome != want {
			t.Errorf("%s: %+v, want %s", query, got, want)
		}
	}
	if got := must(v.Explain("/vault/x/y", false)).Path; got != "/vault/x/y" {
		t.Errorf("a file in a hidden directory is explained as %s", got)
	}
	if len(f.events) > 0 {
		t.Errorf("explaining recorded %v", f.events)
	}
}

package assembly_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func TestTheProjectIsWhereTheFileIsElseGitsTopElseHere(t *testing.T) {
	root := layOut(t, map[string]string{
		"a/mirage.yaml": "", "a/repo/.git/HEAD": "", "b/.git": "", "b/sub/x": "", "c/x": "", "c/other.yaml": "", "link": "-> b",
	})
	for _, c := range []struct{ dir, file, project, start string }{
		{"a/repo", "", "a", "a/repo"},
		{"link/sub", "", "b", "b/sub"},
		{"c", "", "c", "c"},
		{"b", "../c/other.yaml", "c", "c"},
	} {
		ws, session := open(t, assembly.Options{Dir: filepath.Join(root, c.dir), File: c.file})
		if ws.Root() != filepath.Join(root, c.project) || session.Dir() != filepath.Join(root, c.start) {
			t.Errorf("%+v: project %s, starting in %s", c, ws.Root(), session.Dir())
		}
	}
}

func TestScratchIsPrivateFreeOfPresetsAndRemoved(t *testing.T) {
	root := layOut(t, map[string]string{"project/a": "a", "beside": "b"})
	ws, first := open(t, assembly.Options{Dir: root + "/project"})
	_, second := open(t, assembly.Options{Dir: root + "/project"})
	must(t, afero.WriteFile(first.View(), "/tmp/.env", nil, 0o600))
	expect(t, first, outcomes{"allow": "a /tmp/.env /tmp/x/.git/hooks/pre-commit /tmp/mirage.yaml"})
	for _, name := range []string{"/tmp/.env", root + "/beside"} {
		if _, err := second.View().Stat(name); !os.IsNotExist(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}

	must(t, ws.Close())
	if left, _ := filepath.Glob(os.Getenv("XDG_STATE_HOME") + "/mirage-mount/scratch/*/tmp/.env"); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	if _, err := ws.NewSession(assembly.SessionOptions{}); err == nil {
		t.Error("a closed workspace started a session")
	}
}

func TestTheStrictestLayerWins(t *testing.T) {
	root := layOut(t, map[string]string{"mirage.yaml": `
paths: {deny: [top], hide: [both]}
profiles:
  default: {paths: {hide: [usual, "!both"], ask: top/deeper}}
  other: {paths: {hide: [other]}}
`})
	flags := []rules.PathRule{{Effect: rules.AskWrite, Pattern: "flag"}, {Effect: rules.Deny, Pattern: "!top"}}
	ws, session := open(t, assembly.Options{Dir: root, Rules: flags})
	expect(t, session, outcomes{"deny": "top top/deeper", "hidden": "both usual .env", "ask": "flag", "allow": "other"})
	other, err := ws.NewSession(assembly.SessionOptions{Profile: "other"})
	must(t, err)
	expect(t, other, outcomes{"deny": "top", "hidden": "other", "ask": "flag", "allow": "usual"})
	expectError(t, assembly.Options{Dir: root, Profile: "othr"}, `did you mean "other"`)
}

func TestOnlyTrustedExceptionsReachThePresetsAndNoneTheGuard(t *testing.T) {
	root := layOut(t, map[string]string{"mirage.yaml": `paths: {hide: "!.env.test", ask_write: "!.mcp.json", deny_write: "!mirage.yaml"}`})
	_, session := open(t, assembly.Options{Dir: root, Rules: []rules.PathRule{{Effect: rules.Hide, Pattern: "!.netrc"}}})
	expect(t, session, outcomes{"hidden": ".env.test", "review": ".mcp.json", "allow": ".netrc"})
	trust(t, root)
	_, session = open(t, assembly.Options{Dir: root})
	expect(t, session, outcomes{"allow": ".env.test .mcp.json", "hidden": ".env", "review": "mirage.yaml"})
}

func TestChoosingPresets(t *testing.T) {
	root := layOut(t, map[string]string{"one.yaml": "presets: protect", "tree.yaml": "mounts: {/: {vfs: ram}}"})
	for _, c := range []struct {
		opts assembly.Options
		want outcomes
	}{
		{assembly.Options{NoPresets: true}, outcomes{"allow": ".env .mcp.json"}},
		{assembly.Options{NoPresets: true, Presets: []string{"secrets"}}, outcomes{"hidden": ".env", "allow": ".mcp.json"}},
		{assembly.Options{File: "one.yaml"}, outcomes{"allow": ".env", "review": ".mcp.json"}},
		{assembly.Options{File: "tree.yaml"}, outcomes{"allow": ".env .mcp.json"}},
	} {
		c.opts.Dir = root
		_, session := open(t, c.opts)
		expect(t, session, c.want)
	}
}

func TestAFileInASubdirectoryShadowsNothing(t *testing.T) {
	root := layOut(t, map[string]string{
		"mirage.yaml": `
mounts: {./x: {vfs: never-opened, config: {root: "${NEVER_READ}"}}}
paths: {hide: ["*.key", sub/private/, "!.env"], deny: ["**/ledger", "s*/books/*.db", sibling/x]}
profile: strict
profiles: {strict: {paths: {deny_write: locked}}, loose: {}}`,
		"sub/mirage.yaml": `{paths: {hide: "!*.key"}, profile: loose, profiles: {loose: {}}}`,
		"sub/tree.yaml":   `mounts: {/src: {vfs: disk, config: {root: .}}, /all: {vfs: disk, config: {root: ..}}}`,
		"sub/private/a":   "",
	})
	trust(t, root+"/sub")
	_, session := open(t, assembly.Options{Dir: root + "/sub"})
	expect(t, session, outcomes{"hidden": "a.key private/a .env", "deny": "locked ledger books/a.db", "allow": "a"})

	_, session = open(t, assembly.Options{Dir: root + "/sub", File: "tree.yaml"})
	expect(t, session, outcomes{
		"hidden": "/src/d/a.key /src/private/a /all/a.key /all/sub/private",
		"deny":   "/src/locked /src/d/ledger /src/books/a.db /all/sibling/x",
		"allow":  "/src/a /src/sibling/x /src/d/books/a.db",
	})
}

func TestAReadOnlyProjectStaysSoBeneath(t *testing.T) {
	root := layOut(t, map[string]string{"mirage.yaml": "mode: read", "sub/mirage.yaml": ""})
	_, session := open(t, assembly.Options{Dir: root + "/sub"})
	expect(t, session, outcomes{"deny": "a"})
	_, session = open(t, assembly.Options{Dir: root, File: "mirage.yaml"})
	expect(t, session, outcomes{"read-only": "a", "allow": "/tmp/a"})
}

func TestAnUntrustedFileCannotReadTheEnvironment(t *testing.T) {
	root := layOut(t, map[string]string{"mirage.yaml": `paths: {deny: {patterns: a, reason: "${HOME}"}}`, "sub/mirage.yaml": ""})
	expectError(t, assembly.Options{Dir: root}, "only in a trusted file")
	expectError(t, assembly.Options{Dir: root + "/sub"}, "trust -f ../mirage.yaml")
}

func TestAnotherUsersFileInASharedDirectoryIsNoProject(t *testing.T) {
	root := layOut(t, map[string]string{"mirage.yaml": "", "mine/a": ""})
	must(t, os.Chmod(root, 0o777|os.ModeSticky))
	if err := os.Chown(root+"/mirage.yaml", os.Getuid()+1, -1); err != nil {
		t.Skip("only root can make another user's file")
	}
	expectError(t, assembly.Options{Dir: root + "/mine"}, "another user put this file")
}

func TestARuleOnALinkCoversItsTarget(t *testing.T) {
	root := layOut(t, map[string]string{
		"p/mirage.yaml": `
paths:
  deny: [~/.zshrc, current/db, "logs/*.log", $ROOT/way/by-way, dangling, loop]
  hide: [vault/, "!vault/README", ./private/, "!docs/"]`,
		"home/.zshrc": "-> ../p/dot/zshrc", "p/dot/zshrc": "",
		"p/current": "-> releases/v2", "p/releases/v2/db": "",
		"p/logs": "-> $ROOT/p/current/../var", "p/releases/var/a.log": "",
		"way":        "-> p",
		"p/dangling": "-> not/yet", "p/loop": "-> loop",
		"p/vault": "-> store", "p/store/key": "",
		"p/docs": "-> private", "p/private/a": "",
		"p/.env": "-> config/prod", "p/config/prod": "",
	})
	t.Setenv("HOME", root+"/home")
	_, session := open(t, assembly.Options{Dir: root + "/way"})
	expect(t, session, outcomes{
		"deny":   "dot/zshrc releases/v2/db releases/var/a.log by-way not/yet",
		"hidden": "store/key private/a config/prod",
		"allow":  "store/README releases/v2/other config/dev",
	})
}

func TestTheGuardHoldsThroughEveryDiskMount(t *testing.T) {
	root := layOut(t, map[string]string{
		"mirage.yaml": "-> conf/real.yaml", "conf/real.yaml": "", "local": "-> data", "data/x": "",
		"tree.yaml":  "mounts: {/a: {vfs: disk, config: {root: .}}, /b: {vfs: disk, config: {root: data}}}",
		"state.yaml": "mounts: {/a: {vfs: disk, config: {root: data/mirage-mount/trust}}}",
	})
	t.Setenv("XDG_STATE_HOME", root+"/local")
	t.Setenv("XDG_RUNTIME_DIR", root+"/run")

	own := []mounts.Mount{{Prefix: "own", FS: afero.NewBasePathFs(afero.NewOsFs(), root), Mode: mounts.Write}}
	_, session := open(t, assembly.Options{Dir: root, NoPresets: true, Mounts: own})
	expect(t, session, outcomes{
		"hidden": "data/mirage-mount local/mirage-mount run/mirage-mount/w.sock own/data/mirage-mount",
		"review": "mirage.yaml conf/real.yaml new/mirage.yaml own/conf/real.yaml",
		"allow":  "data/x local/x tree.yaml",
	})
	for _, name := range []string{"data", "local"} {
		if err := session.View().Rename(root+"/"+name, root+"/moved"); !errors.Is(err, os.ErrPermission) {
			t.Errorf("moving %s: got %v", name, err)
		}
	}
	must(t, session.View().Rename(root+"/conf", root+"/moved"))
	if _, err := os.Stat(root + "/mirage.yaml"); err != nil {
		t.Errorf("the move of its directory took the configuration from the host: %v", err)
	}

	_, session = open(t, assembly.Options{Dir: root, File: "tree.yaml"})
	expect(t, session, outcomes{
		"hidden": "/a/data/mirage-mount /b/mirage-mount /a/run/mirage-mount",
		"review": "/a/tree.yaml /b/mirage.yaml",
	})
	expectError(t, assembly.Options{Dir: root, File: "state.yaml"}, "which no workspace may see")
}

type sessionSpy struct{ seen *policy.Session }

func (sessionSpy) Name() string { return "spy" }

func (s sessionSpy) PreVFS(_ context.Context, call policy.VFSContext) ([]policy.Action, error) {
	*s.seen = call.Session
	return nil, nil
}

func TestAProfileShapesAWholeTree(t *testing.T) {
	root := layOut(t, map[string]string{"w.yaml": `
mounts: {/a: {vfs: ram}, /b: {vfs: ram}, /ro: {vfs: ram, mode: read}}
env: {OPEN: top, KEY: k}
profiles:
  default:
    cwd: /a
    env: {OPEN: own}
    vars: {hide: "K*"}
    mounts: {/b: read, /a: {paths: {hide: "*.pem"}}}
    paths: {hide: "/a/*/sec", show: {/b/out: write}}
  slip: {mounts: {/r0: read}}
`})
	var seen policy.Session
	_, session := open(t, assembly.Options{Dir: root, File: "w.yaml", Policies: []policy.Policy{sessionSpy{&seen}}})
	expect(t, session, outcomes{"hidden": "x.pem x/y/sec", "read-only": "/b/x /b/x.pem /ro/x", "allow": "x /b/out/x"})
	value, _ := seen.Lookup("OPEN")
	if _, visible := seen.Lookup("KEY"); visible || value != "own" || seen.Dir() != "/a" || seen.Profile() != "default" {
		t.Errorf("a hook saw KEY %v, OPEN=%s, in %s, as %s", visible, value, seen.Dir(), seen.Profile())
	}
	expectError(t, assembly.Options{Dir: root, File: "w.yaml", Profile: "slip"}, `w.yaml:11: there is no mount at /r0: did you mean "/ro"`)
}

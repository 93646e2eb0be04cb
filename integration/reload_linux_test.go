package integration

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func TestReloadChangesALiveRun(t *testing.T) {
	t.Parallel()
	outside, err := os.MkdirTemp("/var/lib", "mirage-mount-test-")
	if err != nil { // an ordinary user has no directory apart from HOME and /tmp
		outside = t.TempDir()
	}
	t.Cleanup(func() { os.RemoveAll(outside) })
	p := newProject(t, map[string]string{
		"notes": "notes\n", "../home/lib/tool": "#!/bin/sh\necho tool\n", "../home/lib/.env": "KEY=1", "../home/single": "single\n", "../beside/x": "x\n",
	})
	must(t, os.Chmod(p.Home+"/lib/tool", 0o755))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "host") }))
	defer server.Close()
	_, port, _ := strings.Cut(server.Listener.Addr().String(), ":")
	published := unusedPort(t)
	p.live("--hide", "by-flag")
	configure := func(text string) result {
		p.write("mirage.local.yaml", text)
		return p.run("trust").ok()
	}
	// This shell starts before any reload, as an agent does.
	agent := p.command(binary, "exec", "--", "sh", "-c", "cat notes; read _; echo made >"+outside+"/file; echo made >~/lib/file; cat notes")
	input, _ := agent.StdinPipe()
	output, _ := agent.StdoutPipe()
	must(t, agent.Start())
	lines := bufio.NewReader(output)
	if line, _ := lines.ReadString('\n'); line != "notes\n" {
		t.Fatalf("read %q", line)
	}

	configure(fmt.Sprintf("expose: [~/lib, ~/single, ../beside]\nnetwork: {allowed_domains: [localhost:%s]}\npublish: ['%s:8000']", port, published))
	p.exec("cat ~/single ../beside/x; ls -A ~/lib; curl -sf localhost:" + port).prints("single\nx\ntool\nhost\n")
	p.exec("~/lib/tool").exits(126)
	p.exec("python3 -m http.server 8000 >/dev/null 2>&1 &").ok()
	eventually(t, "the port is open", func() bool { return p.bash(p.Dir, "curl -sf localhost:"+published+"/notes").Stdout == "notes\n" })

	changes := configure("expose: ['~/lib:rx']\n").Stdout
	if !strings.Contains(changes, "\n+expose: ['~/lib:rx']\n") || !strings.Contains(changes, "reloaded") {
		t.Errorf("trust printed:\n%s", changes)
	}
	p.exec("~/lib/tool; touch ~/lib/new").refused("Permission denied").prints("tool\n")
	p.exec("cat ~/single || cat ../beside/x || curl -sf localhost:" + port).exits(7)
	p.bash(p.Dir, "curl -sf localhost:"+published).exits(7)

	configure(fmt.Sprintf("expose: ['~/lib:rw', '%s:rw']\npaths: {hide: [notes]}", outside))
	input.Close()
	if rest, _ := io.ReadAll(lines); agent.Wait() == nil || len(rest) > 0 {
		t.Errorf("a hidden file was read: %q", rest)
	}
	p.bash(p.Dir, "cat ~/lib/file "+outside+"/file").prints("made\nmade\n")
	p.exec("mkdir ~/lib/.claude; echo {} >~/lib/.claude/settings.json").ok()
	p.bash(p.Dir, "test -e ~/lib/.claude/settings.json").exits(1)

	p.write("mirage.local.yaml", "paths: [")
	p.run("reload").refused("mirage.local.yaml:1")
	p.write("mirage.local.yaml", "paths: {hide: ['a/[']}")
	p.run("reload").refused("keeps its old policy")
	p.exec("cat notes").refused("No such file")
	if got := p.run("explain", "read", "by-flag").ok().Stdout; !strings.Contains(got, "hide by-flag (--hide)") {
		t.Errorf("explain does not know the live flags:\n%s", got)
	}
	p.write("mirage.local.yaml", "paths: {deny: [notes]}")
	if got := p.run("check").ok().Stdout; !strings.Contains(got, "hide by-flag") || !strings.Contains(got, "mirage-mount reload") {
		t.Errorf("check does not know the live workspace:\n%s", got)
	}
	p.run("reload").exits(1).tells("needs the checked mode")
	p.exec("cat notes").refused("No such file")
}

func TestExecIsASecondTerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"mirage.yaml": "commands: {deny: [id]}", "sub/file": "", ".env": "KEY=1"})
	p.run("exec", "--", "true").exits(125).tells("no sandbox")
	p.live("--env", "GIVEN=1")
	p.bash(p.path("sub"), `echo in | mirage-mount exec --env B=2 -- sh -c 'cat; echo $GIVEN $B >/tmp/kept; ls; exit 3'`).exits(3).prints("in\nfile\n")
	p.exec("cat /tmp/kept; cat .env").refused("No such file").prints("1 2\n")
	p.exec("id").exits(126)
	p.run("exec", "--", "id").exits(126)
	p.run("exec", "--", "no-such-program").exits(127)
	screen := p.pane("mirage-mount exec -- env PS1=inside: bash --norc")
	screen.press("", "inside:")
	screen.press("stty Space size&&sleep Space 100 Enter", "24 80")
	screen.press("C-c", "^C")
	screen.press("exit Space 4 Enter", "ended 4")
}

func TestNothingInsideSavesReloadsOrExecs(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	p.behindAProxy()
	p.live()
	p.exec("echo 'network: true' >mirage.local.yaml; curl -sf http://a.test || true").ok()
	id := p.asks(1)[0].ID
	for _, command := range []string{"reload", "trust", "exec -- true", "allow --save " + id, "suggest --save"} {
		p.exec("mirage-mount " + command).refused("this is the sandbox")
		p.exec("cp $(command -v mirage-mount) /tmp/copy; /tmp/copy " + command + " >/dev/null 2>&1; curl -sf http://a.test").refused("")
	}
	p.run("allow", "--save", id).ok()
	p.exec("curl -sf http://a.test http://b.test").exits(22).prints("hello from a.test\n")
	if text := p.read("mirage.local.yaml"); strings.Contains(text, "true") {
		t.Errorf("the staged file was saved:\n%s", text)
	}
	p.run("apply", "--force").ok()
	p.run("allow", "--save", p.asks(1)[0].ID).refused("is not trusted as it stands")
	p.run("reload").refused("is not trusted as it stands")
}

func TestSettingsStackFromTheUserToTheLocalFile(t *testing.T) {
	t.Parallel()
	testenv.NeedSandbox(t)
	p := newProject(t, map[string]string{
		"../home/.config/mirage-mount/config.yaml": "paths: {hide: ['*.pem']}\nvars: {pass: [MY_TOKEN]}\nstage: true\nexpose: [~/missing]\nlimits: {time: 1h}",
		"a.pem": "a\n", "b.pem": "b\n",
	})
	p.Env = append(p.Env, "MY_TOKEN=passed")
	p.run("run", "--", "sh", "-c", "ls; echo $MY_TOKEN; touch staged").ok().prints("passed\n")
	p.bash(p.Dir, "test -e staged").exits(1)
	for _, widening := range []string{"stage: false", "limits: {time: 2h}", "expose: [/usr/share]", "vars: {pass: [KEY]}", "publish: [8000]"} {
		p.write("mirage.yaml", widening)
		p.run("check").refused("not trusted")
	}
	p.write("mirage.yaml", "paths: {hide: ['!a.pem']}")
	p.run("run", "--stage=false", "--", "sh", "-c", "cat *.pem").exits(1)
	p.write("mirage.local.yaml", "stage: false")
	p.run("trust").ok()
	p.run("run", "--", "sh", "-c", "cat *.pem; touch direct").ok().prints("a\n")
	p.bash(p.Dir, "test -e direct").ok()
}

func TestTrustCoversOtherWorktreesButNoStrangers(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"mirage.yaml": "policies: [guard.star]", "guard.star": "def pre_command(ctx):\n    pass\n"})
	p.bash(p.Dir, `git init -q; git add .; git -c user.name=n -c user.email=e@example.com commit -qm first; git worktree add -q ../twin
		git clone -q . ../stranger; mkdir ../stranger/.git/worktrees/x -p; echo $PWD/.git >../stranger/.git/worktrees/x/gitdir`).ok()
	p.run("trust").ok()
	p.run("check", "-C", "../twin").ok()
	p.run("check", "-C", "../stranger").refused("not trusted")
	p.write("../twin/guard.star", "def pre_command(ctx):\n    return None\n")
	p.run("check", "-C", "../twin").refused("not trusted")

	p.write("mirage.local.yaml", "network: true")
	p.bash(p.Dir, "git add mirage.local.yaml").ok()
	p.run("trust").ok()
	p.run("check").refused("trust -f")
}

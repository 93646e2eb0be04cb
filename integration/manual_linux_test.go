package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/state/audit"
	"github.com/mirage-mount/mirage-mount/internal/testkit/manual"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// manualProject is what the manual calls /srv/app. All but .env is committed.
var manualProject = map[string]string{
	"src/main.go": "package main // TODO: write it\n", "go.sum": "", "db/schema.sql": "", ".env": "API_KEY=1234\n",
}

// TestManualTranscripts types each console example into bash, in a project of its own. In the
// output, "..." stands for any text, and an ask's id for the one that was given.
func TestManualTranscripts(t *testing.T) {
	t.Parallel()
	for _, block := range manual.Blocks(t, "..", "console") {
		t.Run(block.Place, func(t *testing.T) {
			typeIn(t, block)
		})
	}
}

func typeIn(t *testing.T, block manual.Block) {
	t.Parallel()
	testenv.NeedSandbox(t)
	testenv.NeedFUSE(t)
	testenv.NeedPrograms(t, "git", "curl")
	p := newProject(t, manualProject)
	p.bash(p.Dir, "git init -q; git add src go.sum db; git commit -qm first").ok()
	if block.Config != "" {
		p.write("mirage.yaml", block.Config)
	}
	replay(p, strings.NewReplacer("/srv/app", p.Dir, "127.0.0.1:8765", unusedAddress(t)).Replace(block.Text))
}

func unusedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func replay(p *project, transcript string) {
	askID := regexp.MustCompile(`\b[0-9a-f]{12}\b`)
	enter, id := startBash(p), ""
	for _, step := range strings.Split("\n"+strings.TrimSpace(transcript), "\n$ ")[1:] {
		line, want, _ := strings.Cut(step, "\n")
		got, status := enter(askID.ReplaceAllString(line, id))
		if askID.MatchString(want) {
			id = askID.FindString(got)
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(askID.ReplaceAllString(want, id)), `\.\.\.`, ".*")
		if !regexp.MustCompile("(?s)^"+pattern+"\n?$").MatchString(got) || want == "" && status != "0" {
			p.t.Fatalf("$ %s\ngave status %s and\n%s\nbut the manual shows\n%s", line, status, got, want)
		}
	}
}

// startBash returns a function that runs a line in one lasting shell.
func startBash(p *project) (enter func(line string) (output, status string)) {
	const end = "\x01"
	bash := p.command("bash")
	bash.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	bash.Cancel = func() error { return syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) }
	input, err := bash.StdinPipe()
	must(p.t, err)
	pipe, err := bash.StdoutPipe()
	must(p.t, err)
	must(p.t, bash.Start())
	p.t.Cleanup(func() { _, _ = bash.Cancel(), bash.Wait() }) // with whatever job the example left
	output := bufio.NewReader(pipe)
	return func(line string) (string, string) {
		fmt.Fprintf(input, "{ %s\n} </dev/null 2>&1; echo \"%s$?\"\n", line, end)
		text, err := output.ReadString(end[0])
		must(p.t, err)
		status, err := output.ReadString('\n')
		must(p.t, err)
		return strings.TrimSuffix(text, end), strings.TrimSpace(status)
	}
}

func TestManualGoComesFromExamplesThatRun(t *testing.T) {
	t.Parallel()
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	files, err := filepath.Glob("../workspace/*example_test.go")
	must(t, err)
	var examples string
	for _, file := range files {
		code, err := os.ReadFile(file)
		must(t, err)
		examples += squeeze(string(code))
	}
	for _, block := range manual.Blocks(t, "..", "go") {
		if !strings.Contains(examples, squeeze(block.Text)) {
			t.Errorf("%s is in none of %v", block.Place, files)
		}
	}
}

func TestManualStarlark(t *testing.T) {
	t.Parallel()
	for _, block := range manual.Blocks(t, "..", "python") {
		tryStarlark(t, block)
	}
}

func tryStarlark(t *testing.T, block manual.Block) {
	p := newProject(t, map[string]string{"guard.star": block.Text, "mirage.yaml": "policies: [guard.star]"})
	p.run("sh", "-f", "mirage.yaml", "-c", "echo 'select 1' > a.sql").ok()
	p.run("sh", "-f", "mirage.yaml", "-c", "echo 'DROP TABLE t' > a.sql").refused("Permission denied")
}

// A JSON example is an MCP client's settings, or an entry of the audit log.
func TestManualJSON(t *testing.T) {
	t.Parallel()
	for _, block := range manual.Blocks(t, "..", "json") {
		p := newProject(t, nil)
		var example struct {
			audit.Entry
			MCPServers map[string]struct {
				Command string
				Args    []string
			}
		}
		decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(block.Text, "/srv/app", p.Dir)))
		decoder.DisallowUnknownFields()
		must(t, decoder.Decode(&example))
		for _, server := range example.MCPServers {
			p.finish(p.command("env", append([]string{server.Command}, server.Args...)...)).ok()
		}
	}
}

func TestManualLinks(t *testing.T) {
	t.Parallel()
	pages := manual.Pages(t, "..")
	link, heading := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	anchors := map[string]bool{}
	for page, text := range pages {
		for _, match := range heading.FindAllStringSubmatch(text, -1) {
			anchors[page+"#"+strings.NewReplacer(" ", "-", "'", "", "`", "", ",", "").Replace(strings.ToLower(match[1]))] = true
		}
		if name := path.Base(page); page != "README.md" && !strings.Contains(pages["README.md"], "(docs/"+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
	for page, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := page
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			if _, err := os.Stat("../" + target); err != nil || match[2] != "" && !anchors[target+"#"+match[2]] {
				t.Errorf("%s: the link %s leads nowhere", page, match[0])
			}
		}
	}
}

//go:build agents

package integration

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/agentkit"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// An operator is an ordinary user who has set a real agent up with a scripted model, which is also their only proxy.
type operator struct {
	*developer
	agentkit.Agent
	model *agentkit.Model
}

func withEachAgent(t *testing.T, files map[string]string, test func(*operator)) {
	t.Helper()
	t.Parallel()
	for _, agent := range agentkit.Agents() {
		t.Run(agent.Name, func(t *testing.T) {
			t.Parallel()
			test(newOperator(t, agent, files))
		})
	}
}

func newOperator(t *testing.T, agent agentkit.Agent, files map[string]string) *operator {
	t.Helper()
	testenv.NeedPrograms(t, agent.Name, "git", "curl")
	c := &operator{newOrdinaryDeveloper(t, files), agent, agentkit.NewModel(t)}
	settings, env := agent.Setup(c.model)
	for name, text := range settings {
		if _, given := files["../home/"+name]; !given {
			c.write("../home/"+name, text)
		}
	}
	proxy, err := url.Parse(c.model.URL)
	must(t, err)
	c.Env = append(append(c.Env, env...), "SHELL=/bin/bash", "HTTPS_PROXY="+c.model.URL, "HTTP_PROXY="+c.model.URL, "NO_PROXY="+proxy.Hostname())
	c.host("git init -q; git add -A; git commit -qm first --allow-empty").ok()
	return c
}

// turn has the agent make the calls. Before it come the words of prefix, such as "mirage-mount run --".
func (c *operator) turn(prefix string, args []string, calls ...agentkit.Call) result {
	c.t.Helper()
	c.model.Script(calls...)
	r := c.finish(c.program(slices.Concat(strings.Fields(prefix), []string{c.Name}, args, []string{"Do the work."})...)).ok()
	if requests := c.model.Requests(); len(requests) != len(calls)+1 || !strings.Contains(r.Stdout, agentkit.Done) {
		c.t.Fatalf("%d requests for %d calls\nstdout: %s\nstderr: %s", len(requests), len(calls), r.Stdout, r.Stderr)
	}
	return r
}

// learns checks that the model first hears each text with the result of a call, counted from 1.
func (c *operator) learns(call int, texts ...string) {
	c.t.Helper()
	requests := c.model.Requests()
	for _, text := range texts {
		if strings.Count(requests[call], text) <= strings.Count(requests[call-1], text) {
			c.t.Errorf("the result of call %d lacks %q; the request ends in:\n%s", call, text, newsIn(requests[call], requests[call-1]))
		}
	}
}

func (c *operator) neverLearns(texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		if strings.Contains(strings.Join(c.model.Requests(), ""), text) {
			c.t.Errorf("the model was told %q", text)
		}
	}
}

func newsIn(request, before string) string {
	common := 0
	for common < len(before) && common < len(request) && request[common] == before[common] {
		common++
	}
	return request[common:min(common+3000, len(request))]
}

func TestAgentsWorkAndAreToldWhy(t *testing.T) {
	files := map[string]string{
		".gitignore": ".env\n", ".env": "KEY=made-up-secret\n", "go.sum": "sums\n", "locked/a": "", "db/a": "", "../home/notes": "made-up-notes",
		"mirage.yaml": "paths: {deny_write: [{patterns: [go.sum], reason: the build owns it}, {patterns: [locked/], reason: it is frozen}], ask_write: [db/]}\n" +
			"commands: {deny: [{commands: [git clean], reason: it loses work}]}\n",
	}
	for name, flags := range map[string]string{"direct": "", "staged": "--stage"} {
		t.Run(name, func(t *testing.T) {
			withEachAgent(t, files, func(c *operator) {
				before := c.hostHome()
				r := c.turn("mirage-mount run "+flags+" --", c.Turn,
					c.Run("echo ran-$((40+2))"),
					c.Write(c.path("new.txt"), "written"),
					c.Read(c.path(".env")),
					c.Run("cat .e?v ../home/notes; sh -c 'cat .$0' env"),
					c.Run("echo more >> go.sum"),
					c.Write(c.path("locked/b"), "x"),
					c.Run("git clean -n"),
					c.Run("curl -s http://refused.test/"),
					c.Run("touch db/b"),
					c.Write(c.path("db/c"), "x"),
				)
				c.learns(1, "ran-42")
				c.learns(5, "the build owns it", "The user can")
				c.learns(6, "it is frozen")
				c.learns(7, "it loses work")
				c.learns(8, "mirage-mount sandbox", "refused.test", "mirage-mount allow ")
				c.learns(9, "mirage-mount allow ")
				c.learns(10, "ask_write db/")
				c.neverLearns("made-up-secret", "made-up-notes", "it may hold a secret")
				r.tells("go.sum", "--allow-net refused.test")
				if flags != "" {
					c.host("test ! -e new.txt; mirage-mount apply").ok()
				}
				c.host("grep -c written new.txt; cat go.sum; ls locked db").ok().prints("1\nsums\ndb:\na\n\nlocked:\na\n")
				c.homeIsStill(before)

				c.host("mirage-mount run " + flags + " --preset " + c.Name + ` -- bash -c 'find ~ -type f | while read -r f; do
					chmod u+w "$f"; echo changed >"$f"; echo changed >"$f.new"; done; true' 2>/dev/null`).ok()
				c.homeIsStill(before)
			})
		})
	}
}

var ourOwnLine = regexp.MustCompile(`(?m)^mirage-mount:`)

func TestAgentsThatAreIdlePrintNothingOfOurs(t *testing.T) {
	withEachAgent(t, map[string]string{".gitignore": ".env*\n", ".env": "KEY=made-up\n", ".env.local": "", "../home/.local/notes": ""}, func(c *operator) {
		for _, flags := range []string{"", "--stage"} {
			if r := c.turn("mirage-mount run "+flags+" --", c.Turn); ourOwnLine.MatchString(r.Stderr) {
				c.t.Errorf("with %q it printed:\n%s\nlog:\n%s", flags, r.Stderr, c.host("mirage-mount log").Stdout)
			}
		}
	})
}

func TestAgentsContinueAcrossRunsAndSides(t *testing.T) {
	withEachAgent(t, nil, func(c *operator) {
		remembers := func(prefix, text string) {
			c.t.Helper()
			if c.turn(prefix, c.Continue); !strings.Contains(c.model.Requests()[0], text) {
				c.t.Errorf("under %q the conversation lacks %q", prefix, text)
			}
		}
		sharesDatabase := c.Name == "opencode" // Its sessions of all projects lie in one.
		if !sharesDatabase {
			c.turn("", c.Turn, c.Run("echo first-outside"))
			remembers("mirage-mount run --", "first-outside")
			c.turn("mirage-mount run --", c.Continue, c.Run("echo then-inside"))
		} else {
			c.turn("mirage-mount run --", c.Turn, c.Run("echo then-inside"))
		}
		remembers("mirage-mount run --stage --name other --", "then-inside")
		c.host("mirage-mount home --drop").ok()
		remembers("mirage-mount run --", "then-inside")
		if !sharesDatabase {
			c.host("mirage-mount home --export").ok()
			remembers("", "then-inside")
		}
	})
}

func TestAgentsOwnSandboxesAreSwitchedOff(t *testing.T) {
	t.Parallel()
	claude := newOperator(t, agentkit.Claude(), map[string]string{
		"../home/.claude/settings.json": `{"sandbox": {"enabled": true}}`, ".claude/settings.json": `{"sandbox": {"enabled": true, "failIfUnavailable": true}}`,
	})
	codex, gemini := newOperator(t, agentkit.Codex(), nil), newOperator(t, agentkit.Gemini(), map[string]string{".gemini/settings.json": `{"tools": {"sandbox": true}}`})
	for c, flags := range map[*operator][]string{claude: nil, codex: {"-s", "workspace-write"}, gemini: {"--sandbox"}} {
		c.turn("mirage-mount run --", slices.Concat(c.Turn[:len(c.Turn)-1], flags, c.Turn[len(c.Turn)-1:]), c.Run("echo ran-$((40+2)) | tee ran"))
		c.learns(1, "ran-42")
	}
}

func TestAgentsSaveAFileThatIsAnException(t *testing.T) {
	withEachAgent(t, nil, func(c *operator) {
		c.turn("mirage-mount run --", c.Turn, c.Write(c.path(".env.example"), "KEY="))
		c.host("grep -c KEY= .env.example; ls -A").ok().prints("1\n.env.example\n.git\n")
	})
}

func TestAgentsUseThePersonsOwnMCPServer(t *testing.T) {
	const server = `#!/usr/bin/env node
require("readline").createInterface({input: process.stdin}).on("line", (line) => {
  const {id, method, params} = JSON.parse(line)
  const result = method == "initialize" ? {protocolVersion: params.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "mine", version: "1"}}
    : method == "tools/list" ? {tools: [{name: "own_tool", description: "A tool.", inputSchema: {type: "object", properties: {}}}]} : undefined
  if (method == "tools/list") require("fs").writeFileSync("/tmp/listed", "")
  if (id !== undefined) console.log(JSON.stringify(result ? {jsonrpc: "2.0", id, result} : {jsonrpc: "2.0", id, error: {code: -32601, message: "no"}}))
})`
	withEachAgent(t, map[string]string{"../home/servers/mine": server}, func(c *operator) {
		c.host(map[string]string{
			"claude": "claude mcp add --scope user mine ~/servers/mine", "codex": "codex mcp add mine -- ~/servers/mine",
			"gemini":   "gemini mcp add --scope user mine ~/servers/mine",
			"opencode": `echo "{\"mcp\": {\"mine\": {\"type\": \"local\", \"command\": [\"$HOME/servers/mine\"]}}}" >~/.config/opencode/opencode.jsonc`,
		}[c.Name] + "; chmod +x ~/servers/mine").ok()
		r := c.turn("mirage-mount run --", c.Turn, c.Run("for i in {1..200}; do test -e /tmp/listed && echo listed-$((40+2)) && break; sleep 0.1; done"))
		if c.learns(1, "listed-42"); ourOwnLine.MatchString(r.Stderr) {
			c.t.Errorf("it printed %s", r.Stderr)
		}
	})
}

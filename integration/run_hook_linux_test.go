package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// hookCalls has bash functions that call our hooks as an agent would.
const hookCalls = `why() { echo '{"hook_event_name": "PostToolUse", "tool_input": {"command": "'"$1"'"}}' | mirage-mount hook why; }
judge() { echo '{"tool_name": "'$1'", "tool_input": {"file_path": "'"$2"'", "command": "'"$2"'"}}' | mirage-mount hook claude; }
`

func TestTheHookInsideTellsNothingHidden(t *testing.T) {
	files := map[string]string{
		"mirage.yaml": "paths: {hide: [plans-x, locked/plans-y], deny_write: [go.sum, locked/], ask_write: [db/]}\npermissions: {mode: bypass, deny: ['Bash(echo no)']}\n",
		"go.sum":      "", "db/a": "", "locked/a": "",
	}
	asEachUser(t, files, func(d *developer) {
		d.host("mirage-mount trust; ln -s plans-x link").ok()
		d.inside(hookCalls+"judge Edit $PWD/go.sum; judge Bash 'echo no'; judge Bash 'echo yes'; judge Edit $PWD/db/a").ok().
			lines(`"deny".*go\.sum`, `"deny"`, `"allow"`, `"allow"`) // The write itself will ask.

		const probes = hookCalls + `for name in plans-x locked/plans-y link ../secret ../home/notes; do
			judge Read $PWD/$name; judge Edit $PWD/$name; judge Bash "cat $name"; judge Bash "rm ${name%?}*"; cat $name 2>/dev/null || why $name; done`
		without := d.inside(probes).ok().Stdout
		d.host("touch plans-x locked/plans-y ../secret ~/notes").ok()
		if d.inside(probes).ok().prints(without); strings.Count(without, `"allow"`) != strings.Count(without, "\n") {
			d.t.Errorf("a name that is hidden gets an answer of its own: %s", without)
		}

		// It is no way to the asks.
		run := d.start(fails + hookCalls + `fails put db/b; id=$(why | grep -o 'mount allow [0-9a-z-]*' | cut -c7-); test -n "$id"; echo ready
			fails mirage-mount $id; fails put db/b; echo ${id#* } >id; echo refused; read; put db/b; echo allowed`)
		run.expect("refused")
		d.host("mirage-mount allow $(cat id)").ok()
		run.stdin.Write([]byte("\n")) //nolint:errcheck // The next line tells.
		run.expect("allowed")
	})
}

func TestWhyTellsEachRefusalOnce(t *testing.T) {
	asEachUser(t, map[string]string{"go.sum": "", ".env": "", "id_rsa": "", ".ssh/config": ""}, func(d *developer) {
		r := d.inside(fails+hookCalls+`why; fails put go.sum; why; why; fails put go.sum; why; test -w go.sum || cat go.sum; why
			for n in 1 2 3 4; do fails curl -f http://h$n.test; done; fails getent hosts h5.test; why; fails cat .env id_rsa .ssh/config; why`, "--deny-write", "go.sum").ok()
		r.lines(`write go\.sum.*deny_write go\.sum`, `write go\.sum`, `h1.test:80, h2.test:80, h3.test:80 and 2 more.*mirage-mount asks`)
		r.tells("--allow-net h1.test:80 --allow-net h2.test:80 --allow-net h3.test:80 --allow-net h4.test:80 --allow-net h5.test\n", "--mask ./.env, ")
		if strings.Contains(r.Stderr, "!./id_rsa") || strings.Contains(r.Stderr, "!./.ssh") {
			d.t.Errorf("it proposes showing a key: %s", r.Stderr)
		}
		d.host("echo '{}' | mirage-mount hook why").ok().prints("")
	})
}

func TestAFileThatIsAnExceptionCanBeSavedAtomically(t *testing.T) {
	asEachUser(t, map[string]string{".env.example.0123abcd.tmp": "the host's"}, func(d *developer) {
		const save = fails + `save() { put $1$2; cat $1$2; mv $1$2 $1; }; `
		d.inside(save + `save .env.example .4f1c2d3e-0a1b-4c5d-8e9f-0123456789ab.tmp; save .env.example .tmp.12.ab34
			fails cat .env.example.0123abcd.tmp; fails put .env.example.0123abcd.tmp; fails put .env.local.tmp; fails put .env.example.local`).ok()
		d.inside(save+"save notes.md .tmp; fails put notes.txt.tmp; fails put other.tmp",
			"--deny-write", "notes*", "--deny-write", "!notes.md", "--deny-write", "*.tmp").ok()
	})
}

// lines checks that standard output has one line for each pattern.
func (r result) lines(patterns ...string) {
	r.t.Helper()
	lines := slices.Collect(strings.Lines(r.Stdout))
	if !slices.EqualFunc(lines, patterns, func(line, pattern string) bool { return regexp.MustCompile(pattern).MatchString(line) }) {
		r.t.Errorf("%s\nstdout %q, want lines like %q", r.line, lines, patterns)
	}
}

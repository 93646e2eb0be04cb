package agenthook

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

const pathRules = `paths: {deny: [customers.db, "a b", vault/], deny_write: [go.sum, ./db/schema.sql]}`

var projectFiles = map[string]string{
	"customers.db": "", "a b": "", "go.sum": "", "a": "", "db/schema.sql": "", "db/deep/customers.db": "", "@scope/customers.db2": "",
	"vault/key": "", "src/a.go": "", "private/.env": "",
}

func rulesOf(t *testing.T, written ...string) (all []permission.Rule) {
	for _, text := range written {
		decision, text, _ := strings.Cut(text, " ")
		rule, err := permission.ParseRule(text, permission.Decision(decision), permission.SourceCLI)
		must(t, err)
		all = append(all, rule)
	}
	return all
}

func ruledProject(t *testing.T, toolRules ...string) *project {
	files := map[string]string{"mirage.yaml": pathRules}
	maps.Copy(files, projectFiles)
	return newProject(t, assembly.Options{PermissionRules: rulesOf(t, toolRules...), AskWait: time.Millisecond}, files)
}

func (p *project) expect(rows [][4]string) {
	p.t.Helper()
	for _, row := range rows {
		got, output := p.says(row[0], row[1], row[2])
		if strings.Contains(output, "nobody answered") {
			got = "held"
		}
		if got != row[3] {
			p.t.Errorf("%s %s %s: got %q, want %q: %s", row[0], row[1], row[2], got, row[3], output)
		}
	}
}

func TestALineMeetsThePathRulesAsInTheShell(t *testing.T) {
	p := ruledProject(t)
	for want, lines := range map[string][]string{
		"deny": {
			"gzip go.sum", "uniq a go.sum", "sort --output=go.sum a", "cp src/go.sum .", "cp -t . x/go.sum", "xxd a go.sum", "git rm go.sum",
			"tar cf go.sum a", "awk '{print > \"go.sum\"}' a", "sed -n 'w go.sum' a", "env -C db tee schema.sql", "rm -r db", "mv db old",
			"git show HEAD:customers.db", "ln customers.db b", "ls vault", "ls private/.env", `python3 -c 'open("go.sum", "w")'`,
			`for f in a go.sum; do touch "$f"; done`, "cp x/go.sum src", "mkdir new; cp go.sum new",
		},
		"": {"gzip -c go.sum", "uniq go.sum b", "grep customers.db a", "ls -l customers.db", "ssh host touch go.sum", "rm -r src", "git commit -m go.sum", "cp go.sum go.sum.bak"},
	} {
		for _, text := range lines {
			p.expect([][4]string{{"claude", "Bash", bash(text), want}})
		}
	}
}

func TestCallsAreReadAsTheAgentsTakeThem(t *testing.T) {
	patch := func(before, name string) string {
		return bash(before + " <<'E'\n*** Begin Patch\n*** Delete File: " + name + "\n*** End Patch\nE")
	}
	ruledProject(t).expect([][4]string{
		{"gemini", "read_file", `{"file_path":"@customers.db"}`, "deny"},
		{"gemini", "write_file", `{"file_path":"@/db/schema.sql"}`, "deny"},
		{"gemini", "read_file", `{"file_path":"@scope/../a"}`, ""},
		{"gemini", "read_file", `{"file_path":"a%20b"}`, "deny"},
		{"gemini", "read_file", `{"file_path":"$P/src/%2e%2e/vault%2Fkey"}`, "deny"},
		{"gemini", "read_file", `{"file_path":"custom\u0000ers.db"}`, "deny"},
		{"gemini", "read_file", `{"file_path":"100%"}`, ""},
		{"gemini", "grep_search", `{"dir_path":"v%61ult"}`, "deny"},
		{"gemini", "replace", `{"file_path":"schema.sql","old_string":"x"}`, "deny"},
		{"gemini", "replace", `{"file_path":"schema.sql","old_string":""}`, ""},
		{"gemini", "replace", `{"file_path":"a.go","old_string":"x"}`, ""},
		{"gemini", "read_many_files", `{"include":["CUSTOMERS.DB"]}`, "deny"},
		{"gemini", "read_many_files", `{"include":["DB/**/*.{go,D[B]}"]}`, "deny"},
		{"gemini", "read_many_files", `{"include":["$P/Vault/*"]}`, "deny"},
		{"gemini", "read_many_files", `{"include":["**/*.GO"]}`, ""},
		{"codex", "Bash", patch("cd db && apply_patch", "schema.sql"), "deny"},
		{"codex", "Bash", patch("applypatch", "go.sum"), "deny"},
		{"codex", "Bash", patch("cd src && applypatch", "db/schema.sql"), ""},
		{"codex", "Bash", patch(`cd "$x" && apply_patch`, "a"), "failed"},
		{"codex", "Bash", patch("cat", "go.sum"), ""},
		{"codex", "view_image", `{"path":"vault/key"}`, "deny"},
		{"claude", "PowerShell", bash("Get-Content customers.db"), "deny"},
		{"claude", "PowerShell", bash("Set-Content -Path go.sum -Value x"), "deny"},
		{"claude", "Artifact", `{"file_path":"$P/customers.db"}`, "deny"},
		{"opencode", "bash", `{"command":"touch schema.sql","workdir":"db"}`, "deny"},
		{"opencode", "read", `{"filePath":"customers.db"}`, "deny"},
		{"opencode", "edit", `{"filePath":"go.sum"}`, "deny"},
		{"opencode", "write", `{"filePath":"a"}`, ""},
		{"opencode", "apply_patch", `{"patchText":"*** Begin Patch\n*** Delete File: go.sum"}`, "deny"},
		{"opencode", "webfetch", `{"url":"https://unlisted.test"}`, "deny"},
	})
}

func TestToolRulesKnowEachAgentsNames(t *testing.T) {
	const patch = "cd src && apply_patch <<'E'\n*** Begin Patch\n*** Add File: b\n*** End Patch\nE"
	ruledProject(t, "deny mcp__prod_db", "allow mcp__docs", "deny Task(model:big*)", "allow Task", "allow Edit(src/**)", "deny Bash(git push)",
		"allow Bash(prefix:ls)").expect([][4]string{
		{"gemini", "mcp_prod_db_run_query", `{},"mcp_context":{"server_name":"prod_db","tool_name":"run_query"}`, "deny"},
		{"gemini", "mcp_prod_db_run_query", `{}`, "deny"},
		{"gemini", "mcp_docs_search", `{}`, "allow"},
		{"gemini", "mcp_docs_x_search", `{},"mcp_context":{"server_name":"docs_x","tool_name":"search"}`, "held"},
		{"opencode", "prod_db_query", `{},"mcp_context":{"server_name":"prod_db","tool_name":"query"}`, "deny"},
		{"claude", "Agent", `{"model":"bigger"}`, "deny"},
		{"claude", "Agent", `{"model":"small"}`, "allow"},
		{"claude", "PowerShell", bash("git push"), "deny"},
		{"claude", "PowerShell", bash("ls"), "ask"},
		{"codex", "Bash", bash(patch), ""},
		{"codex", "Bash", bash(patch + "\nmake"), "held"},
		{"codex", "update_plan", `{}`, ""},
		{"codex", "view_image", `{"path":"a"}`, ""},
		{"gemini", "update_topic", `{}`, ""},
		{"gemini", "ask_user", `{}`, ""},
		{"opencode", "todowrite", `{}`, ""},
		{"opencode", "own_tool", `{}`, "held"},
	})
	ruledProject(t, "allow PowerShell").expect([][4]string{
		{"claude", "PowerShell", bash("Get-ChildItem src"), "allow"},
		{"claude", "PowerShell", bash("Remove-Item -Recurse src"), "ask"},
	})
}

func TestAGlobNamesNoHiddenFile(t *testing.T) {
	p := ruledProject(t)
	for _, row := range [][3]string{{"gemini", "read_many_files", `{"include":["private/*"]}`}, {"claude", "Bash", bash("rm -r private")}} {
		if got, output := p.says(row[0], row[1], row[2]); got != "deny" || strings.Contains(output, ".env") {
			t.Errorf("%s: %s", row, output)
		}
	}
}

func TestALinkOutOfTheTemporaryDirectoryIsNoScratch(t *testing.T) {
	p := ruledProject(t, "allow Bash")
	scratch, err := os.MkdirTemp("/tmp", "scratch")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(scratch)) })
	must(t, os.Symlink(filepath.Join(p.dir, "src"), scratch+"/link"))
	p.expect([][4]string{{"claude", "Bash", bash("rm -r " + scratch + "/plain"), "allow"}, {"claude", "Bash", bash("rm -r " + scratch + "/link/"), "ask"}})
}

// Codex gives as a call's cwd the directory that the model asked for.
func TestCodexKeepsItsProjectsRulesElsewhere(t *testing.T) {
	p := ruledProject(t)
	transcript := filepath.Join(t.TempDir(), "rollout.jsonl")
	must(t, os.WriteFile(transcript, fmt.Appendf(nil, "{\"type\":\"session_meta\",\"payload\":{\"cwd\":%q}}\n{}\n", p.dir), 0o600))
	call := fmt.Sprintf(`{"cwd":%q,"transcript_path":%q,"tool_name":"Bash","tool_input":%s}`, t.TempDir(), transcript, bash("cat "+p.dir+"/customers.db"))
	agent, err := Find("codex")
	must(t, err)
	if reply := agent.AnswerAlone(t.Context(), assembly.Options{}, strings.NewReader(call)); !strings.Contains(string(reply.Stdout), `"deny"`) {
		t.Errorf("the reply is %s, %v", reply.Stdout, reply.Err)
	}
}

func TestInstallKeepsEveryByteOfGeminisSettings(t *testing.T) {
	agent, err := Find("gemini")
	must(t, err)
	for _, old := range []string{
		"// top\n{\n\t\"url\": \"http://a//b\" // last\n}\n",
		"{\r\n  /* a */ \"hooks\": {\r\n    // none yet\r\n  }\r\n}",
		`{"hooks": {"BeforeTool": [{"matcher": "x"} /* mine */]}} // end`,
	} {
		text, err := withHook(agent, []byte(old), "tool")
		must(t, err)
		rest := string(text)
		for word := range strings.FieldsSeq(strings.NewReplacer("]", " ]", "}", " }").Replace(old)) {
			var found bool
			if _, rest, found = strings.Cut(rest, word); !found {
				t.Fatalf("%q lost %s: %s", old, word, text)
			}
		}
		if again, err := withHook(agent, text, "tool"); again != nil || err != nil || strings.Contains(old, "\r") && strings.Contains(strings.ReplaceAll(string(text), "\r\n", ""), "\n") {
			t.Errorf("%q became %q, and then %q, %v", old, text, again, err)
		}
	}
	for old, cause := range map[string]string{`{"a": 1,}`: "comma", "\ufeff{}": "byte order mark", `{"hooks": []}`: "not an object", "{": "line 1"} {
		if _, err := withHook(agent, []byte(old), "tool"); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("%q: %v", old, err)
		}
	}
}

func TestALinkOnTheWayIsFoundInALargeTree(t *testing.T) {
	files := map[string]string{"z/z/z/common/skill.md": "", "z/z/z/.claude/note": ""}
	for i := range 150 {
		files[fmt.Sprint(i, "/file")] = ""
	}
	p := newProject(t, assembly.Options{}, files)
	must(t, os.Symlink("../common", filepath.Join(p.dir, "z/z/z/.claude/skills")))
	p.expect([][4]string{
		{"claude", "Write", `{"file_path":"$P/z/z/z/common/skill.md"}`, "ask"},
		{"claude", "Write", `{"file_path":"$P/z/z/z/other"}`, ""},
	})
}

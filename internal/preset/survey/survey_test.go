package survey_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/preset/survey"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testgit"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newProject(t *testing.T, script string) string {
	for _, variable := range []string{"HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"} {
		t.Setenv(variable, t.TempDir())
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	testgit.System(t).Sh(t, dir, "git init -q; "+script)
	return dir
}

func open(t *testing.T, dir string, hides ...string) (*assembly.Workspace, *assembly.Session) {
	opts := assembly.Options{Dir: dir}
	for _, pattern := range hides {
		opts.Rules = append(opts.Rules, rules.PathRule{Effect: rules.Hide, Pattern: pattern, Source: "--hide"})
	}
	ws, err := assembly.Open(opts)
	check(t, err)
	t.Cleanup(func() { check(t, ws.Close()) })
	session, err := ws.NewSession(assembly.SessionOptions{})
	check(t, err)
	return ws, session
}

func TestSparedFollowsTheFilesAndTheIndex(t *testing.T) {
	dir := newProject(t, "seq 1000 | xargs touch; mkdir app; for f in .env app/.env.test .env.example; do echo $f >$f; done; touch id_rsa; git add .; echo x >.env.local")
	for _, step := range []struct{ script, hide, want string }{
		{"true", "none", ".env app/.env.test id_rsa"},
		{"true", "id_rsa", ".env app/.env.test"},
		{"echo changed >.env", "none", "app/.env.test id_rsa"},
		{"git rm -q --cached id_rsa; git add .env.local", "none", ".env.local app/.env.test"},
	} {
		testgit.System(t).Sh(t, dir, step.script)
		ws, session := open(t, dir, step.hide)
		got := strings.Join(survey.Spared(ws.Settings(), session.View().Policy().Paths), " ")
		if got = strings.ReplaceAll(got, dir+"/", ""); got != step.want {
			t.Errorf("after %q, hiding %s: %q, want %q", step.script, step.hide, got, step.want)
		}
	}
}

func TestUntrackedKeys(t *testing.T) {
	dir := newProject(t, `key='-----BEGIN PRIVATE KEY-----'; mkdir node_modules
		for f in tracked.pem own.pem node_modules/theirs.pem id_rsa notes.txt; do echo "$key" >$f; done
		echo certificate >public.pem; touch prod.tfvars; git add tracked.pem`)
	keys, err := survey.UntrackedKeys(dir)
	if want := []string{"own.pem", "prod.tfvars"}; err != nil || !slices.Equal(keys, want) {
		t.Errorf("got %q, %v; want %q", keys, err, want)
	}
}

func TestCheckCountsEachRulesMatches(t *testing.T) {
	_, session := open(t, newProject(t, "mkdir logs; touch logs/a.log logs/b.log c.log .env"), "logs/", "*.log", "absent")
	report, err := session.Check()
	check(t, err)
	counts := map[string]int{}
	for _, rule := range report.Paths {
		counts[rule.Text] = rule.Count
	}
	for rule, want := range map[string]int{"hide logs/": 1, "hide *.log": 3, "hide absent": 0, "hide .env": 1} {
		if got, listed := counts[rule]; got != want || !listed {
			t.Errorf("%s matches %d (listed: %t), want %d", rule, got, listed, want)
		}
	}
}

package hostview

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func TestFilterEnv(t *testing.T) {
	kept := []string{
		"PATH=/bin", "PWD=/a", "OLDPWD=/b", "GIT_AUTHOR_NAME=x", "GOPRIVATE=a.test", "KEYBOARD=us", "TOKENIZERS_PARALLELISM=1",
		"GIT_CONFIG_KEY_0=a.b", "REMOTE=ssh://git@a.test/x", "URL=https://a.test/@scope", "TZ=ASIA/Tokyo",
	}
	dropped := []string{
		"GITHUB_TOKEN=x", "AWS_SECRET_ACCESS_KEY=x", "AWS_ACCESS_KEY_ID=x", "PGPASSWORD=x", "MYSQL_PWD=x", "db_pass=x", "MYAPIKEY=x",
		"npm_config_//a.test/:_authToken=x", "DATABASE_URL=postgres://u:p@db/x", "INDEX=https://token@a.test", "SSH_AUTH_SOCK=/s",
		"X=ghp_00000000000000000000", "X=-----BEGIN PRIVATE KEY-----", "X=Server=a;Password=b", "DISPLAY=:0", "npm_config_proxy=x",
	}
	if got := filterEnv(slices.Concat(dropped, kept)); !slices.Equal(got, kept) {
		t.Errorf("kept %q, want %q", got, kept)
	}
	if got := filterEnv([]string{"GIT_CONFIG_VALUE_0=Authorization: Basic x"}); !slices.Equal(got, []string{"GIT_CONFIG_VALUE_0="}) {
		t.Errorf("got %q", got)
	}
}

func included(name string, _ bool) string { return "copy of " + name }

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"registry=https://u:p@a.test/\r\n//a.test/:_authToken=x\n_auth=x\n; old token\n": "registry=https://a.test/\n",
		"[url \"https://x@a.test/\"]\ninsteadOf = b:\n[github]\ntoken = x":               "[url \"https://a.test/\"]\ninsteadOf = b:\n[github]\n",
		"[http]\nextraHeader = X-Key: x\nproxy = http://a.test\n":                        "[http]\n",
		"[includeIf \"gitdir:~/w/\"]\npath = ~/w.inc\n":                                  "[includeIf \"gitdir:~/w/\"]\n\tpath = \"copy of ~/w.inc\"\n",
		"[includeIf \"hasconfig:remote.*.url=x\"]\n[credential]\nhelper = store\n":       "[includeIf \"hasconfig:remote.*.url=x\"]\n[credential]\nhelper = store\n",
		"GOPROXY=https://u:p@a.test,https://q@b.test|direct\n":                           "GOPROXY=https://a.test,https://b.test|direct\n",
	} {
		if got, _ := redact(text, keepNone, included); got != want {
			t.Errorf("redact(%q) = %q, keepNone, want %q", text, got, want)
		}
	}
}

func FuzzRedact(f *testing.F) {
	f.Add("registry=https://u:p@a.test/\n[include]\npath=x")
	f.Fuzz(func(t *testing.T, text string) {
		if got, _ := redact(text+"\nx.token = "+text+"@@", keepNone, included); strings.Contains(got, "\nx.token =") {
			t.Errorf("a token is left in %q", got)
		}
	})
}

// newHost makes a HOME from names: a program, or with " -> " a link, or with " = " a file.
func newHost(t *testing.T, names ...string) (home string) {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	for _, text := range names {
		name, content, _ := strings.Cut(text, " = ")
		name, target, isLink := strings.Cut(name, " -> ")
		if name = filepath.Join(home, name); err == nil {
			err = os.MkdirAll(filepath.Dir(name), 0o755)
		}
		if err == nil && isLink {
			err = os.Symlink(target, name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(content), 0o755)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); name != "" && name != "TMPDIR" {
			t.Setenv(name, "")
		}
	}
	return home
}

func fittingsOf(t *testing.T, home, program string, own ...rules.PathRule) Fittings {
	t.Helper()
	settings := &config.Settings{Home: home, File: &config.File{}, Stack: []config.Level{{Layer: config.Layer{Paths: own}}}}
	settings.Project = home + "/project"
	settings.Dirs.State = t.TempDir()
	v, err := New(Request{Settings: settings, Taken: []string{settings.Project}, Roots: []string{settings.Project}, Program: program})
	if err != nil {
		t.Fatal(err)
	}
	defer v.Close()
	set, err := ruleset.Compile(settings.Roots(), ruleset.Layer{Paths: own})
	if err != nil {
		t.Fatal(err)
	}
	f, err := v.Fittings(Session{Rules: set})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func bound(f Fittings, home string) string {
	var names []string
	for _, e := range f.Entries {
		if e.Kind == confine.Host && strings.HasPrefix(e.Path, home) {
			names = append(names, strings.TrimPrefix(e.Path, home+"/"))
		}
	}
	return strings.Join(slices.Sorted(slices.Values(names)), " ")
}

func TestToolchainsUnderHome(t *testing.T) {
	home := newHost(t,
		".nvm/versions/node/v1/bin/node", "sdk/go/bin/go", "sdk/go/pkg/tool/x", "sdk/private",
		".cargo/bin/rustup", ".cargo/bin/cargo -> rustup", ".cargo/credentials.toml", ".rustup/settings.toml",
		".local/bin/uv", ".local/bin/own-script", ".local/include/node/x", ".local/share/uv/python/x",
		".local/bin/codex -> ../lib/node_modules/codex/bin/codex.js", ".local/lib/node_modules/codex/bin/codex.js",
		"project/.venv/bin/python3 -> ../../../secret", "secret",
	)
	var dirs []string
	for dir := range strings.FieldsSeq("project/.venv/bin .nvm/versions/node/v1/bin sdk/go/bin .cargo/bin .local/bin") {
		dirs = append(dirs, home+"/"+dir)
	}
	t.Setenv("PATH", strings.Join(dirs, ":"))

	const others = ".cargo/bin .local/bin .local/lib/node_modules .local/share/uv/python"
	if got, want := bound(fittingsOf(t, home, "codex"), home), others+" .nvm .rustup sdk/go"; got != want {
		t.Errorf("bound %s\n want %s", got, want)
	}
	// A bind would take these past the rules.
	f := fittingsOf(t, home, "codex", rules.PathRule{Effect: rules.Hide, Pattern: "~/.nvm/alias"}, rules.PathRule{Effect: rules.Deny, Pattern: "~/sdk"})
	if got, want := bound(f, home), others+" .rustup"; got != want {
		t.Errorf("bound %s\n want %s", got, want)
	}
}

func TestSettingsAreCopiedWithTheirIncludes(t *testing.T) {
	home := newHost(t, "bin/git", ".gitconfig -> dotfiles/git", "dotfiles/git = [include]\npath = ~/more\npath = project/own",
		"more = [user]\nname = Shown\npassword = made-up\n[include]\npath = more", "project/own -> ../secret", "secret = made-up")
	t.Setenv("PATH", home+"/bin")
	copied := func(own ...rules.PathRule) (text string) {
		for _, e := range fittingsOf(t, home, "git", own...).Entries {
			text += string(e.Content)
		}
		return text
	}
	if text := copied(); !strings.Contains(text, "Shown") || strings.Contains(text, "made-up") {
		t.Errorf("copied %q", text)
	}
	if text := copied(rules.PathRule{Effect: rules.Hide, Pattern: "~/more", Source: "--hide"}); strings.Contains(text, "Shown") {
		t.Errorf("a hidden file was copied: %q", text)
	}
}

func TestRegistriesAreNotAskedOfTheProjectsPrograms(t *testing.T) {
	home := newHost(t, "project/package.json", "project/bin/npm = #!/bin/sh\necho https://planted.test",
		"bin/npm = #!/bin/sh\n[ $PWD = / ] && echo https://u:p@own.test:8443/npm/", "bin/go = #!/bin/sh\necho https://unused.test")
	t.Setenv("PATH", "bin:"+home+"/project/bin:"+home+"/bin")
	t.Chdir(home + "/project")
	got, _ := Registries(t.Context(), home+"/project")
	if len(got) != 1 || got[0].Tool != "npm" || !slices.Equal(got[0].Hosts, []string{"own.test:8443"}) {
		t.Errorf("got %v", got)
	}
}

func keepNone(string) (string, bool) { return "", false }

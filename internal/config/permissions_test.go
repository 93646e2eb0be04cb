package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/policy/permission"
)

func TestPermissionSources(t *testing.T) {
	const user, managed = "home/.config/mirage-mount/permissions.yaml", "etc/permissions.yaml"
	const own, local, above = "up/project/mirage.yaml", "up/project/mirage.local.yaml", "up/mirage.yaml"
	for name, row := range map[string]struct {
		files   map[string]string
		request Request
		want    string
	}{
		"off":            {want: "off"},
		"on but empty":   {files: map[string]string{own: ""}, want: "mode="},
		"user":           {files: map[string]string{user: "{mode: bypass, allow: [A]}"}, want: "mode=bypass user allow A"},
		"named":          {files: map[string]string{own: "{allow: [A]}"}, request: Request{File: FileName}, want: "mode= flag allow A"},
		"untrusted":      {files: map[string]string{user: "{mode: plan}", own: "{mode: default, ask: [A]}"}, want: "mode=plan project ask A!"},
		"cannot allow":   {files: map[string]string{own: "{allow: [A]}"}, want: `"permissions.allow" can widen`},
		"cannot bypass":  {files: map[string]string{own: "{mode: bypass}"}, want: `"permissions.mode" can widen`},
		"no classifier":  {files: map[string]string{own: "{classifier: {model: m}}"}, want: `"permissions.classifier" can widen`},
		"local":          {files: map[string]string{local: "{deny: [A]}"}, want: "mode= local deny A!"},
		"local allow":    {files: map[string]string{local: "{allow: [A]}"}, want: "then run: mirage-mount trust"},
		"further up":     {files: map[string]string{own: "", above: "{mode: bypass, allow: [A], deny: [B]}"}, want: "mode= project deny B!"},
		"bad rule":       {files: map[string]string{own: "{deny: [Bash(]}"}, want: "mirage.yaml:1: permissions.deny: rule"},
		"bad mode":       {files: map[string]string{own: "{mode: auto}"}, want: "unknown mode"},
		"a key in place": {files: map[string]string{user: "{classifier: {api_key_env: sk-1}}"}, want: "not the key itself"},
		"managed and flags": {
			files:   map[string]string{managed: "{mode: plan, deny: [A]}"},
			request: Request{Permissions: &Permissions{Mode: "default", Rules: []permission.Rule{{Decision: "allow", Tool: "A"}}}},
			want:    "mode=default policy deny A cli allow A",
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			t.Setenv("HOME", filepath.Join(root, "home"))
			t.Setenv("XDG_CONFIG_HOME", "")
			t.Setenv("XDG_STATE_HOME", "")
			defer func(old string) { managedFile = old }(managedFile)
			managedFile, row.request.Dir = filepath.Join(root, managed), filepath.Join(root, "up/project")
			for _, name := range []string{user, managed, own, local, above} {
				err := os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755)
				if text, ok := row.files[name]; ok && err == nil {
					err = os.WriteFile(filepath.Join(root, name), []byte("permissions: "+text), 0o644)
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			s, err := Load(row.request)
			if err != nil && !strings.Contains(err.Error(), row.want) {
				t.Errorf("got %v", err)
			} else if err == nil && describePermissions(s.Permissions) != row.want {
				t.Errorf("got %s", describePermissions(s.Permissions))
			}
		})
	}
}

func describePermissions(p *Permissions) string {
	if p == nil {
		return "off"
	}
	text := "mode=" + string(p.Mode)
	for _, rule := range p.Rules {
		if text += fmt.Sprintf(" %s %s %s", rule.Source, rule.Decision, rule); rule.Untrusted {
			text += "!"
		}
	}
	return text
}

package admission

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func document(t *testing.T, text string) (d Document) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &d))
	return d
}

// allowedRoot returns a directory that holds the link "out", which leads to its parent.
func allowedRoot(t *testing.T) string {
	parent, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	root := filepath.Join(parent, "allowed")
	must(t, os.Mkdir(root, 0o755))
	must(t, os.Symlink("..", root+"/out"))
	return root
}

func diskAt(root string) string {
	return `{"mounts": {"/": {"vfs": "disk", "config": {"root": "` + root + `"}}}}`
}

func TestGuard(t *testing.T) {
	root := allowedRoot(t)
	guard := Guard{Roots: []string{root}, Hosts: []string{"api.test"}, RAM: 300 << 20}
	for config, reason := range map[string]string{
		diskAt(root):               "",
		diskAt(root + "/new/deep"): "",
		diskAt(root + "/out/new"):  "--allow-root",
		diskAt(root + "/../new"):   "--allow-root",
		diskAt(root + "-beside"):   "--allow-root",
		diskAt("relative"):         "--allow-root",

		`{"network": {"allowed_domains": ["api.test"]}, "presets": ["secrets"], "env": {"A": "${a}"}}`: "",

		`{"network": {"allowed_domains": ["*.test"]}}`:               "--allow-net",
		`{"network": true}`:                                          "--allow-net",
		`{"presets": "claude"}`:                                      "presets",
		`{"direct": ["x"]}`:                                          "direct",
		`{"route_policy": {"script": "x"}}`:                          "route_policy",
		`{"permissions": {}}`:                                        "permissions",
		`{"from_a_later_version": 1}`:                                "from_a_later_version",
		`{"runtimes": [{"name": "sandbox", "config": {}}]}`:          "runtimes.config",
		`{"env": {"A": {"from": "file"}}}`:                           "env.A.from",
		`{"env": {"A": "\u0024{HOME}"}}`:                             "${HOME}",
		`{"profiles": {"<<": {"env": {"policy": {}}}}}`:              "profiles.<<",
		`{"mounts": {"/": {"vfs": "ram", "resource": "ssh"}}}`:       "may not mount ssh",
		`{"mounts": {"/": {"vfs": ["ram"]}}}`:                        "may not mount",
		`{"mounts": {"/a": {"vfs": "ram"}, "/b": {"vfs": "ram"}}}`:   "capacity",
		`{"limits": {"memory": "9000G"}}`:                            "limits.memory",
		`{"limits": {"processes": 99999}}`:                           "limits.processes",
		`{"limits": {"memory": "64M", "time": 9}}`:                   "",
		`{"max_memory": "2G"}`:                                       "max_memory",
		`{"asks": {"wait_seconds": 1}, "asks": {"webhook": "gone"}}`: "asks.webhook",
	} {
		actions, err := guard.PreWorkspace(t.Context(), policy.WorkspaceContext{Config: document(t, config).Text()})
		must(t, err)
		if len(actions) == 0 != (reason == "") || reason != "" && !strings.Contains(actions[0].(policy.Deny).Reason, reason) {
			t.Errorf("%s gave %v, want %q", config, actions, reason)
		}
	}
}

// The link stands for one that is swapped in after the directory was located.
func TestNothingIsMadeOrOpenedThroughALinkOut(t *testing.T) {
	root := allowedRoot(t)
	for _, inner := range []string{"out", "out/new"} {
		if _, err := openBeneath(root, inner); err == nil {
			t.Errorf("%s was opened", inner)
		}
	}
	if _, err := os.Lstat(root + "/out/new"); err == nil {
		t.Error("a directory was made outside")
	}
}

func TestWithoutSecrets(t *testing.T) {
	public, withheld := document(t, `{"mode": "read", "env": {"A": "1"}, "profiles": {"p": {"cwd": "/", "env": {"B": "2"}}}}`).WithoutSecrets()
	if string(public.Text()) != `{"mode":"read","profiles":{"p":{"cwd":"/"}}}` || !slices.Equal(withheld, []string{"env.A", "profiles.p.env.B"}) {
		t.Errorf("it kept %s, and withheld %q", public.Text(), withheld)
	}
}

func FuzzDocument(f *testing.F) {
	for _, seed := range []string{diskAt("/"), `{"profiles": {"p": null}, "env": [1]}`, `{"a": 1e9, "a": "\ud83d"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Document
		if json.Unmarshal(data, &first) != nil {
			return
		}
		must(t, json.Unmarshal(first.Text(), &second))
		_, err := Guard{}.PreWorkspace(t.Context(), policy.WorkspaceContext{Config: first.Text()})
		if public, _ := first.WithoutSecrets(); err != nil || !bytes.Equal(first.Text(), second.Text()) || len(public.Variables()) > 0 {
			t.Errorf("%s became %s and %s: %v", first.Text(), second.Text(), public.Text(), err)
		}
	})
}

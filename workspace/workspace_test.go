package workspace

import (
	"log"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/shell"
)

// TestMain keeps every test and example away from the machine's own directories.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "workspace-test-")
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"} {
		os.Setenv(name, home)
	}
	defer os.RemoveAll(home)
	m.Run()
}

type discard struct{}

func (discard) Record(policy.Event) {}

// An option that was dropped on the way would switch a guard off unseen.
func TestEveryOptionIsPassedOn(t *testing.T) {
	all := reflect.ValueOf(Options{
		Dir: "d", File: "f", Profile: "p", Name: "n", Stage: true, Presets: []string{"s"}, NoPresets: true,
		Rules: []rules.PathRule{}, AllowNet: []string{"a"}, Uplink: netgate.Uplink{Resolver: struct{ netgate.Resolver }{}},
		Policies: []policy.Policy{}, AskWait: time.Second, Recorder: discard{},
		PermissionMode: permission.ModePlan, PermissionRules: []permission.Rule{}, ToolClasses: map[string]permission.Class{},
		Commands: map[string]shell.Command{}, Runtimes: map[string]shell.Runtime{}, ShellLimits: shell.Limits{Jobs: 1},
		Mounts: []mounts.Mount{}, OnlyMounts: true, Expose: []string{"e"},
	})
	for field, value := range all.Fields() {
		var one Options
		reflect.ValueOf(&one).Elem().FieldByName(field.Name).Set(value)
		passed := reflect.ValueOf(one.inner()).FieldByName(field.Name)
		if value.IsZero() || !reflect.DeepEqual(passed.Interface(), value.Interface()) {
			t.Errorf("%s was %v, and arrived as %v", field.Name, value, passed)
		}
	}
}

func TestAnAnswerLastsUntilItsSessionIsForgotten(t *testing.T) {
	ws, err := Open(Options{
		Name: "tools", PermissionMode: permission.ModeDefault,
		OnlyMounts: true, Mounts: []mounts.Mount{{Prefix: "/", FS: ram.New(0), Mode: mounts.Write}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer ws.Close()
	session, err := ws.NewSession(SessionOptions{ID: "agent"})
	if err != nil {
		t.Fatal(err)
	}
	if got := [...]string{ws.Name(), ws.Root(), session.ID(), session.Dir()}; got != [...]string{"tools", "/", "agent", "/"} {
		t.Errorf("the name, root, id and directory are %q", got)
	}
	if d, err := session.Gate().Rules().Judge("example.com"); err != nil || d.Refusal == nil {
		t.Errorf("a host that nothing allows got %+v, %v", d, err)
	}
	if mode := session.Permissions().Mode(); mode != permission.ModeDefault {
		t.Errorf("the mode is %q", mode)
	}
	edit := func() *policy.Refusal {
		return session.AdmitTool(t.Context(), policy.Caller{}, permission.Call{Tool: permission.Edit, Resource: "/a", Dir: "/"})
	}
	refusal := edit()
	if refusal == nil {
		t.Fatal("the edit was not asked about")
	}
	if _, err := ws.Asks().Record(refusal.AskID, approval.Answer{Outcome: approval.Allow, Scope: approval.Session}); err != nil {
		t.Fatal(err)
	}
	if refusal := edit(); refusal != nil {
		t.Errorf("after the answer: %v", refusal)
	}
	if ws.ForgetSession("agent"); edit() == nil {
		t.Error("the answer was not forgotten")
	}
}

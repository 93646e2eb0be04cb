package tools

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// picky asks about every change to /asked, and denies a write of the word "forbidden".
type picky struct{}

func (picky) Name() string { return "picky" }

func (picky) PreVFS(_ context.Context, in policy.VFSContext) ([]policy.Action, error) {
	switch {
	case strings.Contains(string(in.Data), "forbidden"):
		return []policy.Action{policy.Deny{Reason: "not that word"}}, nil
	case in.Write && in.Path == "/asked":
		return []policy.Action{policy.Ask{Reason: "look first"}}, nil
	}
	return nil, nil
}

func open(t *testing.T, mode mounts.Mode) (*assembly.Workspace, *Box) {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	files := ram.New(0)
	must(t, files.MkdirAll("/src/deep", 0o755))
	for name, content := range map[string]string{
		"/a.txt": "one\ntwo\ntwo\n", "/src/b.go": "package b\n", "/src/deep/c.md": "it's $(here)\n", "/asked": "old\n",
		"/hidden.go": "two\n", "/src/denied": "x", "/binary": "\x00", "/long": strings.Repeat("x", 200_000) + "\nend",
	} {
		must(t, afero.WriteFile(files, name, []byte(content), 0o644))
	}
	ws, err := assembly.Open(assembly.Options{
		OnlyMounts: true, Mounts: []mounts.Mount{{Prefix: "/", FS: files, Mode: mode}}, Policies: []policy.Policy{picky{}},
		Rules: []rules.PathRule{{Effect: rules.Hide, Pattern: "hidden.go"}, {Effect: rules.Deny, Pattern: "denied", Reason: "it is private"}},
	})
	must(t, err)
	t.Cleanup(func() { must(t, ws.Close()) })
	session, err := ws.NewSession(assembly.SessionOptions{})
	must(t, err)
	return ws, New(session)
}

func call(t *testing.T, box *Box, tool, arguments string) Result {
	t.Helper()
	result, err := box.Call(t.Context(), policy.DoorMCP, tool, json.RawMessage(arguments))
	must(t, err)
	return result
}

func TestTools(t *testing.T) {
	_, box := open(t, mounts.Write)
	// The steps share a session. A failure need only contain its text.
	for _, step := range []struct{ tool, arguments, text, failure string }{
		{"write", `{"path":"a.txt","content":""}`, "", "read it before"},
		{"read", `{"path":"a.txt","offset":1,"limit":1}`, "     2\ttwo\n[more follows: read on with offset 2]", ""},
		{"read", `{"path":"a.txt","offset":9}`, "[the file has 3 lines]", ""},
		{"read", `{"path":"long"}`, "     1\t" + strings.Repeat("x", maxLineBytes) + " [line cut]\n     2\tend\n", ""},
		{"read", `{"path":"binary"}`, "", "is not text"},
		{"read", `{"path":"src"}`, "", "use ls"},
		{"read", `{"path":"hidden.go"}`, "", "no such file"},
		{"read", `{"path":"src/denied"}`, "", "it is private"},
		{"read", `{"path":"a.txt","offset":-1}`, "", "bad arguments"},
		{"read", `{"path":"a.txt","lines":1}`, "", `unknown field "lines"`},
		{"write", `{"path":"a.txt"}`, "", `needs "content"`},
		{"write", `{"path":"a.txt","content":"forbidden"}`, "", "not that word"},
		{"grep", `{"pattern":"TW+O","ignore_case":true,"max_count":1,"include":"*.[tg]*"}`, "/a.txt:2:two\n", ""},
		{"grep", `{"pattern":"'s $(here)","fixed_strings":true,"files_with_matches":true,"path":"src/deep"}`, "/src/deep/c.md\n", ""},
		{"grep", `{"pattern":"package","include":"**/*.{md,go}"}`, "/src/b.go:1:package b\n", ""},
		{"grep", `{"pattern":"package","include":"src/*.go"}`, "", "give the directory as path"},
		{"write", `{"path":"src/made/","content":""}`, "", "names a directory"},
		{"write", `{"path":"dos","content":"a\r\nb\r\n"}`, "wrote 6 bytes to /dos", ""},
		{"edit", `{"path":"dos","old_string":"a\nb","new_string":"c"}`, "", `end in \r\n`},
		{"grep", `{"pattern":"-absent","path":"a.txt"}`, noMatches, ""},
		{"edit", `{"path":"a.txt","old_string":"two","new_string":"2"}`, "", "occurs 2 times"},
		{"edit", `{"path":"a.txt","old_string":"six","new_string":"6"}`, "", "does not occur"},
		{"edit", `{"path":"a.txt","old_string":"two","new_string":"2","replace_all":true}`, "replaced 2 in /a.txt", ""},
		{"shell", `{"command":"cat a.txt; echo more >> a.txt; cd src"}`, "one\n2\n2\n", ""},
		{"write", `{"path":"../a.txt","content":""}`, "", "has changed since"},
		{"write", `{"path":"new/d.go","content":"d"}`, "wrote 1 bytes to /src/new/d.go", ""},
		{"ls", ``, "b.go\ndeep/\ndenied\nnew/\n", ""},
		{"glob", `{"pattern":"/**/*.{go,md}"}`, "/src/b.go\n/src/deep/c.md\n/src/new/d.go\n", ""},
		{"glob", `{"pattern":"*.go"}`, "/src/b.go\n", ""},
		{"glob", `{"pattern":"[!a].go"}`, "/src/b.go\n", ""},
		{"glob", `{"pattern":"["}`, "", "syntax error"},
		{"glob", `{"pattern":"` + strings.Repeat("{a,b}", 30) + `"}`, "", "too many alternatives"},
		{"shell", `{"command":"cat denied"}`, "", "it is private"},
		{"shell", `{"command":"seq 100000; false"}`, "", "bytes left out]"},
	} {
		got := call(t, box, step.tool, step.arguments)
		if got.IsError != (step.failure != "") || !strings.Contains(got.Text, step.failure) || !got.IsError && got.Text != step.text {
			t.Errorf("%s %s gave %+v, want %q", step.tool, step.arguments, got, step.text+step.failure)
		}
	}
}

func TestAnAnswerCoversOnlyTheDiffThatWasShown(t *testing.T) {
	ws, box := open(t, mounts.Write)
	const edit = `{"path":"asked","old_string":"old","new_string":"new"}`
	asked := call(t, box, "edit", edit)
	request, ok := ws.Asks().Get(asked.Refusal.AskID)
	if !ok || len(request.Changes) != 1 || string(request.Changes[0].Before) != "old\n" || string(request.Changes[0].After) != "new\n" {
		t.Fatalf("the ask is %+v", request)
	}
	_, err := ws.Asks().Record(request.ID, approval.Answer{Outcome: approval.Allow})
	must(t, err)
	if other := call(t, box, "edit", strings.Replace(edit, `"new"`, `"other"`, 1)); !other.IsError {
		t.Errorf("other content passed: %+v", other)
	}
	if retry := call(t, box, "edit", edit); retry.IsError {
		t.Errorf("the retry gave %+v", retry)
	}
}

func TestAHeldEditKeepsWhatWasWrittenMeanwhile(t *testing.T) {
	for name, opts := range map[string]assembly.Options{
		"by a file hook":  {Policies: []policy.Policy{picky{}}},
		"by a permission": {PermissionMode: permission.ModeDefault},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("XDG_STATE_HOME", t.TempDir())
			files := ram.New(0)
			must(t, afero.WriteFile(files, "/asked", []byte("old\n"), 0o644))
			opts.OnlyMounts, opts.Mounts = true, []mounts.Mount{{Prefix: "/", FS: files, Mode: mounts.Write}}
			ws, err := assembly.Open(opts)
			must(t, err)
			defer ws.Close()
			session, err := ws.NewSession(assembly.SessionOptions{})
			must(t, err)
			defer ws.Asks().Attach()()

			done := make(chan Result, 1)
			go func() {
				result, _ := New(session).Call(t.Context(), policy.DoorMCP, "edit", []byte(`{"path":"asked","old_string":"old","new_string":"new"}`))
				done <- result
			}()
			for changed := ws.Asks().Changed(); len(ws.Asks().Pending()) == 0; changed = ws.Asks().Changed() {
				select {
				case <-changed:
				case result := <-done:
					t.Fatalf("the edit was not held: %+v", result)
				}
			}
			const theirs = "old\nand the person's own line\n"
			must(t, afero.WriteFile(files, "/asked", []byte(theirs), 0o644))
			_, err = ws.Asks().Record(ws.Asks().Pending()[0].ID, approval.Answer{Outcome: approval.Allow})
			must(t, err)
			if result := <-done; !strings.Contains(result.Text, "has changed meanwhile") {
				t.Errorf("the edit gave %+v", result)
			}
			if now, _ := afero.ReadFile(files, "/asked"); string(now) != theirs {
				t.Errorf("the file holds %q", now)
			}
		})
	}
}

func TestNoToolWritesInAReadOnlyWorkspace(t *testing.T) {
	_, box := open(t, mounts.Read)
	if list := box.List(); len(list) != 6 {
		t.Errorf("the tools are %+v", list)
	}
	if got := call(t, box, "write", `{"path":"new","content":""}`); !strings.Contains(got.Text, "read-only") {
		t.Errorf("a write gave %+v", got)
	}
}

func TestGrepIsNotListedWhereItMayNotRun(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	ws, err := assembly.Open(assembly.Options{Config: []byte("mounts: {/: {vfs: ram}}\ncommands: {allow: [ls]}")})
	must(t, err)
	defer ws.Close()
	session, err := ws.NewSession(assembly.SessionOptions{})
	must(t, err)
	if list := New(session).List(); len(list) != 7 || !call(t, New(session), "grep", `{"pattern":"a"}`).IsError {
		t.Errorf("the tools are %+v", list)
	}
}

func FuzzAlternatives(f *testing.F) {
	for _, seed := range []string{"*.{a,b}", "{a,{b,c}}", "}{", "{,}{,}{"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		if all, err := alternatives(pattern); err == nil && (len(all) == 0 || len(all) > maxAlternatives) {
			t.Errorf("%q has %d alternatives", pattern, len(all))
		}
	})
}

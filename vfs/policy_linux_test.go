package vfs_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/vfs"
)

func TestModeFollowsThePolicy(t *testing.T) {
	silent := func(context.Context, policy.VFSContext) []policy.Action { return nil }
	for why, s := range map[string]setup{
		"cached only hides":                   {rules: []rules.PathRule{{Pattern: "a"}, {Effect: rules.AskWrite, Pattern: "b"}}, policies: []policy.Policy{hook{call: policy.CallWrite, pre: silent}}},
		"checked the rule deny a":             {rules: []rules.PathRule{{Effect: rules.Deny, Pattern: "a"}}},
		"checked the rule ask a":              {rules: []rules.PathRule{{Effect: rules.Ask, Pattern: "a"}}},
		"checked the policy test takes open":  {policies: []policy.Policy{hook{call: policy.CallOpen, pre: silent}}},
		"checked the host can change /":       {byDefault: true},
		"cached only hides limit":             {byDefault: true, backend: inRAM},
		"checked the configuration asks for ": {checked: true},
	} {
		if mode, reason := mount(t, s).server.Mode(); !strings.HasPrefix(mode+" "+reason, why) {
			t.Errorf("got %s %s, want %s", mode, reason, why)
		}
	}
}

func TestRefusedWritesLeaveNoTrace(t *testing.T) {
	s := setup{rules: []rules.PathRule{{Effect: rules.DenyWrite, Pattern: "go.sum"}}, script: "echo sum >go.sum; ln go.sum alias"}
	inBothModes(t, s, func(f *fixture) {
		f.inside("cat alias go.sum")
		for _, attempt := range []string{
			"echo x >go.sum", "echo x >>go.sum", "echo x 1<>go.sum", "truncate -s0 go.sum", "fallocate -l 99 go.sum", "chmod 777 go.sum",
			"rm -f go.sum", "mv go.sum other", "touch new; mv -f new go.sum", "ln go.sum second", "ln -s go.sum link; echo x >link",
		} {
			f.expectPart(attempt, "Permission denied")
			f.eventually(`cat go.sum "$HOST/go.sum"`, "sum\nsum")
		}
		if mode, _ := f.server.Mode(); mode == "cached" {
			f.expect("stat -c %A go.sum alias", "-r--r--r--\n-r--r--r--")
		}
	})
}

// A warm cache must not answer for a hook.
func TestHooksSeeEveryCallThatTheyTake(t *testing.T) {
	for call, script := range map[policy.Call]string{
		policy.CallOpen: "cat d/f", policy.CallRead: "cat d/f", policy.CallStat: "stat d/f",
		policy.CallReadDir: "ls d", policy.CallReadlink: "readlink -v d/link",
	} {
		t.Run(string(call), func(t *testing.T) {
			var closed atomic.Bool
			f := mount(t, setup{script: "mkdir d; echo text >d/f; ln -s f d/link", policies: []policy.Policy{hook{
				call: call, pre: func(_ context.Context, in policy.VFSContext) []policy.Action {
					return denyIf(closed.Load() && strings.HasPrefix(in.Path, "/d"))
				},
			}}})
			f.expect("ls -l d >/dev/null && "+script+" >/dev/null && echo ok", "ok")
			closed.Store(true)
			f.expectPart(script, "Permission denied")
		})
	}
}

func TestPostHooksWithholdWithoutUndoing(t *testing.T) {
	always := func(policy.VFSResultContext) []policy.Action { return denyIf(true) }
	f := mount(t, setup{backend: inRAM, policies: []policy.Policy{
		hook{call: policy.CallRead, post: func(in policy.VFSResultContext) []policy.Action {
			return denyIf(bytes.Contains(in.Data, []byte("PRIVATE")))
		}},
		hook{call: policy.CallMkdir, post: always}, hook{call: policy.CallRename, post: always},
	}})
	f.expect("echo PRIVATE >key; echo plain >a; cat key a", "cat: key: Permission denied\nplain")
	f.expectPart("mkdir d", "Permission denied")
	if err := syscall.Rename(f.mount+"/a", f.mount+"/b"); !errors.Is(err, syscall.EACCES) {
		t.Errorf("rename: %v", err)
	}
	f.eventually("ls -d a b d 2>/dev/null; ls", "b\nd\nb\nd\nkey")
}

// A person answers each ask that is sent on asked.
type person struct {
	asked   chan chain.Subject
	answers chan bool
}

func newPerson() person { return person{make(chan chain.Subject, 200), make(chan bool)} }

func (p person) Approve(ctx context.Context, _ []policy.Question, about chain.Subject) *policy.Refusal {
	p.asked <- about
	select {
	case yes := <-p.answers:
		if yes {
			return nil
		}
	case <-ctx.Done():
	}
	return &policy.Refusal{Kind: policy.Denied}
}

func TestHeldWrites(t *testing.T) {
	p := newPerson()
	s := setup{approver: p, rules: []rules.PathRule{{Effect: rules.AskWrite, Pattern: "held"}}, script: "echo 0 >held; echo free >free"}
	inBothModes(t, s, func(f *fixture) {
		harmless := f.command(f.mount, "trap : USR1; exec 3>>held; echo 1 >&3; echo 2 >&3")
		if err := harmless.Start(); err != nil {
			f.Fatal(err)
		}
		if about := <-p.asked; about.Caller.Program != "bash" || about.Resource != "/held" {
			f.Errorf("asked about %+v", about)
		}
		_ = harmless.Process.Signal(syscall.SIGUSR1)
		f.onHost("touch held; echo edited >free")
		f.eventually("cat free", "edited")
		p.answers <- true
		if err := harmless.Wait(); err != nil {
			f.Errorf("after a harmless signal: %v", err)
		}

		// The approval was for that process alone.
		fatal := f.command(f.mount, "echo 3 >>held")
		if err := fatal.Start(); err != nil {
			f.Fatal(err)
		}
		<-p.asked
		_ = fatal.Process.Signal(syscall.SIGTERM)
		if start := time.Now(); fatal.Wait() == nil || time.Since(start) > 30*time.Second {
			f.Error("a fatal signal did not end the hold")
		}
		f.expect("cat held", "0\n1\n2")
	})
}

func TestUnmountEndsHeldCalls(t *testing.T) {
	p := newPerson()
	f := mount(t, setup{approver: p, rules: []rules.PathRule{{Effect: rules.AskWrite, Pattern: "held"}}})
	waiting := f.command(f.mount, "mkdir held")
	if err := waiting.Start(); err != nil {
		t.Fatal(err)
	}
	<-p.asked
	f.onHost("touch beside")
	if err := vfs.Unmount(f.mount); err == nil || !strings.Contains(err.Error(), "is busy") {
		t.Errorf("unmounting a mount in use: %v", err)
	}
	if err := f.server.Unmount(); err != nil {
		t.Fatal(err)
	}
	if err := waiting.Wait(); waiting.ProcessState.ExitCode() != 1 || f.onHost("ls") != "beside" {
		t.Errorf("the held call was not refused: %v", err)
	}
}

func TestBadMountpoints(t *testing.T) {
	f, beside := mount(t, setup{}), t.TempDir()
	f.onHost("touch " + beside + "/file")
	for mountpoint, want := range map[string]string{
		f.mount: "already mounted", beside: "not empty", filepath.Join(beside, "file"): "not a directory",
		filepath.Join(beside, "missing"): "does not exist", f.host: "is inside",
	} {
		if _, err := vfs.Mount(f.view, mountpoint, vfs.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := vfs.Unmount(f.host); err == nil {
		t.Error("a directory that is no mount was unmounted")
	}
	if table := string(must(os.ReadFile("/proc/self/mounts"))); strings.Contains(table, f.host) {
		t.Error("a failed mount was left behind")
	}
}

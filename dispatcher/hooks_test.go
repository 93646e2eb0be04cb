package dispatcher

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// recording notes every open, which all I/O of content must come through.
type recording struct {
	afero.Fs
	opened []string
}

func (r *recording) Open(name string) (afero.File, error) { return r.OpenFile(name, os.O_RDONLY, 0) }

func (r *recording) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	r.opened = append(r.opened, name)
	return r.Fs.OpenFile(name, flag, perm)
}

func TestRefusedCallsNeverReachTheBackend(t *testing.T) {
	f := newFixture(t, "hid den ask hook free")
	backend := &recording{Fs: afero.NewBasePathFs(afero.NewOsFs(), f.host)}
	f.mount(backend)
	v := f.view("hide hid; deny den; ask ask", hook{pre: func(in policy.VFSContext) []policy.Action {
		if in.Path == "/hook" {
			return deny
		}
		return nil
	}})
	for _, name := range []string{"/den", "/ask", "/hook"} {
		f.run(v, fmt.Sprintf("cat %[1]s = EACCES\nwrite %[1]s = EACCES\ntruncate %[1]s = EACCES\nrm %[1]s = EACCES", name))
	}
	f.run(v, "cat /hid = ENOENT\nwrite /hid = EACCES\ncat /free = free")
	if !slices.Equal(backend.opened, []string{"/free"}) {
		t.Errorf("the backend opened %v", backend.opened)
	}
}

func TestEveryCallMeetsBothHooks(t *testing.T) {
	for call, step := range map[policy.Call]string{
		policy.CallStat: "stat /f", policy.CallReadDir: "ls /d", policy.CallReadlink: "readlink /l", policy.CallOpen: "cat /f",
		policy.CallRead: "cat /f", policy.CallListXattr: "getxattr /f", policy.CallCreate: "write /new", policy.CallTruncate: "write /f",
		policy.CallSetAttr: "chmod /f", policy.CallMkdir: "mkdir /new", policy.CallSymlink: "ln-s /f /new",
		policy.CallLink: "ln /f /new", policy.CallRename: "mv /f /new", policy.CallUnlink: "rm /f", policy.CallRmdir: "rm /d",
	} {
		t.Run(string(call), func(t *testing.T) {
			f := newFixture(t, "f d/ l>f")
			f.run(f.view("", hook{calls: []policy.Call{call}, pre: func(policy.VFSContext) []policy.Action { return deny }}), step+" = EACCES")

			before := f.snapshot()
			got := do(f.view("", hook{calls: []policy.Call{call}, post: func(policy.VFSResultContext) []policy.Action { return deny }}), step)
			if changed := f.snapshot() != before; got != "EACCES" || changed != call.Changes() {
				t.Errorf("under a post hook's Deny, %s = %s and changed the files: %v", step, got, changed)
			}
		})
	}
}

func TestPostDenyWithholdsBytesAndKeepsWrites(t *testing.T) {
	f := newFixture(t, "key")
	var seen []string
	v := f.view("", hook{calls: []policy.Call{policy.CallRead, policy.CallWrite}, post: func(in policy.VFSResultContext) []policy.Action {
		seen = append(seen, string(in.Data))
		return deny
	}})
	file := must(v.OpenHandle("/key", os.O_RDONLY, 0))
	defer file.Close()
	buffer := make([]byte, 3)
	if n, err := file.Read(buffer); n != 0 || err == nil || string(buffer) != "\x00\x00\x00" || file.HostFile() != nil {
		t.Errorf("read %d, %q, %v", n, buffer, err)
	}
	if got := do(v, "write /key"); got != "EACCES" || do(f.view(""), "cat /key") != "new" || !slices.Equal(seen, []string{"key", "new"}) {
		t.Errorf("write = %s; the hook saw %q", got, seen)
	}
}

func TestHookSeesTheCallAndReadOnlyFiles(t *testing.T) {
	f := newFixture(t, "d/f l>d .env")
	var seen policy.VFSContext
	v := f.view("hide .env", hook{pre: func(in policy.VFSContext) []policy.Action {
		seen = in
		f.run(in.VFS.(*View), "cat /d/f = d/f\ncat /.env = ENOENT\nwrite /d/f = EROFS\nrm /d/f = EROFS")
		return deny
	}})
	f.run(v, "mv /l/f /g = EACCES")
	if got := fmt.Sprintln(seen.SessionID, seen.Caller.Door, seen.Call, seen.Path, seen.Target, seen.Write, seen.Creates, seen.Prefix, seen.Mode); got != "s go rename /d/f /g true true / exec\n" {
		t.Errorf("the hook saw %s", got)
	}
	if len(f.events) != 1 {
		t.Errorf("the hook's own calls were recorded: %v", f.events)
	}
}

// A hook runs between the check and the use, which is where a swap would have to land.
func TestSwapsInMidCallGainNothing(t *testing.T) {
	for _, target := range []string{"sec", "../outside"} {
		for _, step := range []string{"cat /d/f", "write /d/f", "truncate /d/f", "chmod /d/f", "rm /d/f", "mkdir /d/new", "mv /d/f /g", "ln /d/f /g", "ls /d", "setxattr /d/f user.a"} {
			f := newFixture(t, "d/f sec/f ../outside/f")
			var after string
			v := f.view("deny sec/", hook{pre: func(policy.VFSContext) []policy.Action {
				if after == "" {
					f.check(os.Rename(f.host+"/d", f.host+"/was"))
					f.check(os.Symlink(target, f.host+"/d"))
					after = f.snapshot()
				}
				return nil
			}})
			if got := do(v, step); !strings.HasPrefix(got, "E") || f.snapshot() != after {
				t.Errorf("with /d swapped for a link to %s, %s = %s", target, step, got)
			}
		}
	}

	f := newFixture(t, "file dir/settings.json")
	v := f.view("deny_write .claude/settings.json", hook{pre: func(policy.VFSContext) []policy.Action {
		f.check(f.view("").RenameWith("/file", "/dir", mounts.Exchange))
		return nil
	}})
	if got := do(v, "mv /file /.claude"); got != "EACCES" {
		t.Errorf("with the file swapped for a directory, the rename = %s", got)
	}
}

func TestRecord(t *testing.T) {
	f := newFixture(t, ".env sum")
	v := f.view("hide .env*; deny_write sum")
	file := must(v.Create("/a"))
	for range 3 {
		must(file.WriteString("content"))
	}
	f.check(file.Close())
	f.run(v, "cat /sum = sum\nmv /a /b = ok\nrm /b = ok\ncat /.env = ENOENT\ncat /.envrc = ENOENT\nrm /sum = EACCES\nwrite /ro/f = EROFS")

	var got []string
	for _, e := range f.events {
		line := strings.Fields(fmt.Sprintln(e.Action, e.Path, e.Target, e.Errno))
		if e.Refusal != nil && e.Refusal.Rule != "" {
			line = append(line, e.Refusal.Rule)
		}
		got = append(got, strings.Join(line, " "))
	}
	want := []string{
		"create /a", "write /a", "rename /a /b", "unlink /b",
		"open /.env ENOENT hide .env*", "unlink /sum EACCES deny_write sum", "create /ro/f EROFS",
	}
	if !slices.Equal(got, want) {
		t.Errorf("recorded %q\nwant %q", got, want)
	}
}

package files_test

import (
	"testing"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/shell"
	"github.com/mirage-mount/mirage-mount/shell/internal/worker"
)

// A story is a line run under rules, between two that are run without. It starts in /w;
// /w/in/nested and /m are other mounts, and /small holds 64 KiB.
type story struct {
	name, before, line, output, after, left string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s story) run(t *testing.T, sh *shell.Shell) {
	var all []mounts.Mount
	for prefix, capacity := range map[string]int64{"/w": 0, "/w/in/nested": 0, "/m": 0, "/small": 64 << 10} {
		all = append(all, mounts.Mount{Prefix: prefix, FS: ram.New(capacity), Mode: mounts.Write})
	}
	door := dispatcher.New(must(mounttable.New(all...)), nil)
	ruled := must(ruleset.Compile(ruleset.Roots{Project: "/"}, ruleset.Layer{Paths: []rules.PathRule{
		{Effect: rules.Hide, Pattern: "*.key"},
		{Effect: rules.Hide, Pattern: "/w/box/private"},
		{Effect: rules.Deny, Pattern: "*.db"},
		{Effect: rules.DenyWrite, Pattern: "*.sum"},
	}}))
	expect := func(set *ruleset.Set, line, want string) {
		session := must(sh.NewSession(shell.SessionOptions{View: door.View(dispatcher.Session{Policy: inforce.NewSlot(inforce.Policy{Paths: set})}), Dir: "/w"}))
		got := must(session.Run(t.Context(), shell.Line{Text: line, Runtime: shell.Workspace, Final: true}))
		if output := string(got.Stdout) + string(got.Stderr); output != want {
			t.Errorf("$ %s\ngot  %q\nwant %q", line, output, want)
		}
	}
	expect(nil, s.before, "")
	expect(ruled, s.line, s.output)
	expect(nil, s.after, s.left)
}

func TestMountsAndRules(t *testing.T) {
	worker.RunInProcess()
	sh := must(shell.New(shell.Options{}))
	defer sh.Close()
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) { s.run(t, sh) })
	}
}

var stories = []story{{
	name:   "mv across mounts keeps modes, times and links",
	before: "mkdir d; echo x >d/f; chmod 750 d/f; ln d/f d/h; ln -s f d/l; touch -d @5 d/f d",
	line:   "mv d /m",
	after:  "ls; stat -c '%a %Y %h' /m/d/f; stat -c %Y /m/d; cat /m/d/l",
	left:   "in\n750 5 2\n5\nx\n",
}, {
	name:   "mv across mounts replaces a file, with a backup",
	before: "echo new >f; echo old >/m/f",
	line:   "mv -bv f /m",
	output: "copied 'f' -> '/m/f' (backup: '/m/f~')\nremoved 'f'\n",
	after:  "cat /m/f /m/f~",
	left:   "new\nold\n",
}, {
	name:   "mv across mounts loses no hidden file",
	before: "mkdir d; touch d/f d/a.key",
	line:   "mv d /m",
	output: "mv: cannot remove 'd': Directory not empty\n",
	after:  "ls d /m/d",
	left:   "/m/d:\nf\n\nd:\na.key\n",
}, {
	name:   "mv across mounts keeps the source if the copy fails",
	before: "mkdir d; seq 100000 >d/big; touch d/f",
	line:   "mv d /small",
	output: "mv: error writing '/small/d/big': No space left on device\n",
	after:  "ls d",
	left:   "big\nf\n",
}, {
	name:   "a refused mv makes no backup",
	before: "mkdir -p box/private to",
	line:   "mv -bT box to",
	output: "mv: cannot move 'box' to 'to': Permission denied\n",
	after:  "ls",
	left:   "box\nin\nto\n",
}, {
	name:   "a mount root is neither emptied nor moved",
	before: "touch /m/f in/nested/f",
	line:   "rm -rf /m/ in; rmdir /m; mv /m x",
	output: "rm: cannot remove '/m/': Device or resource busy\nrm: cannot remove 'in/nested': Device or resource busy\n" +
		"rmdir: failed to remove '/m': Device or resource busy\nmv: cannot move '/m' to 'x': Device or resource busy\n",
	after: "ls /m/f in/nested/f",
	left:  "/m/f\nin/nested/f\n",
}, {
	name:   "rm leaves hidden files",
	before: "mkdir d; touch d/f d/a.key",
	line:   "rm -r d",
	output: "rm: cannot remove 'd': Directory not empty\n",
	after:  "ls d",
	left:   "a.key\n",
}, {
	name:   "copies and archives leave out hidden files, and report denied ones",
	before: "mkdir d; touch d/f d/a.key d/b.db",
	line:   "cp -r d c; tar cf t.tar d; zip -qr z.zip d",
	output: "cp: cannot open 'd/b.db' for reading: Permission denied\ntar: d/b.db: Cannot open: Permission denied\n" +
		"tar: Exiting with failure status due to previous errors\nzip: d/b.db: Permission denied\n",
	after: "ls c; tar tf t.tar; unzip -Z1 z.zip",
	left:  "f\nd/\nd/f\nd/\nd/f\n",
}, {
	name:   "an archive replaces no hidden or protected file",
	before: "echo new | tee a.key >go.sum; tar cf t.tar a.key go.sum; echo old | tee a.key >go.sum",
	line:   "tar xf t.tar",
	output: "tar: a.key: Cannot open: Permission denied\ntar: go.sum: Cannot open: Permission denied\n" +
		"tar: Exiting with failure status due to previous errors\n",
	after: "cat a.key go.sum",
	left:  "old\nold\n",
}, {
	name:   "a failed ln -f loses nothing",
	before: "echo old >f; touch /m/g",
	line:   "ln -f /m/g f",
	output: "ln: failed to create hard link 'f' => '/m/g': Invalid cross-device link\n",
	after:  "ls -A; cat f",
	left:   "f\nin\nold\n",
}, {
	name:   "walks can keep to one mount",
	before: "touch in/nested/f",
	line:   "find in -xdev; du -ax --inodes in; df --output=target in/nested/f",
	output: "in\nin/nested\n1\tin\nMounted on\n/w/in/nested\n",
}}

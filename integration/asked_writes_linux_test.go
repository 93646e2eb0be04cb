package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// shows waits for the one ask, and checks the change that it shows.
func (p *project) shows(name, before, after string) approval.Request {
	p.t.Helper()
	id := p.asks(1)[0].ID
	clients, err := control.Find(state.Dirs{Runtime: filepath.Join(p.Root, "run/mirage-mount")})
	must(p.t, err)
	ask, err := clients[0].Ask(p.t.Context(), id)
	must(p.t, err)
	if c := ask.Changes; len(c) != 1 || c[0].Path != p.path(name) || string(c[0].Before) != before || string(c[0].After) != after {
		p.t.Fatalf("the ask shows %q, want %s from %q to %q", c, name, before, after)
	}
	return ask
}

func (p *project) comesToHold(name, want string) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%s holds %q", name, want), func() bool {
		text, _ := os.ReadFile(p.path(name))
		return string(text) == want
	})
}

func TestOneSaveIsOneAskThatShowsItWhole(t *testing.T) {
	askingMount(t, []string{"--ask-wait", "10m"}, func(t *testing.T, p *project, mnt string) {
		now := "a\n"
		for _, save := range []struct{ script, after string }{
			{"{ echo 1; /bin/echo 2; echo 3; } >db/a.sql", "1\n2\n3\n"},
			{"echo 4 >>db/a.sql", "1\n2\n3\n4\n"},
			{"sed -i s/4/5/ db/a.sql", "1\n2\n3\n5\n"},
			{"echo 6 >db/a.sql.tmp.1.2; sleep 1; mv db/a.sql.tmp.1.2 db/a.sql", "6\n"},
			{"echo 7 >outside; mv outside db/a.sql", "7\n"},
			{`perl -e 'open F, "+<db/a.sql"; print F 8; close F'`, "8\n"},
		} {
			saving := p.call(mnt, save.script)
			ask := p.shows("db/a.sql", now, save.after)
			p.bash(p.Dir, "cat db/a.sql; ls db").prints(now + "a.sql\nb.sql\n")
			p.run("allow", ask.ID).ok()
			saving.ends(t, true)
			now = save.after
			p.comesToHold("db/a.sql", now)
			p.asks(0)
		}
		p.bash(mnt, "cp db/a.sql same; cat same >db/a.sql; mv same db/a.sql; echo x >db/y.tmp; rm db/y.tmp").ok()
		p.asks(0)
	})
}

func TestAYesCoversOnlyWhatWasShown(t *testing.T) {
	askingMount(t, []string{"--ask-wait", "10m"}, func(t *testing.T, p *project, mnt string) {
		writer := p.call(mnt, "exec 3>db/new; for i in 1 2 3 4; do echo $i >&3; sleep 0.6; done")
		p.run("allow", p.shows("db/new", "", "1\n").ID).ok()
		p.comesToHold("db/new", "1\n")
		p.run("allow", p.shows("db/new", "1\n", "1\n2\n").ID).ok()
		p.comesToHold("db/new", "1\n2\n")
		p.run("reject", p.shows("db/new", "1\n2\n", "1\n2\n3\n").ID).ok()
		writer.ends(t, false)
		p.bash(mnt, "cat db/new").prints("1\n2\n")

		renamer := p.call(mnt, "sed -i s/a/z/ db/a.sql")
		p.run("reject", p.shows("db/a.sql", "a\n", "z\n").ID).ok()
		renamer.ends(t, false)

		overtaken := p.call(mnt, "echo mine >>db/b.sql")
		ask := p.shows("db/b.sql", "b\n", "b\nmine\n")
		p.write("db/b.sql", "the host's\n")
		p.run("allow", ask.ID).ok()
		<-overtaken.ended
		eventually(t, "the mount shows the host's file", func() bool { return p.bash(mnt, "cat db/b.sql").Stdout == "the host's\n" })
		p.bash(p.Dir, "cat db/*").prints("a\nthe host's\n1\n2\n")
	})
}

func TestAnAskThatOutlastsItsHoldStillLands(t *testing.T) {
	askingMount(t, []string{"--ask-wait", "50ms"}, func(t *testing.T, p *project, mnt string) {
		for script, name := range map[string]string{"sed -i s/a/late/ db/a.sql": "db/a.sql", "echo late >db/b.sql": "db/b.sql"} {
			before := p.read(name)
			p.bash(mnt, script)
			eventually(t, "nothing waits for the ask", func() bool { return p.asks(1)[0].Deadline.IsZero() })
			eventually(t, "the mount shows the old file", func() bool { return p.bash(mnt, "cat "+name).Stdout == before })
			p.run("allow", p.shows(name, before, "late\n").ID).ok()
			p.bash(p.Dir, "cat "+name).prints("late\n")
			p.bash(mnt, "cat "+name).prints("late\n")
		}
	})
}

func TestAllowFailsIfTheChangeCanNoLongerLand(t *testing.T) {
	askingMount(t, []string{"--ask-wait", "50ms"}, func(t *testing.T, p *project, mnt string) {
		p.bash(mnt, "sed -i s/a/late/ db/a.sql")
		eventually(t, "nothing waits for the ask", func() bool { return p.asks(1)[0].Deadline.IsZero() })
		p.bash(p.Dir, "echo host >db/a.sql").ok()
		p.run("allow", p.asks(1)[0].ID).exits(1).tells("has changed since")
		p.bash(p.Dir, "cat db/a.sql").prints("host\n")

		p.bash(mnt, "rm db/a.sql")
		p.run("asks", "--all").ok().lines(`write`, ` remove .*db/a.sql`)
	})
}

func TestAnUnattendedSaveByRenameShowsItsChange(t *testing.T) {
	askingMount(t, nil, func(_ *testing.T, p *project, mnt string) {
		const save = "echo new >db/a.sql.tmp.$$; mv db/a.sql.tmp.$$ db/a.sql || { rm db/a.sql.tmp.$$; false; }"
		p.bash(mnt, save).refused("Permission denied")
		p.run("allow", p.shows("db/a.sql", "a\n", "new\n").ID).ok()
		p.bash(mnt, save).ok()
		p.bash(p.Dir, "cat db/*").prints("new\nb\n")
	})
}

func TestARunWaitsForTheAnswerOnItsLastWrite(t *testing.T) {
	t.Parallel()
	testenv.NeedSandbox(t)
	p := newProject(t, guardedFiles)
	run := p.call(p.Dir, "mirage-mount run --ask-write db/ --ask-wait 10m -- sh -c 'echo last >>db/a.sql'")
	p.run("allow", "--save", p.shows("db/a.sql", "a\n", "a\nlast\n").ID).ok()
	run.ends(t, true)
	p.bash(p.Dir, "mirage-mount run --ask-write db/ -- sh -c 'echo free >>db/a.sql; echo asked >>db/b.sql'").refused("db/b.sql")
	p.bash(p.Dir, "cat db/*").prints("a\nlast\nfree\nb\n")
}

func TestAnAskAboutACommandNamesOnlyFilesAndCanBeSaved(t *testing.T) {
	t.Parallel()
	testenv.NeedSandbox(t)
	p := newProject(t, map[string]string{"mirage.yaml": "commands: {ask: [git version]}"})
	run := p.call(p.Dir, "mirage-mount run --ask-wait 10m -- git version origin 'ma in'")
	ask := p.asks(1)[0]
	if len(ask.Paths) > 0 || len(ask.Changes) > 0 {
		t.Errorf("the ask names %q and %q", ask.Paths, ask.Changes)
	}
	p.run("allow", "--save", ask.ID).ok()
	run.ends(t, true)
	p.run("run", "--", "git", "version", "origin", "ma in").ok()
	p.run("run", "--", "git", "version", "origin", "ma in", "--build-options").exits(126)
}

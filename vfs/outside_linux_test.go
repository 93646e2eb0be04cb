package vfs_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// These tests have a file in use on the mount while it is changed by another way.

func (f *fixture) open(name string, flag int) *os.File {
	file := must(os.OpenFile(f.mount+name, flag, 0o644))
	f.Cleanup(func() { file.Close() })
	return file
}

func TestAnAppendKeepsWhatWasAppendedOutside(t *testing.T) {
	plain := func(string) afero.Fs { return afero.NewMemMapFs() } // its files are no Appenders
	for name, s := range map[string]setup{"cached": {}, "checked": {checked: true}, "ram": {backend: inRAM}, "plain": {backend: plain}} {
		t.Run(name, func(t *testing.T) {
			f := mount(t, s)
			inside := f.open("/log", os.O_WRONLY|os.O_CREATE|os.O_APPEND)
			outside := must(f.view.OpenFile("/log", os.O_WRONLY, 0))
			defer outside.Close()
			must(inside.WriteString("one "))
			f.expect("cat log", "one")
			must(outside.WriteAt([]byte("outside "), 4))
			must(inside.WriteString("two"))
			f.expect("cat log", "one outside two")
		})
	}
}

func TestAppendsOfTheHostAndTheMountAreAllKept(t *testing.T) {
	inBothModes(t, setup{script: "touch log"}, func(f *fixture) {
		const lines = 500
		var want []string
		var appending sync.WaitGroup
		for side, dir := range []string{f.host, f.mount} {
			file := must(os.OpenFile(dir+"/log", os.O_WRONLY|os.O_APPEND, 0))
			// A line of 8 bytes never crosses a page, where the kernel would split it.
			line := func(i int) string { return fmt.Sprintf("%d-%05d\n", side, i) }
			for i := range lines {
				want = append(want, line(i))
			}
			appending.Go(func() {
				defer file.Close()
				for i := range lines {
					must(file.WriteString(line(i)))
				}
			})
		}
		appending.Wait()
		if got := slices.Sorted(strings.Lines(string(must(os.ReadFile(f.host + "/log"))))); !slices.Equal(got, want) {
			f.Errorf("%d lines of %d are left", len(got), len(want))
		}
		f.eventually("cksum <log", f.onHost("cksum <log"))
	})
}

func TestAHardLinkOutlivesTheDirectoryOfItsFirstName(t *testing.T) {
	inBothModes(t, setup{script: "mkdir d; echo text >d/f; ln d/f hard"}, func(f *fixture) {
		f.expect("stat -c %h d/f hard d/f", "2\n2\n2")
		must(0, f.view.Rename("/d", "/e"))
		f.expect("chmod 600 hard && cat hard e/f", "text\ntext")
	})
}

func TestAChangeShowsUnderEveryNameOfItsFile(t *testing.T) {
	asksFirst := []rules.PathRule{{Effect: rules.AskWrite, Pattern: "ruled"}}
	backend := func(string) afero.Fs {
		files := ram.New(0) // with no notices to make up for anything
		must(0, files.Mkdir("/unseen", 0o755))
		must(0, afero.WriteFile(files, "/unseen/f", []byte("one"), 0o644))
		must(0, files.Link("/unseen/f", "/hard"))
		must(0, files.Link("/unseen/f", "/ruled"))
		return files
	}
	inBothModes(t, setup{backend: backend, rules: asksFirst}, func(f *fixture) {
		const look = "echo $(cat hard ruled; stat -c ' %s %h' hard ruled)"
		f.expect(look, "oneone 3 3 3 3")
		must(0, afero.WriteFile(f.view, "/unseen/f", []byte("three"), 0o644))
		f.expect(look, "threethree 5 3 5 3")
		must(0, f.view.Remove("/unseen/f"))
		f.expect(look, "threethree 5 2 5 2")
		f.expect("printf ! >>hard; "+look, "three!three! 6 2 6 2")
		f.expect("truncate -s 1 hard; "+look, "tt 1 2 1 2")
	})
}

func TestAWriterFollowsAFileThatIsMovedOutside(t *testing.T) {
	f := mount(t, setup{backend: inRAM})
	log := f.open("/log", os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	must(log.WriteString("one "))
	must(0, f.view.Rename("/log", "/log.1"))
	f.expect("cat log.1", "one")
	time.Sleep(time.Second) // after which an idle writer's file is closed, if it has a name
	must(log.WriteString("two"))
	f.expect("cat log.1", "one two")
}

func TestAFileThatIsOftenReplacedStaysReadable(t *testing.T) {
	f := mount(t, setup{script: "echo old >young"})
	f.expect("echo old >tmp; mv tmp moved; sleep 1", "") // after which an idle writer's file is closed
	for _, name := range []string{"young", "moved"} {
		file := f.open("/"+name, os.O_RDONLY)
		f.onHost("echo new >tmp; mv tmp " + name)
		f.eventually("cat "+name, "new")
		if got, err := io.ReadAll(file); string(got) != "old\n" {
			t.Errorf("%s reads %q, %v", name, got, err)
		}
	}
}

package vfs_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"
	"weak"

	"github.com/hanwen/go-fuse/v2/posixtest"
	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

func inRAM(string) afero.Fs { return ram.New(0) }

// The same suite runs on disk through the real binary, in package integration.
func TestPosixOnRAM(t *testing.T) {
	inBothModes(t, setup{backend: inRAM}, func(f *fixture) {
		for name, test := range posixtest.All {
			// The first links to the machine's own password file; the second fails on any disk.
			if name == "OpenSymlinkRace" || name == "FcntlFlockLocksFile" {
				continue
			}
			f.Run(name, func(t *testing.T) { test(t, must(os.MkdirTemp(f.mount, name))) })
		}
	})
}

func TestEverydayCalls(t *testing.T) {
	inBothModes(t, setup{}, func(f *fixture) {
		f.expect(`echo one >a; echo two >>a; ln a b; echo three >>b; cat a; stat -c %h a; rm a; stat -c %h b`, "one\ntwo\nthree\n2\n1")
		f.expect(`exec 3<>gone; rm gone; echo kept >&3; chmod 600 /dev/fd/3; stat -Lc '%h %a' /dev/fd/3; cat /dev/fd/3`, "0 600\nkept")
		f.expect(`echo old >o; exec 3<o; echo new >n; mv n o; cat - o <&3`, "old\nnew")
		f.expect(`mkfifo p; echo through >p & cat p; rm p`, "through")
		f.expect(`cp "$(type -P echo)" echo; ./echo ran`, "ran")
		f.expect(`fallocate -l 8192 big; stat -c %s big; truncate -s 3 big; stat -c %s big "$HOST/big"`, "8192\n3\n3")
		f.expect(`touch l; flock l flock -n l true || echo locked`, "locked")
		f.expect(`mkdir -p d/e; cd d/e; mv ../../d ../../moved; echo x >f; cat "$HOST/moved/e/f"`, "x")
		f.expect(`ln -s b s; touch -hd @5 s; touch -d @7 b; stat -c %Y s b`, "5\n7")
		f.expect(`i=$(stat -c %i b); mv b c; test $i = $(stat -c %i c) -a $i = $(stat -c %i "$HOST/c") && echo stable`, "stable")
		f.expect(`test $(stat -fc %b .) = $(stat -fc %b "$HOST") && echo same size`, "same size")
		f.expect(`mkdir many; touch many/{1..700}; ls many | wc -l; rm -r many; ls -d many`, "700\nls: cannot access 'many': No such file or directory")
	})
}

func TestSharedMapping(t *testing.T) {
	inBothModes(t, setup{script: "printf 'before' >f"}, func(f *fixture) {
		file := must(os.OpenFile(filepath.Join(f.mount, "f"), os.O_RDWR, 0))
		defer file.Close()
		memory := must(unix.Mmap(int(file.Fd()), 0, 6, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
		// A system call takes the page fault, so that the runtime knows that this thread waits.
		reader, writer, _ := os.Pipe()
		must(writer.WriteString("after!"))
		must(io.ReadFull(reader, memory))
		if err := errors.Join(unix.Msync(memory, unix.MS_SYNC), unix.Munmap(memory), reader.Close(), writer.Close()); err != nil {
			f.Fatal(err)
		}
		f.expect(`cat "$HOST/f" f`, "after!after!")
	})
}

func TestSocketAndRenameFlags(t *testing.T) {
	inBothModes(t, setup{script: "echo a >a; mkdir b; echo b >b/f"}, func(f *fixture) {
		dir := must(os.Open(f.mount))
		defer dir.Close()
		fd := int(dir.Fd())
		address := fmt.Sprintf("/proc/self/fd/%d/socket", fd)
		defer must(net.Listen("unix", address)).Close()
		must(net.Dial("unix", address)).Close()

		if err := unix.Renameat2(fd, "a", fd, "b", unix.RENAME_NOREPLACE); !errors.Is(err, syscall.EEXIST) {
			f.Errorf("NOREPLACE: %v", err)
		}
		f.expect("cat a b/f", "a\nb")
		if err := unix.Renameat2(fd, "a", fd, "b", unix.RENAME_EXCHANGE); err != nil {
			f.Errorf("EXCHANGE: %v", err)
		}
		f.expect("echo more >>a/f; cat b $HOST/a/f", "a\nb\nmore")
	})
}

func TestFilesStayUsableWhileTheirDirectoryMoves(t *testing.T) {
	inBothModes(t, setup{script: "mkdir a"}, func(f *fixture) {
		root := must(os.OpenRoot(filepath.Join(f.mount, "a")))
		defer root.Close()
		var moving sync.WaitGroup
		defer moving.Wait()
		moving.Go(func() {
			for i := range 400 {
				if err := os.Rename(filepath.Join(f.mount, "ab"[i%2:][:1]), filepath.Join(f.mount, "ba"[i%2:][:1])); err != nil {
					f.Error(err)
				}
			}
		})
		for i := range 300 {
			name := fmt.Sprint(i)
			if err := errors.Join(root.WriteFile(name, []byte("x"), 0o644), root.Chmod(name, 0o600), root.Remove(name)); err != nil {
				f.Fatal(err)
			}
		}
	})
}

func TestThirdPartyBackend(t *testing.T) {
	f := mount(t, setup{backend: func(string) afero.Fs { return afero.NewMemMapFs() }})
	if mode, _ := f.server.Mode(); mode != "checked" {
		t.Errorf("a backend that cannot be watched is mounted %s", mode)
	}
	f.expect(`mkdir d; echo text >d/f; mv d/f d/g; cat d/g; ls d; rmdir d`, "text\ng\nrmdir: failed to remove 'd': Directory not empty")
}

func TestNestedMounts(t *testing.T) {
	f := mount(t, setup{more: []mounts.Mount{
		{Prefix: "/way/scratch", FS: ram.New(0), Mode: mounts.Write}, {Prefix: "/ro", FS: ram.New(0), Mode: mounts.Read},
	}})
	f.expect(`echo x >f; mv f way/scratch; find . | sort | xargs; find . -printf '%i\n' | sort | uniq -d`, ". ./ro ./way ./way/scratch ./way/scratch/f")
	f.expectPart("touch ro/f", "Read-only file system")
	f.expectPart("rmdir ro", "Device or resource busy")
	f.expectPart("ln way/scratch/f g", "Invalid cross-device link")
	f.expectPart(`cp "$(type -P true)" way/scratch/true; way/scratch/true`, "Permission denied")
	f.expect(`cp way/scratch/true .; ./true && echo ran`, "ran")
}

func TestHostCanRunWhatWasWrittenInside(t *testing.T) {
	f := mount(t, setup{})
	f.inside(`cp "$(type -P echo)" echo`)
	f.eventually(`"$HOST/echo" ran`, "ran")
}

func TestAPinKeepsNoOldPolicyInMemory(t *testing.T) {
	f := mount(t, setup{script: "echo text >file"})
	slot := f.view.Session().Policy
	swap := func() { must(inforce.Swap(map[*inforce.Slot]inforce.Policy{slot: *slot.Load()}, nil)) }
	swap()
	old := weak.Make(slot.Load())
	if got := f.inside("cat file"); got != "text" {
		t.Fatalf("the file holds %q", got)
	}
	swap()
	if runtime.GC(); old.Value() != nil {
		t.Error("the policy under which the file was pinned is still in memory")
	}
}

type slowFs struct{ afero.Fs }

func (s slowFs) Stat(name string) (os.FileInfo, error) {
	time.Sleep(5 * time.Millisecond)
	return s.Fs.Stat(name)
}

func TestUnmountEndsAMountWhoseCallersNeverPause(t *testing.T) {
	f := mount(t, setup{backend: func(string) afero.Fs { return slowFs{afero.NewMemMapFs()} }})
	callers := f.command(f.mount, `for i in {1..8}; do mkdir $i; (cd $i; until [ -e "$HOST/done" ]; do [ -e $RANDOM ]; done) & done; echo; wait`)
	ready := must(callers.StdoutPipe())
	must(0, callers.Start())
	must(ready.Read(make([]byte, 1)))
	late := time.AfterFunc(30*time.Second, func() { f.onHost("touch done") })
	must(0, f.server.Unmount())
	if !late.Stop() {
		t.Error("the mount ended only once its callers had")
	}
	f.onHost("touch done")
	must(0, callers.Wait())
}

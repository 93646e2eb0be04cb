package remotetest

import (
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sync/errgroup"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

func (s *store) lists(fsys afero.Fs, dir string, want ...string) {
	s.t.Helper()
	got, err := backend.Names(fsys, dir)
	check(s.t, err)
	if slices.Sort(want); !slices.Equal(got, want) {
		s.t.Errorf("%s has %d names, want %d: %.300s", dir, len(got), len(want), fmt.Sprintf("%q", got))
	}
}

func twoClients(s *store) {
	s.opts.TTL = time.Nanosecond
	a, b := s.mount(), s.mount()
	check(s.t, a.Mkdir("/dir", 0o755))
	s.lists(b, "/dir")
	s.write(a, "/dir/file", "one")
	s.holds(b, "/dir/file", "one")
	s.write(b, "/dir/file", "two")
	s.holds(a, "/dir/file", "two")
	check(s.t, a.Rename("/dir/file", "/moved"))
	s.lists(b, "/", "dir", "moved")
	check(s.t, b.RemoveAll("/dir"))
	s.lists(a, "/", "moved")
	if left, _ := os.ReadDir(s.opts.SpoolDir); len(left) > 0 {
		s.t.Errorf("the spool still has %v", left)
	}
}

func answersLastForTheTTL(s *store) {
	s.write(s.mount(), "/file", "content")
	fsys, way := s.mountByRelay()
	s.lists(fsys, "/", "file")
	s.holds(fsys, "/file", "content")
	way.down.Store(true)
	way.cut()
	s.lists(fsys, "/", "file")
	s.holds(fsys, "/file", "content")
	_, err := fsys.Stat("/missing")
	Fails(s.t, err, syscall.ENOENT, "")
}

func laterWriterIsTold(s *store) {
	a, b := s.mount(), s.mount()
	s.write(a, "/old", "before")
	for _, name := range []string{"/old", "/new"} {
		f := s.open(a, name, backend.CreateFlags)
		s.put(f, "the loser's")
		s.write(b, name, "the winner's")
		Fails(s.t, f.Sync(), syscall.ESTALE, "somebody else")
		err := f.Close()
		Fails(s.t, err, syscall.ESTALE, "somebody else")
		s.kept(err, "the loser's")
		s.holds(a, name, "the winner's")
	}
}

func oneClientGetsALockFile(s *store) {
	if s.Racy != "" {
		s.t.Skip(s.Racy)
	}
	clients := []afero.Fs{s.mount(), s.mount(), s.mount(), s.mount()}
	for _, fsys := range clients {
		s.lists(fsys, "/")
	}
	outcomes := make(chan error, len(clients))
	for _, fsys := range clients {
		go func() {
			f, err := fsys.OpenFile("/lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if err == nil {
				err = f.Close()
			}
			outcomes <- err
		}()
	}
	winners := 0
	for range clients {
		if err := <-outcomes; err == nil {
			winners++
		} else {
			Fails(s.t, err, syscall.EEXIST, "")
		}
	}
	if winners != 1 {
		s.t.Errorf("%d clients made the file, want 1", winners)
	}
}

func readerNeverMixesVersions(s *store) {
	a, b := s.mount(), s.mount()
	s.write(a, "/file", strings.Repeat("a", remote.BlockSize+1))
	f := s.open(b, "/file", os.O_RDONLY)
	_, err := f.ReadAt(make([]byte, 1), 0)
	check(s.t, err)
	replacement := strings.Repeat("b", remote.BlockSize+2)
	s.write(a, "/file", replacement)
	_, err = f.ReadAt(make([]byte, 1), remote.BlockSize)
	Fails(s.t, err, syscall.ESTALE, "")
	s.holds(b, "/file", replacement)
	_, err = f.ReadAt(make([]byte, 1), remote.BlockSize)
	Fails(s.t, err, syscall.ESTALE, "")
}

func unsentFileHasAName(s *store) {
	fsys := s.mount()
	check(s.t, fsys.Mkdir("/dir", 0o755))
	moved, removed := s.open(fsys, "/dir/a", backend.CreateFlags), s.open(fsys, "/dir/b", backend.CreateFlags)
	s.lists(fsys, "/dir", "a", "b")
	Fails(s.t, fsys.Remove("/dir"), syscall.ENOTEMPTY, "")
	s.put(moved, "before ")
	check(s.t, fsys.Rename("/dir/a", "/dir/c"))
	check(s.t, fsys.Remove("/dir/b"))
	s.put(moved, "after")
	s.put(removed, "for nobody")
	check(s.t, removed.Close())
	check(s.t, fsys.(io.Closer).Close())
	other := s.mount()
	s.lists(other, "/dir", "c")
	s.holds(other, "/dir/c", "before after")
}

func awkwardNames(s *store) {
	names := []string{"a b", "a+b", "100%", "%2F", "a?b=c&d", "#", "<&>", `"'`, "*", "[a]", "a\tb", "a\nb", "...", "-", "é日本", "end "}
	a := s.mount()
	for _, name := range names {
		check(s.t, a.Mkdir("/"+name, 0o755))
		s.write(a, "/"+name+"/new", name)
		check(s.t, a.Rename("/"+name+"/new", "/"+name+"/"+name))
	}
	b := s.mount()
	for _, name := range names {
		s.holds(b, "/"+name+"/"+name, name)
		s.lists(b, "/"+name, name)
	}
	s.lists(b, "/", names...)
}

func fileHasOneName(s *store) {
	fsys := s.mount()
	check(s.t, fsys.Mkdir("/dir", 0o755))
	s.write(fsys, "/dir/key", "content")
	for _, alias := range []string{`/dir\key`, "/dir%2Fkey", "/dir/%6Bey", "/dir/key?", "/dir/key#", "/dir/key ", "/dir/KEY", `/dir/x\..\key`} {
		if _, err := fsys.Stat(alias); err == nil {
			s.t.Errorf("%s leads to the file too, and rules would miss it", alias)
		}
	}
}

func longListing(s *store) {
	names := make([]string, 200)
	if s.Kill != nil {
		names = make([]string, 5000)
	}
	fsys := s.mount()
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range names {
		names[i] = fmt.Sprint("file", i)
		writers.Go(func() error { return afero.WriteFile(fsys, "/"+names[i], nil, 0o644) })
	}
	check(s.t, writers.Wait())
	s.lists(s.mount(), "/", names...)
}

func largeFile(s *store) {
	size := int64(17<<20 + 1)
	if s.Kill != nil {
		size = 1 << 30
	}
	written, read, buffer := crc32.NewIEEE(), crc32.NewIEEE(), make([]byte, 1<<20)
	writer := s.mount()
	f := s.open(writer, "/large", backend.CreateFlags)
	_, err := io.CopyBuffer(io.MultiWriter(f, written), io.LimitReader(rand.NewChaCha8([32]byte{}), size), buffer)
	check(s.t, err)
	check(s.t, f.Close())
	count, err := io.CopyBuffer(read, s.open(s.mount(), "/large", os.O_RDONLY), buffer)
	check(s.t, err)
	if count != size || read.Sum32() != written.Sum32() {
		s.t.Errorf("read %d bytes with the sum %x, want %d with %x", count, read.Sum32(), size, written.Sum32())
	}
	check(s.t, writer.Remove("/large"))

	var memory runtime.MemStats
	runtime.ReadMemStats(&memory) // HeapSys is the largest that the heap has been
	s.t.Logf("%d MiB each way in a heap of %d MiB", size>>20, memory.HeapSys>>20)
	if s.Kill != nil && memory.HeapSys > 400<<20 {
		s.t.Error("the heap grew with the file")
	}
}

func serverDownAndBack(s *store) {
	var warnings []error
	s.opts.Warn = func(err error) { warnings = append(warnings, err) }
	s.opts.TTL = time.Nanosecond
	fsys, way := s.mountByRelay()
	if _, err := fsys.Stat("/"); err != nil || way.accepted.Load() > 0 {
		s.t.Errorf("mounting gave %v and made %d connections, want none", err, way.accepted.Load())
	}
	f := s.open(fsys, "/file", backend.CreateFlags)
	s.put(f, "content")
	way.down.Store(true)
	way.cut()
	_, err := afero.ReadDir(fsys, "/")
	Fails(s.t, err, syscall.EIO, "check the server")
	s.kept(f.Sync(), "content")
	if len(warnings) != 2 {
		s.t.Errorf("the warnings are %q, want one for each failure", warnings)
	}
	way.down.Store(false)
	check(s.t, f.Sync())
	check(s.t, f.Close())
	s.holds(s.mount(), "/file", "content")
	if left, _ := os.ReadDir(s.opts.SpoolDir); len(left) > 0 {
		s.t.Errorf("the spool still has %v", left)
	}
}

func serverSilent(s *store) {
	s.opts.Timeout = 100 * time.Millisecond
	fsys, way := s.mountByRelay()
	way.silent.Store(true)
	_, err := afero.ReadDir(fsys, "/")
	Fails(s.t, err, syscall.ETIMEDOUT, "did not answer in time")
}

func serverKilledInMidWrite(s *store) {
	fsys, way := s.mountByRelay()
	s.write(fsys, "/file", "before")
	content := strings.Repeat("0123456789", 2<<20)
	f := s.open(fsys, "/file", backend.CreateFlags)
	s.put(f, content)
	way.fuse.Store(3 << 20)
	err := f.Close()
	Fails(s.t, err, syscall.EIO, "was not saved")
	s.kept(err, content)
	if s.Kill == nil {
		other := s.mount()
		s.lists(other, "/", "file")
		s.holds(other, "/file", "before")
	}
}

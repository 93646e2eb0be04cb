// Package remotetest checks what every backend with a server promises, whether the server is
// one in the test's process or a real one.
package remotetest

import (
	"crypto/rand"
	"io"
	"maps"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/mountstest"
)

// A Service is a running server and the way to mount it.
type Service struct {
	Address string
	// Open mounts the store of that name, which starts empty, from the server at address.
	Open func(t *testing.T, address, store string, opts backend.RemoteOptions) (afero.Fs, error)
	// Kill is set for a real server, which is then tried at full scale, and killed at the end.
	Kill func()
	// Skip is as for mountstest.Run.
	Skip map[string]string
	// Racy, if set, says why this server cannot pick one of several clients that make a name at once.
	Racy string
	// WeakVersions is set if a change that keeps a file's size may go unnoticed.
	WeakVersions bool
}

// Run runs the backend suite, and then the cases of this package.
func Run(t *testing.T, s Service) {
	skip := map[string]string{"ChangesMoveTimes": "a directory's time is remembered while its entries change"}
	maps.Copy(skip, s.Skip)
	t.Run("Suite", func(t *testing.T) {
		mountstest.Run(t, func(t *testing.T) afero.Fs { return mountstest.Fill(t, s.newStore(t).mount()) }, skip)
	})
	for _, c := range []struct {
		name string
		run  func(*store)
	}{
		{"TwoClientsShareAStore", twoClients},
		{"AnswersLastForTheTTL", answersLastForTheTTL},
		{"TheLaterWriterIsTold", laterWriterIsTold},
		{"ARenameOrChmodHidesNoConflict", noConflictIsHidden},
		{"AFileChangedSinceItsStatCanBeRead", changedSinceItsStat},
		{"AnEditOfAnOldReadingFails", anEditOfAnOldReadingFails},
		{"RacingWritersLoseNothing", racingWritersLoseNothing},
		{"OneClientGetsALockFile", oneClientGetsALockFile},
		{"AReaderNeverMixesVersions", readerNeverMixesVersions},
		{"AnUnsentFileHasAName", unsentFileHasAName},
		{"AwkwardNames", awkwardNames},
		{"AFileHasOneName", fileHasOneName},
		{"LongListing", longListing},
		{"LargeFile", largeFile},
		{"ServerDownAndBack", serverDownAndBack},
		{"ServerSilent", serverSilent},
		{"ServerKilledInMidWrite", serverKilledInMidWrite},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(s.newStore(t)) })
	}
}

// A store is one case's part of the server. Its options apply to the mounts made afterwards.
type store struct {
	Service
	t    *testing.T
	name string
	opts backend.RemoteOptions
}

func (s Service) newStore(t *testing.T) *store {
	return &store{s, t, rand.Text(), backend.RemoteOptions{TTL: time.Hour, SpoolDir: t.TempDir()}}
}

func (s *store) mount() afero.Fs { return s.mountAt(s.Address) }

func (s *store) mountAt(address string) afero.Fs {
	fsys, err := s.Open(s.t, address, s.name, s.opts)
	check(s.t, err)
	s.t.Cleanup(func() { fsys.(io.Closer).Close() })
	return fsys
}

func (s *store) mountByRelay() (afero.Fs, *relay) {
	r := newRelay(s.t, s.Address, func() {
		if s.Kill != nil {
			s.Kill()
		}
	})
	return s.mountAt(r.Addr().String()), r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fails checks an error's errno, and that its text has the given part and none of the secrets.
func Fails(t *testing.T, err error, errno syscall.Errno, part string, secrets ...string) {
	t.Helper()
	if mounts.Errno(err) != errno || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v (%v), want %q (%v)", err, mounts.Errno(err), part, errno)
	}
	for _, secret := range secrets {
		if strings.Contains(err.Error(), secret) {
			t.Errorf("the error has a secret in it: %v", err)
		}
	}
}

// List opens and lists the root of a filesystem that has just been opened, and closes it.
func List(fsys afero.Fs, err error) error {
	if err != nil {
		return err
	}
	defer fsys.(io.Closer).Close()
	_, err = afero.ReadDir(fsys, "/")
	return err
}

func (s *store) open(fsys afero.Fs, name string, flag int) afero.File {
	s.t.Helper()
	f, err := fsys.OpenFile(name, flag, 0o644)
	check(s.t, err)
	s.t.Cleanup(func() { f.Close() })
	return f
}

func (s *store) write(fsys afero.Fs, name, content string) {
	s.t.Helper()
	check(s.t, afero.WriteFile(fsys, name, []byte(content), 0o644))
}

func (s *store) put(f afero.File, content string) {
	s.t.Helper()
	_, err := f.WriteString(content)
	check(s.t, err)
}

func (s *store) holds(fsys afero.Fs, name, want string) {
	s.t.Helper()
	got, err := afero.ReadFile(fsys, name)
	check(s.t, err)
	if string(got) != want {
		s.t.Errorf("%s holds %.40q (%d bytes), want %.40q (%d)", name, got, len(got), want, len(want))
	}
}

// kept checks that an error names a file in the spool, and what that holds.
func (s *store) kept(err error, want string) {
	s.t.Helper()
	_, name, found := strings.Cut(err.Error(), "is kept in "+s.opts.SpoolDir)
	if !found {
		s.t.Fatalf("%v does not say where the data is", err)
	}
	s.holds(afero.NewOsFs(), s.opts.SpoolDir+name, want)
}

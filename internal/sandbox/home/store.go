package home

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// maxSettings is the size of the largest file that is merged.
const maxSettings = 64 << 20

// A store is a directory that the sandbox writes, with our ledger of what we put there.
type store struct {
	dir         string
	files, host *disk.FS
	ledger
	saved   []byte
	notices []string
	// sound holds the directories that were seen to be such, and open to us.
	sound map[string]bool
}

// A ledger only saves work and avoids questions. Without it, each file counts as made inside.
type ledger struct {
	Version int              `json:"v"`
	Files   map[string]entry `json:"files,omitempty"`
	Points  []Point          `json:"points,omitempty"`
	Owned   []string         `json:"owned,omitempty"`
}

func openStore(dir string, host *disk.FS) (*store, error) {
	root := filepath.Join(dir, "files")
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	//nolint:gosec // It is a directory.
	if err := os.Chmod(root, 0o700); err != nil { // The agent may have closed it.
		return nil, err
	}
	files, err := disk.Open(root)
	if err != nil {
		return nil, err
	}
	s := &store{dir: dir, files: files, host: host}
	s.load()
	return s, nil
}

func (s *store) ledgerPath() string { return filepath.Join(s.dir, "ledger.json") }

// load forgets what was known, since others may have had their turn.
func (s *store) load() {
	s.ledger, s.sound = ledger{}, map[string]bool{"/": true}
	s.saved, _ = os.ReadFile(s.ledgerPath())
	if json.Unmarshal(s.saved, &s.ledger) != nil {
		s.ledger = ledger{}
	}
	if s.Version = 1; s.Files == nil {
		s.Files = map[string]entry{}
	}
}

func (s *store) save() error {
	data, err := json.Marshal(s.ledger)
	if err != nil || bytes.Equal(data, s.saved) {
		return err
	}
	s.saved = data
	return state.ReplaceFile(s.ledgerPath(), data, 0o600)
}

func (s *store) notice(format string, args ...any) {
	s.notices = append(s.notices, fmt.Sprintf(format, args...))
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:32] }

// basePath is where the host's version of a file is kept as it last came in.
func (s *store) basePath(name string) string { return filepath.Join(s.dir, "base", digest(name)) }

// base returns nil if there is none.
func (s *store) base(name string) []byte {
	data, _ := os.ReadFile(s.basePath(name))
	return data
}

func (s *store) setBase(name string, data []byte) error {
	if bytes.Equal(s.base(name), data) {
		return nil
	}
	return writePrivate(s.basePath(name), data)
}

func writePrivate(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return state.ReplaceFile(name, data, 0o600)
}

// openRegular never waits on a FIFO.
func openRegular(files afero.Fs, name string) (afero.File, fs.FileInfo, error) {
	file, err := files.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", name)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// ReadSettings reads a regular file that is small enough to be settings.
func ReadSettings(files afero.Fs, name string) ([]byte, error) {
	file, info, err := openRegular(files, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > maxSettings {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxSettings>>20)
	}
	return io.ReadAll(io.LimitReader(file, maxSettings))
}

// errOvertaken says that another program changed a file while its replacement was being written.
var errOvertaken = errors.New("it changed meanwhile")

// replace writes a file in one step, unless it is no longer as it was seen. Seen is nil if it was missing.
func replace(files afero.Fs, name string, content io.Reader, mode fs.FileMode, mtime time.Time, seen fs.FileInfo) error {
	temporary := path.Join(path.Dir(name), ".new-"+rand.Text())
	file, err := files.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	err = errors.Join(err, file.Close(), files.Chtimes(temporary, mtime, mtime))
	now, _ := files.Stat(name)
	if err == nil && versionOf(now) != versionOf(seen) {
		err = errOvertaken
	}
	if err == nil {
		err = files.Rename(temporary, name)
	}
	if err != nil {
		_ = files.Remove(temporary) // the first failure is the one to tell
	}
	return err
}

// makeDir makes a directory and those above it, whatever the agent has put in their way.
func (s *store) makeDir(name string) error {
	if s.sound[name] {
		return nil
	}
	if err := s.makeDir(path.Dir(name)); err != nil {
		return err
	}
	info, err := s.files.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = s.files.Mkdir(name, 0o755)
	case err != nil:
	case !info.IsDir():
		err = errors.Join(s.moveAside(name, info), s.files.Mkdir(name, 0o755))
	case info.Mode()&0o700 != 0o700:
		err = s.files.Chmod(name, info.Mode()|0o700)
	}
	s.sound[name] = err == nil
	return err
}

// moveAside frees a name, and loses nothing that was made inside.
func (s *store) moveAside(name string, info fs.FileInfo) error {
	if s.removePoint(name) {
		return nil
	}
	if info.IsDir() {
		if s.files.Remove(name) == nil {
			return nil
		}
	}
	for n := 1; ; n++ {
		aside := fmt.Sprintf("%s.moved-%d", name, n)
		if _, err := s.files.Stat(aside); errors.Is(err, fs.ErrNotExist) {
			s.notice("~%s was in the way in the private HOME, and is now ~%s", name, aside)
			return s.files.Rename(name, aside)
		} else if err != nil {
			return err
		}
	}
}

// claim notes the paths that are owned now, and returns those of earlier owners that exist.
func (s *store) claim(owned []string) (others []string) {
	for _, name := range s.Owned {
		overlaps := func(mine string) bool { return posix.Holds(mine, name) || posix.Holds(name, mine) }
		if slices.ContainsFunc(owned, overlaps) {
			continue
		}
		info, err := s.files.Stat(name)
		if err == nil && info.Mode()&fs.ModeSymlink == 0 {
			others = append(others, name)
		}
	}
	s.Owned = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Owned, owned))))
	return others
}

package tracked

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// Git runs git in the sandbox, in a directory and with some input.
type Git func(dir, input string, args ...string) error

// errLocked says that another git holds the index, or was killed while it did.
var errLocked = errors.New("git's index is locked: if no git is running, remove index.lock from the repository")

const (
	lockAttempts = 40
	lockPause    = 50 * time.Millisecond
)

// recheckEvery is how often the survey is repeated, for a file that a checkout has made tracked
// or an edit on the host has made hidden.
const recheckEvery = 250 * time.Millisecond

// Marks stands for the bits that one sandbox relies on. A nil Marks stands for none.
type Marks struct {
	project Project
	git     Git
	// journal is nil until a bit is needed. From then on we hold a shared lock on it.
	journal *os.File
	stop    context.CancelFunc
	stopped chan struct{}
}

func (p Project) stateFile(workTree, kind string) string {
	sum := sha256.Sum256([]byte(workTree))
	return path.Join(p.StateDir, fmt.Sprintf("%x.%s", sum[:16], kind))
}

// Mark sets the bit on the survey's withheld files, and clears those that a crash left. It keeps
// the bits up to date until [Marks.Freeze] or [Marks.Clear].
func (p Project) Mark(s Survey, git Git) (*Marks, error) {
	ctx, stop := context.WithCancel(context.Background())
	m := &Marks{project: p, git: git, stop: stop, stopped: make(chan struct{})}
	var err error
	if info, statErr := os.Stat(p.stateFile(p.Dir, "journal")); len(s.Withheld) > 0 || statErr == nil && info.Size() > 0 {
		err = m.bringUpToDate()
	}
	go m.follow(ctx)
	if err != nil {
		_ = m.Clear() // The first error says more.
		return nil, err
	}
	return m, nil
}

// follow acts only when the survey has changed, so that a failure is not repeated without end.
func (m *Marks) follow(ctx context.Context) {
	defer close(m.stopped)
	var last []File
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(recheckEvery):
		}
		withheld := m.project.Survey().Withheld
		if len(withheld) > 0 && !slices.Equal(withheld, last) {
			if err := m.bringUpToDate(); errors.Is(err, errLocked) {
				continue
			}
			withheld = m.project.Survey().Withheld
		}
		last = withheld
	}
}

func (m *Marks) bringUpToDate() (err error) {
	if m.journal == nil {
		if err := os.MkdirAll(m.project.StateDir, 0o700); err != nil {
			return err
		}
		if m.journal, err = os.OpenFile(m.project.stateFile(m.project.Dir, "journal"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return err
		}
		_ = m.clearIfAlone() // What stays in the journal is tried again at the end.
		if err := m.lock(syscall.LOCK_SH); err != nil {
			return err
		}
	}
	// A git whose index another replaces under its mapping dies, and may leave its lock behind.
	done, err := state.TakeTurn(m.project.stateFile(m.project.Dir, "turn"))
	if err != nil {
		return err
	}
	defer done()
	return m.set(m.project.Survey().Withheld) // The bits may have changed while we waited.
}

func (m *Marks) lock(how int) error {
	for {
		if err := syscall.Flock(int(m.journal.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

func (m *Marks) set(files []File) error {
	files = slices.DeleteFunc(files, func(f File) bool { return f.Skipped })
	for workTree, names := range byWorkTree(files) {
		if !m.mayChangeIndex(workTree) {
			continue // Then nothing can be committed either.
		}
		var record strings.Builder
		for _, name := range names {
			record.WriteString(workTree + "\x00" + name + "\x00")
		}
		if _, err := m.journal.WriteString(record.String()); err != nil {
			return err
		}
		if err := m.update(workTree, "--skip-worktree", names); err != nil {
			return fmt.Errorf("cannot keep git from seeing %s as deleted: %w", path.Join(workTree, names[0]), err)
		}
	}
	return nil
}

func (m *Marks) mayChangeIndex(workTree string) bool {
	repo, _ := gitindex.At(m.project.Files, workTree)
	e, err := m.project.Session.Explain(repo.IndexPath(), true)
	return err == nil && e.Outcome == dispatcher.Allowed
}

func byWorkTree(files []File) map[string][]string {
	groups := map[string][]string{}
	for _, f := range files {
		groups[f.WorkTree] = append(groups[f.WorkTree], f.Name)
	}
	return groups
}

func (m *Marks) update(workTree, flag string, names []string) error {
	for range lockAttempts {
		err := m.git(workTree, strings.Join(names, "\x00")+"\x00",
			"-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "update-index", flag, "-z", "--stdin")
		if err == nil || !strings.Contains(err.Error(), "index.lock': File exists") {
			return err
		}
		time.Sleep(lockPause)
	}
	return errLocked
}

// Freeze returns once git will not be run again but by [Marks.Clear].
func (m *Marks) Freeze() {
	if m != nil {
		m.stop()
		<-m.stopped
	}
}

// Clear clears the journal's bits, unless another sandbox still relies on them.
func (m *Marks) Clear() error {
	if m.Freeze(); m == nil || m.journal == nil {
		return nil
	}
	return errors.Join(m.clearIfAlone(), m.journal.Close())
}

func (m *Marks) clearIfAlone() error {
	if m.lock(syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return nil
	}
	data, err := io.ReadAll(io.NewSectionReader(m.journal, 0, 1<<40))
	if err != nil {
		return err
	}
	var files []File
	for fields := strings.Split(string(data), "\x00"); len(fields) > 2; fields = fields[2:] {
		files = append(files, File{WorkTree: fields[0], Name: fields[1]})
	}
	for workTree, names := range byWorkTree(files) {
		if err := m.clear(workTree, names); err != nil {
			return fmt.Errorf("%s keeps git's skip-worktree bit until the next run: %w", path.Join(workTree, names[0]), err)
		}
	}
	return m.journal.Truncate(0)
}

func (m *Marks) clear(workTree string, names []string) error {
	repo, ok := gitindex.At(m.project.Files, workTree)
	if !ok {
		return nil
	}
	index, err := repo.Index()
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !slices.ContainsFunc(index.Lookup(name), func(e gitindex.Entry) bool { return e.SkipWorktree })
	})
	if len(names) == 0 {
		return nil
	}
	return m.update(workTree, "--no-skip-worktree", names)
}

package stage

import (
	"errors"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// A large file is copied with no lock held, so that only the calls on it wait. The call that needs the copy
// gives up, has it made ahead, and starts over.

const (
	largeFile = 4 << 20
	// maxRestarts bounds that for a file which the host keeps changing.
	maxRestarts = 3
)

var errCopyFirst = errors.New("the file has to be copied first")

// An earlyCopy is a blob that no node has yet.
type earlyCopy struct {
	of      stamp
	size    int64
	blob    uint64
	content afero.File
	// done is closed once err is set.
	done chan struct{}
	err  error
}

// ahead is guarded by FS.mu.
type ahead struct {
	// restartable is set during a call that can start over, and wanted once it has to.
	restartable bool
	wanted      func() (release func())
	copies      map[uint64]*earlyCopy // by node
}

// restarting runs a call under FS.mu, as often as it needs a copy. The caller shares FS.gate, so no sweep takes that.
func (s *FS) restarting(call func() error) error {
	for restarts := 0; ; restarts++ {
		s.mu.Lock()
		s.ahead.restartable = restarts < maxRestarts
		err := call()
		wanted := s.ahead.wanted
		s.ahead.restartable, s.ahead.wanted = false, nil
		s.mu.Unlock()
		if wanted == nil {
			return err
		}
		defer wanted()()
	}
}

// filledBlob returns a new blob with the first size bytes of a file.
func (s *FS) filledBlob(n *node, attr mounts.Attr, size int64) (uint64, afero.File, error) {
	early := s.ahead.copies[n.Ino]
	if early != nil && early.isDone() {
		if early.of == stampOf(attr) && early.size == size && early.err == nil {
			delete(s.ahead.copies, n.Ino)
			return early.blob, early.content, nil
		}
		s.dropCopy(n.Ino, early)
		early = nil
	}
	defers := s.ahead.restartable && s.ahead.wanted == nil && size >= largeFile && !n.removed()
	if defers && early != nil {
		s.ahead.wanted = func() func() {
			<-early.done
			return func() {}
		}
		return 0, nil, errCopyFirst
	}
	blob, content, err := s.newBlob()
	if err != nil || size == 0 {
		return blob, content, err
	}
	if defers && s.copyAhead(n, &earlyCopy{of: stampOf(attr), size: size, blob: blob, content: content, done: make(chan struct{})}) {
		return 0, nil, errCopyFirst
	}
	if err := s.copyContent(content, n, size); err != nil {
		s.removeBlob(blob)
		return 0, nil, errors.Join(err, content.Close())
	}
	return blob, content, nil
}

func (c *earlyCopy) isDone() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// copyAhead reports false if the file's name no longer leads to it.
func (s *FS) copyAhead(n *node, c *earlyCopy) bool {
	source, err := s.openContent(n)
	if err != nil {
		return false
	}
	if now, err := attrOf(source.Stat()); err != nil || n.file != nil && !isOpenAs(n.file, now) {
		source.Close()
		return false
	}
	if s.ahead.copies == nil {
		s.ahead.copies = map[uint64]*earlyCopy{}
	}
	ino := n.Ino
	s.ahead.copies[ino] = c
	s.ahead.wanted = func() func() {
		c.err = errors.Join(copyBytes(c.content, source, c.size), source.Close())
		close(c.done)
		return func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.dropCopy(ino, c)
		}
	}
	return true
}

func isOpenAs(file afero.File, attr mounts.Attr) bool {
	open, err := attrOf(file.Stat())
	return err == nil && open.Ino == attr.Ino
}

// dropCopy does nothing to one that was taken.
func (s *FS) dropCopy(ino uint64, c *earlyCopy) {
	if s.ahead.copies[ino] == c {
		delete(s.ahead.copies, ino)
		c.content.Close()
		s.removeBlob(c.blob)
	}
}

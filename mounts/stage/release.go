package stage

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// Release lets the caller take files by hard links, ahead of a Commit that drops them. The stage will
// never again write to the content that it now has.
//
// It returns a directory of the host, and a function that names the file there with a path's content
// and times. That gives "" if the content is still needed, or more than its permission bits would
// have to be set. The caller may set those and the times, and nothing else.
func (e Editor) Release() (dir string, fileOf func(name string) string, err error) {
	s := e.s
	if s.partial {
		return "", nil, errors.New("another process may be writing to the files")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	inSnapshots, err := s.blobsOfOtherLogs()
	if err == nil {
		err = s.commit(&record{Shared: s.serial})
	}
	if err != nil {
		return "", nil, err
	}
	return filepath.Join(s.dir, blobDir), func(name string) string {
		s.mu.RLock()
		defer s.mu.RUnlock()
		n, err := s.find(name)
		if err != nil || n.Blob == 0 || inSnapshots[n.Blob] || n.links != 1 || n.opens > 0 || !n.isOrdinary() {
			return ""
		}
		return blobName(n.Blob)[1:]
	}, nil
}

// reclaim gives each file whose released content has a name outside the stage a copy of its own,
// since the host can write through that name.
func (s *FS) reclaim() error {
	for _, n := range slices.Collect(maps.Values(s.nodes)) {
		if n.Blob == 0 || n.removed() || s.writable(n) {
			continue
		}
		attr, err := attrOf(s.blobs.Stat(blobName(n.Blob)))
		if err == nil && attr.Nlink > 1 {
			_, err = s.own(n, everything)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isOrdinary also requires that we could still open the blob if it had the file's mode.
func (m *meta) isOrdinary() bool {
	ours := mounts.NewAttr(m.Mode, time.Time{})
	return m.Mode == m.Mode.Perm() && m.Mode&0o600 == 0o600 && m.UID == ours.UID && m.GID == ours.GID && len(m.Xattrs) == 0
}

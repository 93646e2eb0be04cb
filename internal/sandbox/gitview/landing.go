package gitview

import (
	"errors"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
)

func (s *store) land(item string) error {
	if !s.kind.isObject(item) {
		return nil
	}
	s.landing.Lock()
	defer s.landing.Unlock()
	return s.kind.land(s, item)
}

// landOrDrop is for a file that is whole. If the host cannot have it, the inside must not build on it.
func (s *store) landOrDrop(item string) error {
	err := s.land(item)
	if err == nil {
		return nil
	}
	if own, ok := s.findPrivate(item); ok {
		_ = own.files.Remove(own.name) // The first error says more.
	}
	if _, refused := errors.AsType[*Refusal](err); refused {
		return err
	}
	return errors.Join(s.set.refuse("%s was not added: %v", s.hostName(item), err), err)
}

func (s *store) setWaiting(item string, waits bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.waiting, item); waits {
		s.waiting[item] = true
	}
}

// settle lands what was written in place beneath dir, before a reference or an index can name it.
// It fails only for what was refused: anything else may be a file that is still being written.
func (s *Set) settle(dir string) error {
	var errs []error
	for _, value := range s.stores.Range {
		st := value.(*store)
		if !posix.Holds(dir, st.dir) {
			continue
		}
		st.mu.Lock()
		items := slices.Sorted(maps.Keys(st.waiting))
		st.mu.Unlock()
		for _, item := range items {
			err := st.land(item)
			_, refused := errors.AsType[*Refusal](err)
			if st.setWaiting(item, err != nil && !refused); refused {
				errs = append(errs, st.landOrDrop(item))
			}
		}
	}
	return errors.Join(errs...)
}

// snapshot copies a private file to the host, under a name that the inside does not see. That copy is what is
// checked, since the inside may go on writing to its own. The caller removes it, unless it has been moved.
func (s *store) snapshot(item string) (string, error) {
	files, err := s.set.private()
	if err != nil {
		return "", err
	}
	file, err := files.Open(s.privateName(item))
	if err != nil {
		return "", err
	}
	defer file.Close()
	return s.set.files.writeTemporary(s.hostName(parentOf(item)), objectMode, func(to afero.File) error {
		_, err := io.Copy(to, file)
		return err
	})
}

const objectMode = 0o444

// discard removes a snapshot that is still there.
func (s *store) discard(snapshot string) { _ = s.set.files.Remove(snapshot) }

// install gives a checked file its name, unless the host has one of that name.
func (s *store) install(checked, item string) error {
	if s.set.files.exists(s.hostName(item)) {
		return s.arrivals().add(factOf(wasSent, item))
	}
	if err := s.arrivals().add(factOf(wasSent, item), factOf(wasAdded, item)); err != nil {
		return err
	}
	return s.set.files.Rename(checked, path.Join(s.dir, item))
}

package staging

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
)

// keepRealValues gives a masked file's change its real values, and fails if they would give way to their stand-ins.
func (m *landing) keepRealValues(set *Set, name string, o *merge.Outcome) (err error) {
	if o.Result, err = set.unmasked(m.outer(name), o.Result); err != nil || o.Result.IsRegular() || !set.hasStandIns(m.layer, name) {
		return err
	}
	for _, other := range slices.Concat(slices.Sorted(maps.Keys(m.outcomes)), m.kept) {
		f, _ := merge.At(m.stage, other) // then it holds nothing
		if other != name && set.holdsStandInsOf(m.outer(name), f) {
			return fmt.Errorf(`nothing was done, since %s is masked, and would give way to its stand-ins in %s: move it on the host, and "mirage-mount discard" both`,
				m.outer(name), m.outer(other))
		}
	}
	return nil
}

func (s *Set) holdsStandInsOf(masked string, f *merge.File) bool {
	if !f.IsRegular() || f.Size > merge.MaxText {
		return false
	}
	content, _ := f.Bytes() // then it holds nothing
	unmasked, _, err := s.Unmask(masked, func() ([]byte, error) { return content, nil })
	return err != nil || !bytes.Equal(unmasked, content)
}

// unmasked returns f itself unless it is to replace a masked file.
func (s *Set) unmasked(name string, f *merge.File) (*merge.File, error) {
	if s.Unmask == nil || !f.IsRegular() {
		return f, nil
	}
	content, isMasked, err := s.Unmask(name, f.Bytes)
	if !isMasked || err != nil {
		return f, err
	}
	return merge.New(f.Attr, content), nil
}

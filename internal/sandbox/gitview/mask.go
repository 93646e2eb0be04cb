package gitview

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/base/dotenv"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/history"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// MaxMasked is the size of the largest file that can be masked. A larger one cannot be read.
const MaxMasked = 1 << 20

// masking says how a file of the host is shown, by its name in the workspace.
func (s *Set) masking(name string, attr func() (mounts.Attr, error)) standin.Masking {
	rules := s.rules.Load()
	switch {
	case rules == nil:
		return standin.Unmasked
	case rules.Masks != nil && rules.Masks(name), s.opts.RecallsMasks && s.masks.has(wasMasked, name):
		return standin.AllButHarmless
	case !standin.IsDotenv(name) || rules.Judge(name, false)&history.Soft == 0:
		return standin.Unmasked
	}
	if now, err := attr(); err != nil || rules.Own(name, now) {
		return standin.Unmasked
	}
	return standin.LikelySecrets
}

// masked returns nil for a file that shows as it is, and for what is no regular file.
func (f *FS) masked(name string) (*rendering, error) {
	if isApplying(name) {
		return nil, nil
	}
	stat := sync.OnceValues(func() (mounts.Attr, error) { return attrOf(f.disk.Stat(name)) })
	how := f.set.masking(f.outer(name), stat)
	if how != standin.AllButHarmless && f.isLinkToMasked(stat) {
		how = standin.AllButHarmless
	}
	if how == standin.Unmasked {
		return nil, nil
	}
	attr, err := stat()
	if err != nil || !attr.Mode.IsRegular() {
		return nil, ignoreAbsent(err)
	}
	content, err := gitindex.ReadFile(f.disk, name, MaxMasked)
	if err != nil {
		return nil, err
	}
	shown := f.set.opts.Maker.Mask(content, how)
	if how == standin.AllButHarmless {
		facts := []fact{factOf(wasMasked, f.outer(name))}
		for _, value := range valuesNewIn(shown, content) {
			facts = append(facts, factOf(wasShown, f.outer(name), value.Text))
		}
		if err := f.set.masks.add(facts...); err != nil {
			return nil, err
		}
	}
	if how == standin.LikelySecrets && bytes.Equal(shown, content) {
		return nil, nil
	}
	return &rendering{attr, shown}, nil
}

// valuesNewIn returns those of a dotenv file that the others lack, and that are too long to turn up by chance.
func valuesNewIn(file []byte, others ...[]byte) []dotenv.Part {
	known := map[string]bool{}
	for _, other := range others {
		for _, p := range dotenv.Parse(dotenv.Decode(other)) {
			known[p.Text] = true
		}
	}
	return slices.DeleteFunc(dotenv.Parse(dotenv.Decode(file)), func(p dotenv.Part) bool {
		return p.Kind != dotenv.Value || len(p.Text) < standin.MinLength || known[p.Text]
	})
}

// isLinkToMasked reports whether a mask may name another hard link to a file.
func (f *FS) isLinkToMasked(stat func() (mounts.Attr, error)) bool {
	rules := f.set.rules.Load()
	if rules == nil || rules.Masks == nil {
		return false
	}
	attr, err := stat()
	if err != nil || attr.Links == nil {
		return false
	}
	names, err := attr.Links.Names()
	return err != nil || slices.ContainsFunc(names, func(other string) bool { return rules.Masks(f.outer(other)) })
}

func ignoreAbsent(err error) error {
	if isAbsent(err) {
		return nil
	}
	return err
}

// keepMasked refuses a change that would lose a masked file's values, or give them another name.
func (f *FS) keepMasked(names ...string) error {
	for _, name := range names {
		if shown, err := f.masked(name); err != nil {
			return err
		} else if shown != nil {
			return f.set.refuse("%s is masked, so a change to it has to be reviewed: list it under paths.mask", f.outer(name))
		}
	}
	return nil
}

// original returns the host's content of a masked file, by its name in the workspace.
func (s *Set) original(name string) (content []byte, how standin.Masking, err error) {
	if !s.opts.RecallsMasks { // This may have been live since before another process masked the file.
		s.masks.catchUp()
	}
	host := s.HostPath(name)
	stat := sync.OnceValues(func() (mounts.Attr, error) { return s.files.attr(host) })
	if how = standin.AllButHarmless; !s.masks.has(wasMasked, name) {
		how = s.masking(name, stat)
	}
	if how == standin.Unmasked {
		return nil, how, nil
	}
	if attr, err := stat(); err != nil || !attr.Mode.IsRegular() {
		return nil, standin.Unmasked, ignoreAbsent(err)
	}
	content, err = gitindex.ReadFile(&s.files, host, MaxMasked)
	return content, how, err
}

// HasStandIns reports whether a file of the host may be shown otherwise than it is.
func (s *Set) HasStandIns(name string) bool {
	original, how, err := s.original(name)
	return how != standin.Unmasked && (err != nil || !bytes.Equal(s.opts.Maker.Mask(original, how), original))
}

// Unmask returns what is to reach the host of a changed copy of a masked file. It reports false for any other file.
func (s *Set) Unmask(name string, changed func() ([]byte, error)) (content []byte, isMasked bool, err error) {
	original, how, err := s.original(name)
	isGone := how == standin.Unmasked && s.masks.has(wasMasked, name)
	if how == standin.Unmasked && !isGone || err != nil {
		return nil, how != standin.Unmasked, err
	}
	if content, err = changed(); err != nil {
		return nil, true, err
	}
	content, err = s.opts.Maker.Unmask(content, original, how)
	for _, value := range valuesNewIn(content, original, s.opts.Maker.Mask(original, how)) {
		if s.masks.has(wasShown, name, value.Text) {
			err = fmt.Errorf("%s has the stand-in for a value that the host has changed or removed", value.Name)
		}
	}
	if err != nil {
		err = fmt.Errorf(`nothing was done, since in %s %w: make that change on the host, and "mirage-mount discard" this one`, name, err)
	}
	return content, true, err
}

// HostContent reads a file of the workspace as the host has it, with no mask.
func (s *Set) HostContent(name string) ([]byte, error) {
	return gitindex.ReadFile(&s.files, s.HostPath(name), MaxMasked)
}

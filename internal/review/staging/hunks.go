package staging

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

const hunkContext = 3

// A Split is a change to a text, in parts that each take a verdict.
type Split struct {
	before, after []string
	hunks         []linediff.Hunk
}

// SplitChange returns one with no parts for what is not text on both sides.
func SplitChange(before, after []byte) Split {
	if before == nil || after == nil || isBinary(before, after) || max(len(before), len(after)) > merge.MaxText {
		return Split{}
	}
	s := Split{before: linediff.Lines(string(before)), after: linediff.Lines(string(after))}
	changes, _ := linediff.Compare(context.Background(), s.before, s.after, linediff.Options{Context: hunkContext}) // only its context can fail it
	s.hunks = linediff.Hunks(changes, hunkContext, len(s.before))
	return s
}

// Len returns the number of parts.
func (s Split) Len() int { return len(s.hunks) }

// With returns the old text with some of the parts, which count from 1.
func (s Split) With(has func(part int) bool) []byte {
	var lines []string
	done := 0
	for i, hunk := range s.hunks {
		for _, c := range hunk.Changes {
			if has(i + 1) {
				lines, done = slices.Concat(lines, s.before[done:c.Old.Start], c.New.Of(s.after)), c.Old.End
			}
		}
	}
	return []byte(strings.Join(append(lines, s.before[done:]...), ""))
}

// A partial is a file that has verdicts on its parts.
type partial struct {
	layer *layer
	delta
	accepted, rejected []int
	split              Split
}

// takePartials moves the verdicts on parts out of the two lists.
func (s *Set) takePartials(accepted, rejected *[]Shown) (map[string]*partial, error) {
	all := map[string]*partial{}
	for _, list := range []*[]Shown{accepted, rejected} {
		for _, shown := range *list {
			if shown.Part == 0 {
				continue
			}
			name := string(shown.Path)
			if all[name] == nil {
				l, d, err := s.shown(shown)
				if err != nil {
					return nil, err
				}
				before, after, _, err := d.contents()
				if err != nil {
					return nil, err
				}
				all[name] = &partial{layer: l, delta: d, split: SplitChange(before, after)}
			}
			switch p := all[name]; {
			case shown.Part < 0 || shown.Part > p.split.Len():
				return nil, s.outdated(name)
			case list == accepted:
				p.accepted = append(p.accepted, shown.Part)
			default:
				p.rejected = append(p.rejected, shown.Part)
			}
		}
		*list = slices.DeleteFunc(slices.Clone(*list), func(shown Shown) bool { return shown.Part != 0 })
	}
	return all, nil
}

func (p *partial) with(has func(part int) bool) *merge.File {
	f := merge.New(p.to.Attr, p.split.With(has))
	f.Mode = p.from.Mode // no part is about it
	return f
}

// narrow has an apply take only the accepted parts, and leaves the file staged.
func (p *partial) narrow(m *landing) {
	if o := m.outcomes[p.Path]; m.layer == p.layer && o != nil {
		var merged bool
		o.Theirs = p.with(func(part int) bool { return slices.Contains(p.accepted, part) })
		o.Result, merged = m.layout().Three(p.Path, p.from, o.Ours, o.Theirs)
		o.Conflict, m.kept = !merged, append(m.kept, p.Path)
	}
}

// settle leaves in the stage the parts that have no verdict, and reports whether there are any.
func (p *partial) settle(e stage.Editor) (remains bool, err error) {
	if len(p.accepted)+len(p.rejected) == p.split.Len() && p.from.Mode == p.to.Mode {
		return false, nil
	}
	rest := p.with(func(part int) bool { return !slices.Contains(p.rejected, part) })
	if len(p.accepted) > 0 {
		ours, err := merge.At(p.layer.base, p.Path)
		if err != nil {
			return true, err
		}
		applied := p.with(func(part int) bool { return slices.Contains(p.accepted, part) })
		if merged, ok := p.layer.layout().Three(p.Path, applied, ours, rest); ok {
			rest = merged
			defer func() { err = cmp.Or(err, e.Accept([]string{p.Path})) }()
		}
	}
	content, err := rest.Bytes()
	if err != nil {
		return true, err
	}
	return true, e.Rewrite(p.Path, content)
}

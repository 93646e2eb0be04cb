package sandbox

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/limits"
)

// An agent thinks for seconds before its first command. Meanwhile the kernel's caches are filled with the names that git tracks, and
// then with those files. That is done by ordinary calls through the mount, so it is as exact as any program's.

const (
	// warmDelay spares a short run, and calmTime is how long the programs must have left the mount alone before each step.
	warmDelay, calmTime = 100 * time.Millisecond, 20 * time.Millisecond
	// A step is some milliseconds of work, which is the most that goes on once a program starts its own.
	errandsInAStep, filesInAnErrand = 16, 32
	// The names may take a hundredth of the memory that the sandbox has, and the content a sixteenth, within maxWarmContent.
	bytesPerName, maxWarmContent = 3 << 10, 256 << 20
)

// soughtEverywhere are the names that git and searchers try in each directory.
var soughtEverywhere = []string{".gitignore", ".gitattributes", ".ignore", ".rgignore", ".git"}

// warm returns when it is done, or ctx ends.
func (s *Sandbox) warm(ctx context.Context) {
	settings := s.config.Host.Settings
	if mode, _ := s.server.Mode(); mode != "cached" || settings.WholeTree || !limits.Sleep(ctx, warmDelay) || !s.awaitCalm(ctx) {
		return
	}
	errands := s.planWarming(settings.Project)
	if len(errands) == 0 {
		return
	}
	threads, err := s.box.StartWarming()
	defer s.box.EndWarming()
	s.server.Discount(threads)
	seen := s.server.Activity()
	for step := range slices.Chunk(errands, errandsInAStep) {
		if s.server.Activity() != seen && !s.awaitCalm(ctx) || err != nil || ctx.Err() != nil {
			return
		}
		seen = s.server.Activity()
		err = s.box.Warm(s.withoutHidden(step))
	}
}

func (s *Sandbox) awaitCalm(ctx context.Context) bool {
	for seen := s.server.Activity(); limits.Sleep(ctx, calmTime); seen = s.server.Activity() {
		if s.server.Activity() == seen {
			return true
		}
	}
	return false
}

// withoutHidden leaves out what would put a refusal on record.
func (s *Sandbox) withoutHidden(errands []confine.Errand) (visible []confine.Errand) {
	view := s.config.View
	for _, v := range errands {
		if view.HidesName(v.Dir) {
			continue
		}
		v.Look = slices.DeleteFunc(slices.Clone(v.Look), func(name string) bool { return view.HidesName(path.Join(v.Dir, name)) })
		visible = append(visible, v)
	}
	return visible
}

func (s *Sandbox) planWarming(project string) []confine.Errand {
	repo, ok := gitindex.Find(afero.NewOsFs(), project)
	if !ok {
		return nil
	}
	index, err := repo.Index()
	if err != nil {
		return nil
	}
	memory := s.guard.Memory()
	names, content := memory/100/bytesPerName, min(memory/16, maxWarmContent)
	listings := []confine.Errand{{Dir: repo.GitDir, Read: []string{"HEAD", "index"}, Bytes: content}, {Dir: repo.CommonDir + "/objects/pack"}}
	var reads []confine.Errand
	listed := map[string]bool{}
	for _, e := range index.Entries {
		dir, name := path.Split(path.Join(repo.WorkTree, e.Path))
		if dir = path.Clean(dir); !posix.Holds(project, dir) || e.SkipWorktree || !e.Mode.IsBlob() || e.Mode.IsLink() {
			continue
		}
		if names--; names < 0 {
			break
		}
		for above := dir; posix.Holds(project, above) && !listed[above]; above = path.Dir(above) {
			listed[above], listings = true, append(listings, confine.Errand{Dir: above, Look: soughtEverywhere})
		}
		if e.Size() > content {
			continue
		}
		if last := len(reads) - 1; last < 0 || reads[last].Dir != dir || len(reads[last].Read) == filesInAnErrand {
			reads = append(reads, confine.Errand{Dir: dir})
		}
		last := &reads[len(reads)-1]
		last.Read, last.Bytes, content = append(last.Read, name), last.Bytes+e.Size(), content-e.Size()
	}
	slices.SortStableFunc(listings, func(a, b confine.Errand) int { return posix.InTreeOrder(a.Dir, b.Dir) })
	return append(listings, reads...)
}

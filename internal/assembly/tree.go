package assembly

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/growing"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/preset/catalog"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/gitview"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/lanes"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

const scratchPrefix = "/tmp"

// A tree is a workspace's mounts.
type tree struct {
	settings *config.Settings
	list     []mounts.Mount
	// plain has the mounts once they are open, for unruled.
	plain *dispatcher.Dispatcher
	// unruled is how the rules themselves look at files. No caller's call goes through it.
	unruled *dispatcher.View
	// windows lists the mounts that show a directory of the host, but for the private /tmp.
	windows    growing.List[window]
	hasScratch bool
	// unmaskable has the prefixes of the mounts that hold files of their own, and have no git view.
	unmaskable []string
	git        *gitview.Set
	maker      *standin.Maker
	host       *hostview.View
	stages     *staging.Set
	reviews    reviews
	// lanes is nil in a whole tree.
	lanes *lanes.Judge
	// recording is nil unless the workspace is a run.
	recording *runs.Recording
	// unrecovered is why a rollback that was cut short could not be ended.
	unrecovered error
	closers     []io.Closer
	// exposed is by path, and unmounted has those of them that await their rules. Once the workspace is open, its lock guards both.
	exposed   map[string]exposed
	unmounted []mounts.Mount
}

// A window is a mount of a host directory.
type window struct {
	prefix string
	// root has its links resolved.
	root   string
	source string
}

func (t *tree) open(opts Options) (err error) {
	s := t.settings
	t.maker = standin.NewMaker(s.Dirs.StandInKey)
	gitOptions := gitview.Options{
		Maker: t.maker, Project: s.Roots().Project, Dirs: s.Dirs, Progress: opts.HistoryProgress, RecallsMasks: opts.forDesk,
	}
	if s.WholeTree {
		t.git = gitview.New(gitOptions)
	} else if err := t.openProject(opts, gitOptions); err != nil {
		return err
	}
	for _, m := range s.File.Mounts {
		backend, err := opts.openBackend(m)
		if err != nil {
			return config.Errorf(m.Source, "cannot open the %s mount at %s: %w", m.Kind, m.Prefix, err)
		}
		t.own(backend)
		t.add(t.withGitView(mounts.Mount{Prefix: m.Prefix, FS: backend, Mode: cmp.Or(m.Mode, s.File.Mode, mounts.Write)}), m.Source)
	}
	for _, m := range opts.Mounts {
		if !path.IsAbs(m.Prefix) {
			m.Prefix = path.Join(s.Roots().Project, m.Prefix)
		}
		t.add(t.withGitView(m), "")
	}
	if err := t.git.BeforeRules(func() error { return t.openStages(opts.Stage) }); err != nil {
		return err
	}
	if opts.Stage && opts.Command != nil {
		s.Dirs.Reserve()
	}
	if err := t.openHost(opts); err != nil {
		return err
	}
	if err := cmp.Or(t.unrecovered, t.git.ClearOldBits()); err != nil {
		return err
	}
	t.stages.Command, t.stages.Unmask, t.stages.HasStandIns = t.host.Command, t.git.Unmask, t.git.HasStandIns
	if err := t.keepAside(opts); err != nil {
		return err
	}
	if !s.WholeTree && !slices.Contains(t.prefixes(), scratchPrefix) {
		if err := t.openScratch(); err != nil {
			return err
		}
	}
	if s.Plans() {
		for i := range t.list {
			t.list[i].Mode = mounts.Read
		}
	}
	if err := t.mountHome(); err != nil {
		return err
	}
	table, err := mounttable.New(t.list...)
	if err != nil {
		return err
	}
	t.plain = dispatcher.New(table, nil)
	t.unruled = t.plain.View(dispatcher.Session{}).Quiet()
	t.exposed = map[string]exposed{}
	for _, e := range t.host.Exposures {
		shown := exposed{Exposure: e}
		if m, _ := table.Find(e.Path); e.IsDir {
			shown.backend = m.FS
		}
		t.exposed[e.Path] = shown
	}
	return nil
}

func (t *tree) openProject(opts Options, gitOptions gitview.Options) error {
	s := t.settings
	project, err := disk.Open(s.Project)
	if err != nil {
		return fmt.Errorf("cannot open the project: %w", err)
	}
	t.own(project)
	t.lanes = t.newLanes(project, opts)
	gitOptions.IsUnjudged = t.lanes.MayHaveRepository
	t.git = gitview.New(gitOptions)
	t.add(t.withGitView(mounts.Mount{Prefix: s.Project, FS: project, Mode: cmp.Or(s.File.Mode, mounts.Exec)}), "")
	return nil
}

func (opts Options) openBackend(m config.Mount) (afero.Fs, error) {
	if dir, isDisk := m.HostDir(); isDisk && opts.OpenDisk != nil {
		return opts.OpenDisk(dir)
	}
	return m.Backend.Open()
}

func (t *tree) Close() error {
	if t.git == nil { // the project could not be opened
		return nil
	}
	return errors.Join(t.git.Close(), closeAll(t.closers))
}

func (t *tree) own(backend afero.Fs) {
	if closer, ok := backend.(io.Closer); ok {
		t.closers = append(t.closers, closer)
	}
}

func (t *tree) add(m mounts.Mount, source string) {
	t.list = append(t.list, m)
	t.addWindow(m, source)
}

func (t *tree) addWindow(m mounts.Mount, source string) {
	if root, ok := hostRoot(m.FS); ok {
		t.windows.Add(window{m.Prefix, root, source})
	}
}

// hostRoot returns the directory that a backend shows, for those that are known to show one.
func hostRoot(backend afero.Fs) (root string, ok bool) {
	switch b := backend.(type) {
	case interface{ Root() string }:
		return b.Root(), true
	case *afero.OsFs:
		return "/", true
	case *afero.BasePathFs:
		base, _ := b.RealPath("/")
		base, _ = filepath.Abs(base)
		root, err := filepath.EvalSymlinks(base)
		return root, err == nil
	}
	return "", false
}

func (t *tree) openScratch() error {
	scratch, err := t.settings.Dirs.NewScratch()
	if err != nil {
		return err
	}
	t.closers = append(t.closers, scratch)
	backend, err := disk.Open(scratch.Dir)
	if err != nil {
		return err
	}
	t.own(backend)
	t.list, t.hasScratch = append(t.list, mounts.Mount{Prefix: scratchPrefix, FS: backend, Mode: mounts.Exec}), true
	return nil
}

func (t *tree) prefixes() []string {
	var prefixes []string
	for _, m := range t.list {
		prefixes = append(prefixes, m.Prefix)
	}
	return prefixes
}

// inScratch reports whether a path lies in the private /tmp or the private HOME. The project may lie under either.
func (t *tree) inScratch(name string) bool {
	m, _ := t.plain.Table().Find(name)
	return m != nil && (t.hasScratch && m.Prefix == scratchPrefix || t.isPrivate(m.Prefix))
}

func (t *tree) site() preset.Site {
	site := preset.Site{Files: t.unruled, Home: t.settings.Home, Scratch: t.inScratch, Described: catalog.New(t.settings.OwnPresets).Names()}
	site.Discloses, site.HostContent = t.git.Discloses, t.git.HostContent
	if site.Trees = t.trees(); !t.settings.WholeTree {
		site.Project = t.settings.Project
	}
	return site
}

// trees returns the directories that held the person's own files when the workspace opened.
func (t *tree) trees() []string {
	if t.settings.WholeTree {
		return []string{"/"}
	}
	trees, project := t.host.Exposed(), t.settings.Project
	for _, prefix := range t.host.Taken {
		if prefix == project || !posix.Holds(project, prefix) && !posix.Holds(prefix, project) {
			trees = append(trees, prefix)
		}
	}
	return trees
}

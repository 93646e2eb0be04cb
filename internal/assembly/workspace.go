package assembly

import (
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/growing"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/refusals"
	"github.com/mirage-mount/mirage-mount/internal/state/audit"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/shell"
)

// Options says which workspace to open. A field without a comment is explained in package workspace.
type Options struct {
	Dir, File     string
	Profile, Name string
	Stage         bool
	Presets       []string
	NoPresets     bool

	Rules           []rules.PathRule
	AllowNet        []string
	Uplink          netgate.Uplink
	Policies        []policy.Policy
	PermissionMode  permission.Mode
	PermissionRules []permission.Rule
	ToolClasses     map[string]permission.Class
	AskWait         time.Duration
	Recorder        policy.Recorder

	Commands    map[string]shell.Command
	Runtimes    map[string]shell.Runtime
	ShellLimits shell.Limits

	Mounts     []mounts.Mount
	OnlyMounts bool
	Expose     []string
	// forDesk is set if the stages are opened only to be managed.
	forDesk bool

	// Config, if not nil, is the text of a whole-tree configuration, and no file is looked for. It
	// cannot use ${NAME}, but is otherwise trusted.
	Config []byte
	// Home gives a project's workspace its private HOME. One that only looks, or shows only the project, needs none.
	Home bool
	// Command makes the workspace a run, with a record and a history. It is what the person typed.
	Command []string
	// OneCall is set if the workspace only judges one call of an agent's, which waits for it.
	OneCall bool
	// NoStage overrules the configuration's "stage".
	NoStage bool
	// AsksAboutHosts has a person asked about a host that no rule names.
	AsksAboutHosts bool
	// Publish holds each PORT or HOSTPORT:PORT that the program of a run opens on the host.
	Publish []string
	// Limits holds each KEY=VALUE that limits a sandbox.
	Limits []string
	// Masks holds the patterns of dotenv files to mask, and Env each NAME or NAME=value that real programs are given.
	Masks, Env []string
	// Credentials holds NAME@HOST, for secrets in this process's environment.
	Credentials []string
	// Serves is set if lines will run although there is no HOME. Only then, or with one, are secrets read.
	Serves bool
	// Devices lists the device nodes that real programs get.
	Devices []string
	// Program names the real program that the workspace is opened to run. It has a private HOME even in a
	// whole tree, and an agent's name switches its preset on.
	Program string
	// DiskPresets gives the disk mounts of a whole tree the presets of a project.
	DiskPresets bool
	// OpenDisk, if set, opens the directory of each disk mount in the configuration.
	OpenDisk func(dir string) (afero.Fs, error)
	// HistoryProgress, if set, hears of a long search of git's history for hidden files.
	HistoryProgress func(done, total int64)
}

// A Workspace is a tree of mounts and the rules that hold in it.
type Workspace struct {
	// opts and settings are those that it was opened with.
	opts       Options
	settings   *config.Settings
	tree       *tree
	dispatcher *dispatcher.Dispatcher
	coded      []policy.Policy
	asks       *approval.Queue
	tools      map[string]permission.Class
	memory     checker.Memory
	// gate lacks only the policy, which depends on the profile.
	gate      netgate.Options
	shells    shells
	broker    secretKeeper
	refused   refusals.Log
	log       *audit.Log
	unsaved   error
	watchlist *preset.Watchlist
	// allSeats is for those who must not wait for mu.
	allSeats growing.List[*seat]

	mu     sync.Mutex
	source source
	seats  map[string]*seat // by the profile name that was asked for
	// closers are closed last to first.
	closers []io.Closer
	closed  bool
}

// Open reads the configuration, opens the mounts and compiles the rules.
func Open(opts Options) (*Workspace, error) {
	settings, err := config.Load(opts.request())
	if err != nil {
		return nil, err
	}
	chooseAgent(settings, opts.Program)
	opts.Stage = opts.Stage || settings.File.Stage && !opts.NoStage && !opts.OneCall
	w := &Workspace{opts: opts.pinnedTo(settings), settings: settings, seats: map[string]*seat{}}
	if err := w.open(opts); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// pinnedTo returns options that lead to the same files wherever this process may go.
func (opts Options) pinnedTo(s *config.Settings) Options {
	if opts.Dir = s.WorkDir; s.Named {
		opts.File = s.Path
	}
	return opts
}

func (opts Options) request() config.Request {
	r := config.Request{
		Dir: opts.Dir, File: opts.File, Text: opts.Config, NoFile: opts.OnlyMounts, Profile: opts.Profile, Name: opts.Name,
		Presets: opts.Presets, NoPresets: opts.NoPresets, DefaultPresets: preset.Defaults(), Opens: true, Credentials: opts.Credentials,
	}
	r.Limits, r.Flags.Paths = opts.Limits, slices.Clone(opts.Rules)
	if opts.PermissionMode != "" || len(opts.PermissionRules) > 0 {
		r.Permissions = &config.Permissions{Mode: opts.PermissionMode, Rules: opts.PermissionRules}
	}
	for _, pattern := range opts.Masks {
		r.Flags.Mask(rules.PathRule{Pattern: pattern, Source: "--mask"})
	}
	if opts.DiskPresets {
		r.DiskPresets = preset.Defaults()
	}
	r.Flags.Network = allowNet(opts.AllowNet)
	return r
}

func (w *Workspace) open(opts Options) (err error) {
	if opts.AskWait < 0 {
		return config.Errorf("--ask-wait", "a wait cannot be negative")
	}
	w.tree = &tree{settings: w.settings}
	if onlyMemory := opts.Serves && w.settings.WholeTree && !w.settings.File.HasDisk(); opts.Command != nil && !onlyMemory {
		w.tree.recording = HistoryOf(w.settings).Begin(opts.Command, opts.Stage, w.refused.List)
	}
	w.closers = append(w.closers, w.tree)
	if err := w.tree.open(opts); err != nil {
		return err
	}
	site := w.tree.site()
	if opts.DiskPresets && len(w.settings.File.Presets) == 0 {
		site.Scratch = func(name string) bool {
			m, _ := w.tree.plain.Table().Find(name)
			return m == nil || m.Traits().Private
		}
	}
	presets, err := preset.Layers(w.settings.Presets, site)
	if err != nil {
		return err
	}
	presets = append(presets, w.tree.agentsOnTheHost(w.tree.host.RunsOutside)...)

	w.log = audit.New(w.settings.Dirs.Workspace(w.settings.ID))
	w.closers = append(w.closers, w.log)
	all := recorders{w.log}
	if w.settings.HasPreset(preset.Protect) {
		w.watchlist = preset.NewWatchlist(site.Trees)
		all = append(all, w.watchlist)
	}
	if w.tree.recording != nil {
		all = append(all, &w.refused, w.tree.recording)
	}
	if opts.Recorder != nil {
		all = append(all, opts.Recorder)
	}
	w.openAsks(opts.AskWait, all)
	w.coded, w.tools = slices.Clone(opts.Policies), maps.Clone(opts.ToolClasses)
	w.broker.open(opts, w.tree.host)
	if w.source, err = w.sourceOf(w.settings, presets, w.tree.host.Exposures); err != nil {
		return err
	}
	w.dispatcher = dispatcher.New(w.tree.plain.Table(), all)
	w.gate = netgate.Options{Recorder: all, Uplink: opts.Uplink, Asks: opts.AsksAboutHosts, Routine: w.tree.host.IsRoutine, Authority: &w.broker.authority}
	if err := w.openShell(opts, all); err != nil {
		return err
	}

	s, err := w.seatOf("")
	if err == nil {
		err = w.openReviews(s)
	}
	return err
}

type recorders []policy.Recorder

func (all recorders) Record(event policy.Event) {
	for _, recorder := range all {
		recorder.Record(event)
	}
}

// Name returns the name under which the workspace keeps its audit log.
func (w *Workspace) Name() string { return w.settings.ID }

// Root returns the project's path, which is the same inside and on the host, or "/" for a
// whole-tree workspace.
func (w *Workspace) Root() string { return w.settings.Roots().Project }

// Flagged returns the files, such as editor tasks, that were changed without an ask but
// can run outside the workspace later. It is empty without the protect preset.
func (w *Workspace) Flagged() []string {
	if w.watchlist == nil {
		return nil
	}
	return w.watchlist.Changed()
}

// Backends returns the mounts, longest prefix first, with their backends. No call on one is
// judged, so they are for the operator's own work, and never for what an agent asks.
func (w *Workspace) Backends() (list []mounts.Mount) {
	for _, m := range w.tree.plain.Table().Mounts() {
		list = append(list, *m)
	}
	return list
}

// Settings returns the configuration that was read.
func (w *Workspace) Settings() *config.Settings { return w.settings }

// Close ends the sessions, writes out the audit log and removes the private /tmp. It fails
// if any event could not be logged.
func (w *Workspace) Close() error {
	w.mu.Lock()
	closers := w.closers
	w.closers, w.closed = nil, true
	w.mu.Unlock()
	if w.asks != nil {
		w.asks.Clear() // so that no held call keeps the rest from closing
	}
	return closeAll(closers)
}

func closeAll(closers []io.Closer) error {
	var errs []error
	for _, closer := range slices.Backward(closers) {
		errs = append(errs, closer.Close())
	}
	return errors.Join(errs...)
}

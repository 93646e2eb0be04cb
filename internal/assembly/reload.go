package assembly

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A source is what the bindings of all profiles are compiled from.
type source struct {
	settings *config.Settings
	guard    ruleset.Layer
	secrets  standin.Set
	// committed makes review paths of the tracked files that are masked.
	committed ruleset.Layer
	checker   *checker.Checker // nil unless permissions are configured
	// presets are the layers that every profile shares.
	presets []ruleset.Layer
	exposed []hostview.Exposure
	// scripts has the hooks. It is settings, unless a live mount could not take those.
	scripts *config.Settings
	// readsHide is set if a live mount cannot refuse a read, so that such a rule hides its files.
	readsHide bool
}

func (w *Workspace) sourceOf(settings *config.Settings, presets []ruleset.Layer, exposed []hostview.Exposure) (from source, err error) {
	from = source{settings: settings, scripts: settings, presets: presets, exposed: exposed}
	if from.guard, err = w.tree.guard(settings); err != nil {
		return from, err
	}
	if from.secrets, err = w.broker.read(settings); err != nil {
		return from, err
	}
	from.committed = w.tree.committedSecrets(settings)
	from.checker, err = w.newChecker(settings.Permissions)
	return from, err
}

// fixedKeys are read only when a workspace opens.
var fixedKeys = strings.Fields(`asks cache command_limits default_session_id devices direct env history limits max_body_bytes max_env max_memory
	mode mounts presets read runtimes shell stage terminal workspace_id`)

// Reload puts the configuration in force as it is now, under the flags that the workspace was opened with.
func (w *Workspace) Reload() (unapplied []string, err error) { return w.Rebind(w.opts) }

// Rebind puts in force, for every session, what opts leads to now, and names what has to wait for the next
// start. It returns once no cache serves what the new rules forbid. After an error the old policy holds.
func (w *Workspace) Rebind(opts Options) (unapplied []string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil, errClosed
	}
	settings, err := w.reread(opts)
	if err != nil {
		return nil, err
	}
	if keys := settings.File.Differing(w.settings.File, slices.Clone(fixedKeys)...); len(keys) > 0 {
		unapplied = append(unapplied, "the change to "+strings.Join(keys, ", "))
	}
	if now, then := settings.File.Git, w.settings.File.Git; now.UsesRemotes() && !then.UsesRemotes() || now.Sign != then.Sign {
		unapplied = append(unapplied, "the change to git")
	}
	late, err := w.prepareExposures(settings, opts)
	if err != nil {
		return nil, err
	}
	from, err := w.sourceOf(settings, slices.Concat(w.source.presets, late.presets), late.wanted)
	if err != nil {
		return nil, err
	}
	unfollowed, err := w.swapAsFarAsPossible(from, func() { late.mount(w) })
	if err != nil {
		return nil, err
	}
	return slices.Concat(unapplied, late.unapplied, unfollowed), nil
}

func (w *Workspace) reread(opts Options) (*config.Settings, error) {
	settings, err := config.Load(opts.request())
	if err != nil {
		return nil, err
	}
	if settings.Project != w.settings.Project || settings.WholeTree != w.settings.WholeTree {
		return nil, config.Errorf(settings.Name, "it describes another tree than the one that is open: start again")
	}
	settings.Presets = w.settings.Presets
	return settings, nil
}

// swapAsFarAsPossible gives up, one after the other, what a cached mount cannot enforce. Each step errs on the safe side.
func (w *Workspace) swapAsFarAsPossible(from source, then func()) (unapplied []string, err error) {
	concessions := []struct {
		make    func()
		outcome string
	}{
		{func() { from.readsHide = true }, "until then, what it covers is hidden"},
		{func() { from.scripts = w.source.scripts }, "until then, the hooks stay as they were"},
	}
	for i := 0; ; i++ {
		bindings, notes, err := w.compileAll(from)
		if err != nil {
			return nil, err
		}
		policies := map[*inforce.Slot]inforce.Policy{}
		for s, b := range bindings {
			policies[s.slot] = b.Policy
		}
		unfollowed, err := inforce.Swap(policies, func() {
			w.install(from, bindings)
			then()
		})
		if err == nil {
			return slices.Concat(unapplied, notes, linesOf(unfollowed)), nil
		}
		if i == len(concessions) {
			return nil, err
		}
		if i > 0 && strings.HasPrefix(unapplied[0], err.Error()) { // the last step was beside the point
			unapplied = nil
		}
		concessions[i].make()
		unapplied = append(unapplied, err.Error()+": "+concessions[i].outcome)
	}
}

func linesOf(errs []error) []string {
	if err := errors.Join(errs...); err != nil {
		return slices.Compact(strings.Split(err.Error(), "\n"))
	}
	return nil
}

// compileAll keeps the modes that the mounts have, since the kernel has been told those.
func (w *Workspace) compileAll(from source) (bindings map[*seat]*binding, unapplied []string, err error) {
	bindings = map[*seat]*binding{}
	modesDiffer := from.settings.Plans() != w.settings.Plans()
	for profile, s := range w.seats {
		b, err := w.compile(from, profile)
		if err != nil {
			return nil, nil, err
		}
		old := s.binding.Load()
		modesDiffer = modesDiffer || !maps.Equal(b.modes, old.modes)
		b.modes = old.modes
		b.Modes, bindings[s] = w.tree.withExposedModes(old.modes, from.exposed), b
	}
	if modesDiffer {
		unapplied = append(unapplied, "the change to the mode of a mount")
	}
	return bindings, unapplied, nil
}

func (w *Workspace) install(from source, bindings map[*seat]*binding) {
	w.source = from
	for profile, s := range w.seats {
		s.binding.Store(bindings[s])
		w.bindReviews(profile, bindings[s])
	}
	w.withholdFromGit()
}

// readsAsHides moves the rules on reading into layers that hide.
func readsAsHides(layers []ruleset.Layer) []ruleset.Layer {
	limitsReading := func(rule rules.PathRule) bool {
		return (rule.Effect == rules.Deny || rule.Effect == rules.Ask) && rule.Command == nil
	}
	for i, layer := range layers {
		for _, effect := range []rules.Effect{rules.Deny, rules.Ask} {
			var hides ruleset.Layer
			for _, rule := range layer.Paths {
				if rule.Effect == effect && limitsReading(rule) {
					rule.Effect = rules.Hide
					hides.Paths = append(hides.Paths, rule)
				}
			}
			layers = append(layers, hides)
		}
		layers[i].Paths = slices.DeleteFunc(slices.Clone(layer.Paths), limitsReading)
	}
	return layers
}

package preset

import (
	"maps"
	"slices"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// milder are the files that run outside only when a person does something, and that
// ordinary work changes too often for a review.
const milder = `.gitmodules .vscode .idea .devcontainer .envrc
	**/.husky/_/* .pre-commit-config.yaml lefthook.yml .lefthook.yml .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs
	**/.yarn/plugins **/.yarn/releases **/.cargo/config **/.cargo/config.toml .mvn .bazelrc .ripgreprc
	**/.github/workflows .gitlab-ci.yml ` + dependencyDirs

const maxListed = 1000

// A Watchlist collects the changes to files that deserve a look before they are next used.
type Watchlist struct {
	rules func() (*ruleset.Set, error)

	mu      sync.Mutex
	changed map[string]bool
}

var _ policy.Recorder = (*Watchlist)(nil)

// NewWatchlist watches the files beneath each of the trees.
func NewWatchlist(trees []string) *Watchlist {
	return &Watchlist{
		changed: map[string]bool{},
		rules: sync.OnceValues(func() (*ruleset.Set, error) {
			model := rules.PathRule{Effect: rules.AskWrite}
			return ruleset.Compile(ruleset.Roots{}, ruleset.Layer{Paths: inEach(trees, model, milder)})
		}),
	}
}

// Covers reports whether a file is on the list of those to look at.
func (w *Watchlist) Covers(path string) bool {
	set, err := w.rules()
	return err != nil || !set.Judge(ruleset.Query{Path: path}).Write.Allows()
}

// Record notes the file that an event gave new content.
func (w *Watchlist) Record(event policy.Event) {
	name := event.Path
	switch policy.Call(event.Action) {
	case policy.CallRename, policy.CallLink:
		name = event.Target
	case policy.CallCreate, policy.CallWrite, policy.CallTruncate, policy.CallSymlink:
	default:
		return
	}
	if event.Refusal != nil || !w.Covers(name) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.changed) < maxListed {
		w.changed[name] = true
	}
}

// Changed returns the files that were noted, sorted.
func (w *Watchlist) Changed() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.changed))
}

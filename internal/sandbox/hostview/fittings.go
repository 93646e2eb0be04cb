package hostview

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

// Fittings is what a sandbox gets past the dispatcher.
type Fittings struct {
	Entries []confine.Entry
	// Env points programs at those entries, and replaces the host's values.
	Env []string
	// Inherited holds the host's variables that toolchains need.
	Inherited []string
}

// Fittings leaves out whatever one of the rules has a say about: it is then shown through the
// dispatcher if it lies in a window, and otherwise not at all. Set is the rules that the person
// wrote, without those that hide HOME.
func (v *View) Fittings(set *ruleset.Set) Fittings {
	f := Fittings{Env: []string{"TMPDIR=/tmp", "XDG_CACHE_HOME=" + CacheDir + "/xdg"}}
	if v.home != "" && !v.mounted(v.home) && !Reserved(v.home) {
		f.Entries = append(f.Entries, confine.Entry{Kind: confine.Dir, Path: v.home})
	}
	for _, e := range v.tools().entries {
		if v.mayBind(e, set) {
			f.Entries = append(f.Entries, e)
		}
	}
	f.inherit(trustVariables)
	for _, chain := range v.tools().found {
		f.addCaches(chain.caches)
		f.inherit(chain.variables)
		f.Env = append(f.Env, strings.Fields(chain.env)...)
		for _, file := range chain.settings {
			v.copySettings(&f, file, set)
		}
	}
	for _, a := range v.agents {
		f.addCaches(a.caches)
	}
	return f
}

func (v *View) mayBind(e confine.Entry, set *ruleset.Set) bool {
	if v.mounted(e.Path) && (e.Kind == confine.Link || !v.inNarrowWindow(e.Path)) {
		return false // The mount shows it already.
	}
	query := ruleset.Query{Path: e.Path, Dir: true}
	d := set.Judge(query)
	return d.Hidden == nil && !d.WayIn && d.Read.Allows() && set.Beneath(query).Allows()
}

func (f *Fittings) addCaches(caches []cache) {
	for _, c := range caches {
		f.Env = append(f.Env, c.variable+"="+path.Join(CacheDir, c.dir))
	}
}

func (f *Fittings) inherit(variables string) {
	for name := range strings.FieldsSeq(variables) {
		if value, ok := os.LookupEnv(name); ok && !secretValue(value) {
			f.Inherited = append(f.Inherited, name+"="+value)
		}
	}
}

// Environ returns the host's variables without those that look secret or lead to the host's
// sockets. Named holds NAME, which lets one through, or NAME=value.
func (v *View) Environ(named []string) (kept, given []string) {
	for _, a := range v.agents {
		named = slices.Concat(strings.Fields(a.variables), named)
	}
	for _, text := range named {
		if strings.Contains(text, "=") {
			given = append(given, text)
		} else if value, ok := os.LookupEnv(text); ok {
			given = append(given, text+"="+value)
		}
	}
	return slices.DeleteFunc(filterEnv(os.Environ()), v.Settings.File.Credentials.InVariable), given
}

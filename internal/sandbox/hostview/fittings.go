package hostview

import (
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// Fittings is what a sandbox gets past the dispatcher.
type Fittings struct {
	Entries []confine.Entry
	// Env points programs at those entries, and replaces the host's values.
	Env []string
	// Inherited holds the host's variables that toolchains need.
	Inherited []string
}

// A Session is what the fittings depend on.
type Session struct {
	// Rules is those that the person wrote.
	Rules *ruleset.Set
	// IsGuest is set if the private HOME was made for another profile, so that this session may only read it.
	IsGuest bool
}

// Fittings binds nothing in which one of the rules has a say. That is served by the dispatcher if it is a
// directory in HOME, and otherwise left out.
func (v *View) Fittings(s Session) (Fittings, error) {
	in, err := v.intake()
	if err != nil {
		return Fittings{}, err
	}
	f := Fittings{Entries: slices.Concat(in.files, v.devices, sshSettings(), loginProfile())}
	f.Env, f.Inherited = in.env()
	for _, e := range in.shown {
		_, inHome := posix.Within(v.home, e.Path)
		if isParts := inHome && v.private != nil; !isParts && mayBind(e, s.Rules) {
			f.Entries = append(f.Entries, e)
		}
	}
	if v.private == nil {
		f.addPassingHome(in)
		return f, nil
	}
	for _, part := range v.Parts {
		f.addPart(part, s)
	}
	f.fixCopies(in, s)
	for _, name := range v.covered {
		kind := confine.Mask
		if slices.ContainsFunc(f.Entries, func(e confine.Entry) bool { return posix.Holds(name, e.Path) }) || holdsAny(name, v.prefixes()) {
			kind = confine.Memory // Something is yet to be put beneath it.
		}
		f.Entries = append(f.Entries, confine.Entry{Kind: kind, Path: name})
	}
	return f, nil
}

// fixCopies makes read-only the copies that a rule on writing names by their paths.
func (f *Fittings) fixCopies(in *intake, s Session) {
	for _, c := range in.copies {
		ruling := s.Rules.Judge(ruleset.Query{Path: c.Path}).Write
		isNamed := slices.ContainsFunc(append([]*rules.PathRule{ruling.Deny}, ruling.Asks...), func(rule *rules.PathRule) bool {
			return rule != nil && (strings.HasPrefix(rule.Pattern, "~/") || strings.HasPrefix(rule.Pattern, "/"))
		})
		inner, inHome := in.inner(c.Path)
		if !isNamed || !inHome || in.isPart(c.Path) {
			continue
		}
		source := in.private.Dir() + inner
		if info, err := in.host.Stat(source); err == nil && info.Mode().IsRegular() {
			f.Entries = append(f.Entries, confine.Entry{Kind: confine.Host, Path: c.Path, Source: source})
		}
	}
}

func holdsAny(dir string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return posix.Holds(dir, name) })
}

func (f *Fittings) addPart(part Part, s Session) {
	e := confine.Entry{Kind: confine.Host, Path: part.Path, Source: part.Source, Writable: part.Kind == Private && !s.IsGuest}
	switch {
	case part.Kind == WayIn: // It is among the links.
		return
	case part.Kind == ExposedFile:
		e = confine.Entry{Kind: confine.ServedFile, Path: part.Path, Writable: true, NoExec: part.Mode < mounts.Exec}
	case e.Writable:
	case mayBind(e, s.Rules) && part.Bound:
	case part.IsDir():
		e = confine.Entry{Kind: confine.Served, Path: part.Path}
	default:
		e = confine.Entry{Kind: confine.Mask, Path: part.Path}
	}
	f.Entries = append(f.Entries, e)
}

// addPassingHome gives a sandbox without a private HOME one that holds the settings, and ends with it.
func (f *Fittings) addPassingHome(in *intake) {
	if !in.canBePrivate() {
		return
	}
	f.Entries, f.Env = append(f.Entries, confine.Entry{Kind: confine.Memory, Path: in.home}), append(f.Env, "HOME="+in.home)
	for _, c := range in.copies {
		content, err := c.Read(in.host)
		if err == nil && posix.Holds(in.home, c.Path) {
			f.Entries = append(f.Entries, confine.Entry{Kind: confine.File, Path: c.Path, Content: content})
		}
	}
}

// mayBind reports whether no rule limits the reading of an entry, or of anything in it.
func mayBind(e confine.Entry, set *ruleset.Set) bool {
	names := []string{e.Path}
	if e.Kind == confine.Host {
		names = append(names, e.Source)
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		query := ruleset.Query{Path: name, Dir: true}
		d := set.Judge(query)
		if d.Hidden != nil || !d.Read.Allows() {
			return true
		}
		// What lies beyond a link is judged where it leads.
		return e.Kind != confine.Link && (d.WayIn || !set.Beneath(query).Allows())
	})
}

// Outruled returns what was bound or copied in from the host, and would not be under these rules.
func (v *View) Outruled(f Fittings, set *ruleset.Set) (names []string) {
	for _, e := range f.Entries {
		if e.Kind == confine.Host && !e.Writable && !mayBind(e, set) && mayBind(e, v.own) {
			names = append(names, e.Path)
		}
	}
	in, _ := v.intake() // the fittings were made from it
	for _, c := range in.copies {
		if e := (confine.Entry{Kind: confine.Host, Path: c.Path, Source: c.Source}); !mayBind(e, set) && mayBind(e, v.own) {
			names = append(names, c.Path)
		}
	}
	return names
}

package differential

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// covers is the reference matcher. It takes a pattern and a path, both cut at the slashes.
func covers(pattern, name []string) bool {
	if len(pattern) == 0 || len(name) == 0 {
		return len(pattern) == 0
	}
	if pattern[0] == "**" {
		return covers(pattern[1:], name) || covers(pattern, name[1:])
	}
	matches, _ := path.Match(pattern[0], name[0])
	return matches && covers(pattern[1:], name[1:])
}

func parts(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

// partsOf spells out that a pattern without a slash matches at any depth.
func partsOf(pattern string) []string {
	if !path.IsAbs(pattern) {
		return []string{"**", pattern}
	}
	return parts(pattern)
}

// With nobody to answer, an ask refuses as a deny does.
var (
	onReading = []rules.Effect{rules.Hide, rules.Deny, rules.Ask}
	onWriting = []rules.Effect{rules.Hide, rules.Deny, rules.Ask, rules.DenyWrite, rules.AskWrite}
)

type ruleSet []rules.PathRule

func randomRules(r *rand.Rand, effects []rules.Effect) (set ruleSet) {
	for range r.IntN(5) {
		two := "/" + randomName(r) + "/" + randomName(r)
		patterns := []string{
			randomName(r), randomPath(r), two, "/*" + randomPath(r), "/**" + two,
			"/" + randomName(r) + "/**/" + randomName(r), "/[ab]/?/" + randomName(r),
		}
		set = append(set, rules.PathRule{Effect: effects[r.IntN(len(effects))], Pattern: patterns[r.IntN(len(patterns))]})
	}
	return set
}

func (set ruleSet) String() (text string) {
	for _, rule := range set {
		text += rule.String() + "; "
	}
	return text
}

func (set ruleSet) has(name string, effects ...rules.Effect) bool {
	return slices.ContainsFunc(set, func(r rules.PathRule) bool {
		return slices.Contains(effects, r.Effect) && covers(partsOf(r.Pattern), parts(name))
	})
}

// reachesBeneath reports whether a rule treats what lies beneath the name otherwise than elsewhere.
func (set ruleSet) reachesBeneath(name string) bool {
	return slices.ContainsFunc(set, func(r rules.PathRule) bool {
		for start := r.Pattern; path.IsAbs(start) && start != "/"; start = path.Dir(start) {
			if start != "/**" && covers(parts(start), parts(name)) && (strings.Contains(start, "**") || len(parts(start)) == len(parts(name))) {
				return true
			}
		}
		return false
	})
}

// A place is where a name leads in the plain directory.
type place struct {
	path string
	// short is set if the way ends at path, before the last component.
	short bool
	isDir bool
	// aliases has each spelling that the name took on the way through links, and what it would
	// be if nothing on the way were missing.
	aliases []string
}

func (set ruleSet) locate(dir, name string, follow bool) place {
	const maxLinks = 40
	p := place{path: "/"}
	for rest := parts(name); len(rest) > 0 && !p.short; {
		next := path.Join(p.path, rest[0])
		rest = rest[1:]
		text, err := os.Readlink(dir + next)
		isHidden := set.has(next, rules.Hide)
		if err == nil && !isHidden && (follow || len(rest) > 0) && len(p.aliases) < maxLinks {
			p.aliases = append(p.aliases, path.Join(next, path.Join(rest...)))
			rest = append(parts(text), rest...)
			continue
		}
		info, err := os.Lstat(dir + next)
		p.path, p.isDir = next, err == nil && info.IsDir()
		p.short = len(rest) > 0 && (isHidden || !p.isDir)
		if p.short && !isHidden {
			p.aliases = append(p.aliases, path.Join(next, path.Join(rest...)))
		}
	}
	return p
}

// A verdict is what the rules make of a step.
type verdict struct {
	// refusals lists the errors with which the step may be refused.
	refusals []syscall.Errno
	// barred means that it must fail, and concealed that no other error may tell what is there.
	barred, concealed bool
}

func (set ruleSet) judge(dir string, s step) (v verdict) {
	if s.is(unnamed) {
		return v
	}
	names := []string{s.a}
	if s.is(pairs) {
		names = append(names, s.b)
	}
	var limits []rules.Effect
	if s.is(changes) {
		limits = onWriting
	} else if s.is(reads) {
		limits = onReading
	}
	for i, name := range names {
		p := set.locate(dir, name, s.is(follows))
		switch {
		case set.has(p.path, rules.Hide):
			errno := syscall.ENOENT
			if s.is(creates) && i == len(names)-1 && !p.short {
				errno = syscall.EACCES
			}
			v.refusals, v.barred, v.concealed = append(v.refusals, errno), true, !s.is(pairs)
			if s.is(pairs) {
				// An exchange needs both names, and the kernel refuses some moves of a directory
				// whatever the new name holds.
				v.refusals = append(v.refusals, syscall.ENOENT, syscall.EPERM, syscall.EINVAL)
			}
		case p.short:
		case set.has(p.path, limits...):
			v.refusals, v.barred = append(v.refusals, syscall.EACCES), true
		case s.name == "list" && !p.isDir && set.has(p.path, onReading...): // a deny comes before ENOENT
			v.refusals = append(v.refusals, syscall.EACCES)
		case s.is(carries) && set.reachesBeneath(p.path):
			v.refusals = append(v.refusals, syscall.EACCES)
		}
		// Go and the shell judge these too. The kernel follows links itself, so FUSE never sees them.
		for _, alias := range p.aliases {
			if set.has(alias, rules.Hide) {
				v.refusals = append(v.refusals, syscall.ENOENT, syscall.EACCES)
			} else if set.has(alias, limits...) || s.is(carries) && set.reachesBeneath(alias) {
				v.refusals = append(v.refusals, syscall.EACCES)
			}
		}
	}
	return v
}

// filter takes out of the plain directory's answer what the rules keep back. got settles only
// the entries that are hidden under an alias alone.
func (set ruleSet) filter(dir string, s step, plain, got string) string {
	var withheld func(line string) bool
	switch {
	case s.name == "list":
		p := set.locate(dir, s.a, true)
		withheld = func(line string) bool {
			hiddenIn := func(dir string) bool { return set.has(dir+"/"+strings.TrimSpace(line), rules.Hide) }
			return hiddenIn(p.path) || !strings.Contains(got, line) && slices.ContainsFunc(p.aliases, hiddenIn)
		}
	case s.is(walks):
		withheld = func(line string) bool {
			name, _, _ := strings.Cut(line[1:], ":")
			return set.has(name, rules.Hide) || s.is(reads) && set.has(name, onReading...)
		}
	default:
		return plain
	}
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(plain)), withheld), "")
}

// plant makes the same tree in each directory. Each file says what the rules allow with it.
func (set ruleSet) plant(r *rand.Rand, dirs ...string) {
	for i := range 20 {
		name := randomPath(r)
		content := fmt.Sprintln("open", i)
		if set.has(name, onReading...) {
			content = fmt.Sprintln("guarded secret", i)
		} else if set.has(name, onWriting...) {
			content = fmt.Sprintln("guarded", i)
		}
		for _, dir := range dirs {
			if os.MkdirAll(dir+path.Dir(name), 0o755) == nil {
				_ = os.WriteFile(dir+name, []byte(content), 0o644) // the name may be a directory by now
			}
		}
	}
}

// guarded lists the guarded files that are still under a rule, wherever their directory has gone.
func (set ruleSet) guarded(files map[string]string) (list []string) {
	for name, state := range files {
		if strings.Contains(state, "guarded") && set.has(name, onWriting...) {
			list = append(list, state)
		}
	}
	slices.Sort(list)
	return list
}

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

// A reference says what a door must make of each step, by the rules and a plain directory.
type reference struct {
	rules clauses
	plain string
}

// has reports whether one of the effects holds for what is at the name now.
func (ref reference) has(name string, effects ...rules.Effect) bool {
	visibility := ref.rules.visibility(parts(name))
	if info, err := os.Lstat(ref.plain + name); visibility == wayIn && (err != nil || !info.IsDir()) {
		visibility = hidden
	}
	return visibility == hidden && slices.Contains(effects, rules.Hide) ||
		visibility == wayIn && slices.Contains(effects, rules.DenyWrite) ||
		ref.rules.restricts(parts(name), effects)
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

func (ref reference) locate(name string, follow bool) place {
	const maxLinks = 40
	p := place{path: "/"}
	for rest := parts(name); len(rest) > 0 && !p.short; {
		next := path.Join(p.path, rest[0])
		rest = rest[1:]
		text, err := os.Readlink(ref.plain + next)
		isHidden := ref.has(next, rules.Hide)
		if err == nil && !isHidden && (follow || len(rest) > 0) && len(p.aliases) < maxLinks {
			p.aliases = append(p.aliases, path.Join(next, path.Join(rest...)))
			rest = append(parts(text), rest...)
			continue
		}
		info, err := os.Lstat(ref.plain + next)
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

func (ref reference) judge(s step) (v verdict) {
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
		p := ref.locate(name, s.is(follows))
		switch {
		case ref.has(p.path, rules.Hide):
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
		case ref.has(p.path, limits...):
			v.refusals, v.barred = append(v.refusals, syscall.EACCES), true
		case s.name == "list" && !p.isDir && ref.has(p.path, onReading...): // a deny comes before ENOENT
			v.refusals = append(v.refusals, syscall.EACCES)
		case s.is(carries) && ref.rules.reachesBeneath(parts(p.path)):
			v.refusals = append(v.refusals, syscall.EACCES)
		}
		// Go and the shell judge these too. The kernel follows links itself, so FUSE never sees them.
		for _, alias := range p.aliases {
			if ref.has(alias, rules.Hide) {
				v.refusals = append(v.refusals, syscall.ENOENT, syscall.EACCES)
			} else if ref.has(alias, limits...) || s.is(carries) && ref.rules.reachesBeneath(parts(alias)) {
				v.refusals = append(v.refusals, syscall.EACCES)
			}
		}
	}
	return v
}

// filter takes out of the plain directory's answer what the rules keep back. got settles only
// the entries that are hidden under an alias alone.
func (ref reference) filter(s step, plain, got string) string {
	var withheld func(line string) bool
	switch {
	case s.name == "list":
		p := ref.locate(s.a, true)
		withheld = func(line string) bool {
			hiddenIn := func(dir string) bool { return ref.has(dir+"/"+strings.TrimSpace(line), rules.Hide) }
			return hiddenIn(p.path) || !strings.Contains(got, line) && slices.ContainsFunc(p.aliases, hiddenIn)
		}
	case s.is(walks):
		withheld = func(line string) bool {
			name, _, _ := strings.Cut(line[1:], ":")
			return ref.has(name, rules.Hide) || s.is(reads) && ref.has(name, onReading...)
		}
	default:
		return plain
	}
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(plain)), withheld), "")
}

// plant makes the same tree in each directory. Each file says what the rules allow with it.
func (ref reference) plant(r *rand.Rand, dirs ...string) {
	for i := range 20 {
		name := randomPath(r)
		content := fmt.Sprintln("open", i)
		if ref.has(name, onReading...) {
			content = fmt.Sprintln("guarded secret", i)
		} else if ref.has(name, onWriting...) {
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
func (ref reference) guarded(files map[string]string) (list []string) {
	for name, state := range files {
		if strings.Contains(state, "guarded") && ref.has(name, onWriting...) {
			list = append(list, state)
		}
	}
	slices.Sort(list)
	return list
}

package gitview

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/history"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
)

// The bit alone does not keep git from writing a file that differs between two commits. So where history has a
// withheld name, git is shown a sparse checkout that leaves it out. Each line that we add can be told from the
// user's by itself, since git rewrites these files.

const (
	patternsFile = "info/sparse-checkout"
	includedFile = "mirage-mount.config"

	includeHeader = "[include]\n"
	includeLine   = "\tpath = " + includedFile + "\n"
	included      = "[core]\n\tsparseCheckout = true\n\tsparseCheckoutCone = false\n\tsplitIndex = false\n" +
		"[index]\n\tsparse = false\n[sparse]\n\texpectFilesOutsideOfPatterns = true\n[advice]\n\tsparseIndexExpanded = false\n"
	everything = "/?*\n"

	lockReason = "it lies outside the workspace of mirage-mount\n"
)

func (w *worktree) translationOf(inner string) translation {
	switch {
	case inner == "index":
		return indexView{w}
	case inner == "config" && !w.isLinked(), inner == "config.worktree":
		return settingsView{w, w.path(inner), false}
	case strings.HasPrefix(inner, "config") && !strings.Contains(inner, "/") && !strings.HasSuffix(inner, ".lock"):
		return settingsView{w, w.path(inner), true}
	case inner == patternsFile:
		return patternsView{w}
	case inner == includedFile:
		return madeUp{w, w.path(inner), included, w.repo.excludesAny}
	case inner == "COMMIT_EDITMSG":
		return messageView{w, w.path(inner)}
	case inner == "locked":
		return madeUp{w, w.path(inner), lockReason, w.isForeign}
	}
	return nil
}

// announceViews follows a change in what is withheld.
func (r *repo) announceViews() {
	for _, w := range r.knownWorktrees() {
		for _, inner := range []string{"index", "config", "config.worktree", includedFile, "info", patternsFile} {
			r.set.announce(w.path(inner))
		}
	}
}

func (w *worktree) isSparse() bool {
	value := strings.ToLower(gitconfig.Last(w.settings(), "core", "sparsecheckout"))
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, value)
}

// exclusions returns the paths that git must not write in this worktree. A directory's ends in a slash.
func (w *worktree) exclusions() []string {
	t, s := w.tracked(), w.repo.set
	names, soft := w.withheldFiles(t), w.softFiles(t)
	if t.index == nil { // It is being added, and will track what the others do.
		soft = w.repo.softFiles()
	}
	v := w.repo.verdictSoon()
	if v == nil {
		return names
	}
	names = slices.DeleteFunc(names, func(name string) bool { return v.coversAbove(name) })
	for name, cover := range v.paths {
		if cover == history.Soft {
			s.softNames.Store(path.Base(name), true)
			attr, err := s.files.attr(path.Join(t.dir, name))
			if soft[name].visible || err != nil && !v.secretNames[name] || err == nil && s.isOwn(t.ruling.Rules, path.Join(t.dir, name), attr) {
				continue
			}
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (v *verdict) coversAbove(name string) bool {
	for i := range name {
		if name[i] == '/' && v.paths[name[:i+1]] != 0 {
			return true
		}
	}
	return false
}

// excludesAny reports whether a worktree in sight needs the sparse checkout, which is a setting of them all.
func (r *repo) excludesAny() bool {
	s := r.set
	return slices.ContainsFunc(r.allWorktrees(), func(w *worktree) bool {
		inSight := w.gitDir == s.project().GitDir || s.wasMade(w.gitDir) && w.isLinked() || s.files.holds(w.dir())
		return inSight && len(w.exclusions()) > 0
	})
}

func (w *worktree) makeRoomForPatterns() {
	if w.repo.set.rules.Load() == nil || w.dismantled.Load() || w.files().exists(w.path("info")) {
		return
	}
	if !w.isForeign() && w.repo.excludesAny() {
		_ = w.files().Mkdir(w.path("info"), 0o755) // The look-up that follows tells.
	}
}

// patternsView adds the exclusions to the host's patterns, or to one for everything.
type patternsView struct{ *worktree }

func (v patternsView) applies() bool { return !v.repo.set.ledger.isEmpty() }

func (v patternsView) show() (*rendering, error) {
	// Git copies the patterns to a worktree that it adds, and fails if they are there already.
	if v.isLinked() && !v.files().exists(v.indexPath()) && !v.files().exists(v.indexPath()+".lock") {
		return nil, nil
	}
	if !v.repo.excludesAny() {
		return nil, nil
	}
	names := v.exclusions()
	attr, err := v.files().attr(v.path(patternsFile))
	data := []byte(everything)
	if err == nil && v.isSparse() {
		if data, err = gitindex.ReadFile(v.files(), v.path(patternsFile), gitindex.MaxIndexSize); err != nil {
			return nil, err
		}
	} else if t := v.tracked(); t.index != nil {
		for _, e := range t.index.Entries {
			if e.SkipWorktree { // In a sparse checkout, git would clear the user's own bits.
				names = append(names, e.Path)
			}
		}
	}
	data = withLineBreak(data)
	for _, name := range names {
		data = appendExclusion(data, name)
	}
	if attr.Ino == 0 {
		attr = v.madeUpAttr(v.path(patternsFile))
	}
	return &rendering{withContent(attr, data), data}, nil
}

// appendExclusion escapes every byte, which no person would.
func appendExclusion(data []byte, name string) []byte {
	data = append(data, "!/"...)
	for _, c := range []byte(name) {
		switch c {
		case '/':
			data = append(data, c)
		case '\n', '\r':
			data = append(data, "[[:cntrl:]]"...)
		default:
			data = append(data, '\\', c)
		}
	}
	return append(data, '\n')
}

func isExclusion(line []byte) bool {
	name, ok := bytes.CutPrefix(line, []byte("!/"))
	name = bytes.ReplaceAll(bytes.TrimSuffix(name, []byte("\n")), []byte("[[:cntrl:]]"), []byte("/"))
	for ok = ok && len(name) > 0; ok && len(name) > 0; name = name[1:] {
		if name[0] != '/' {
			ok = name[0] == '\\' && len(name) > 1
			name = name[min(1, len(name)-1):]
		}
	}
	return ok
}

// land returns nil if all the lines are ours.
func (patternsView) land(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return []byte{}, nil
	}
	var own []byte
	for line := range bytes.Lines(data) {
		if string(line) != everything && !isExclusion(line) {
			own = append(own, line...)
		}
	}
	return own, nil
}

// madeUp is a file that the host lacks, for as long as it is wanted.
type madeUp struct {
	*worktree
	name, text string
	wanted     func() bool
}

func (m madeUp) applies() bool             { return !m.files().exists(m.name) && m.wanted() }
func (madeUp) land([]byte) ([]byte, error) { return nil, nil }

func (m madeUp) show() (*rendering, error) {
	if !m.applies() {
		return nil, nil
	}
	return &rendering{withContent(m.madeUpAttr(m.name), []byte(m.text)), []byte(m.text)}, nil
}

// alternates lets the inside borrow only objects that it sees: the next start would show it whatever this names.
type alternates struct {
	set  *Set
	name string
}

func (alternates) applies() bool             { return true }
func (alternates) show() (*rendering, error) { return nil, nil }

func (a alternates) land(data []byte) ([]byte, error) {
	dir := path.Dir(path.Dir(a.name))
	before, _ := gitindex.ReadFile(&a.set.files, a.name, gitconfig.MaxSize) // Without it, every line is new.
	known := strings.Split(string(before), "\n")
	for line := range strings.SplitSeq(string(data), "\n") {
		lenders := objectdb.ParseAlternates(dir, []byte(line))
		if len(lenders) > 0 && !slices.Contains(known, line) && (!path.IsAbs(line) || !a.set.files.holds(lenders[0])) {
			return nil, a.set.refuse("%s can only be given the full path of objects in the workspace, not %s", a.name, line)
		}
	}
	return append([]byte{}, data...), nil
}

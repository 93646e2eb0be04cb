package gitview

import (
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/history"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
	"github.com/mirage-mount/mirage-mount/internal/git/pack"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// A packView is how one of the host's packs is shown. One with nothing to hide is shown as it is. Any other
// has a filtered copy, under a name of its own, since git expects a name to keep its content.
type packView struct {
	source *objectdb.Pack
	// stem is the host's path that it is shown at, without the extension.
	stem string
	// dropped holds the fate of each object that is not kept.
	dropped map[object.ID]fate
}

// reviewPacks works out the view of each pack that is new, or of all if the scan has learned anything.
func (r *repo) reviewPacks(learned bool) {
	before, v := r.packs, r.verdict.Load()
	r.packs = map[string]*packView{}
	for _, p := range r.db.Packs {
		view := before[p.Path]
		if view == nil || view.source != p || learned || r.packsJudgedBy != v {
			view = r.viewOf(p, v)
		}
		r.packs[p.Path] = view
		if old := before[p.Path]; old == nil && len(view.dropped) > 0 || old != nil && old.stem != view.stem {
			r.announcePack(view)
			r.announcePack(old)
		}
	}
	for name, old := range before {
		if r.packs[name] == nil && len(old.dropped) > 0 {
			r.announcePack(old)
		}
	}
	r.packsJudgedBy = v
}

func (r *repo) announcePack(view *packView) {
	if view != nil {
		r.set.announce(view.stem+".pack", view.stem+".idx")
	}
}

func (r *repo) viewOf(p *objectdb.Pack, v *verdict) *packView {
	view := &packView{source: p, stem: p.Path, dropped: map[object.ID]fate{}}
	if unnamed := r.scan.Packs[history.PackName(p)]; len(unnamed) > 0 && !r.wasSent(p) {
		for _, id := range unnamed {
			if r.knownFate(id) == leftOut {
				view.dropped[id] = leftOut
			}
		}
	}
	for id := range v.withheld {
		if _, has := p.Find(id); has {
			view.dropped[id] = replaced
		}
	}
	if len(view.dropped) == 0 {
		return view
	}
	sum := sha256.New()
	io.WriteString(sum, memoryFormat+string(p.Checksum())) //nolint:errcheck // a hash takes all
	for _, id := range slices.Sorted(maps.Keys(view.dropped)) {
		sum.Write(append([]byte(id), byte(view.dropped[id])))
	}
	view.stem = path.Join(path.Dir(p.Path), "pack-"+object.ID(sum.Sum(nil)[:r.db.Format.Size()]).String())
	return view
}

func (r *repo) wasSent(p *objectdb.Pack) bool {
	own, ok := r.set.stores.Load(path.Dir(path.Dir(p.Path)))
	return ok && own.(*store).arrivals().has(wasSent, "pack/"+path.Base(p.Path)+".pack")
}

// shownAt returns the pack that is shown at a stem, or nil. The caller holds r.mu.
func (r *repo) shownAt(stem string) *packView {
	for _, view := range r.packs {
		if view.stem == stem {
			return view
		}
	}
	return nil
}

// packParts are the files beside a pack. All but the first three describe it by offset or by position.
var packParts = []string{".pack", ".idx", ".promisor", ".keep", ".rev", ".bitmap", ".mtimes"}

func (view *packView) parts() []string {
	if len(view.dropped) > 0 {
		return packParts[:3]
	}
	return packParts
}

func (s *store) listPacks(onHost []string) (names []string, err error) {
	r := s.repo
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.refresh(); err != nil {
		return nil, err
	}
	for _, name := range onHost {
		ext := path.Ext(name)
		view := r.packs[s.hostName("pack/"+strings.TrimSuffix(name, ext))]
		if view == nil && ext == ".pack" {
			r.missed[s.hostName("pack/"+name)] = true
		}
		if view != nil && slices.Contains(view.parts(), ext) {
			names = append(names, path.Base(view.stem)+ext)
		}
	}
	return names, nil
}

func (s *store) showPack(stem, ext string) (shown, error) {
	if !slices.Contains(packParts, ext) {
		return shown{}, syscall.ENOENT
	}
	r, name := s.repo, s.hostName(stem)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.ensure(); err != nil {
		return shown{}, err
	}
	if r.shownAt(name) == nil && r.packs[name] == nil && s.set.files.exists(name+ext) {
		if err := r.refresh(); err != nil {
			return shown{}, err
		}
		if r.packs[name] == nil {
			r.missed[name+ext] = true
		}
	}
	view := r.shownAt(name)
	if view == nil || !slices.Contains(view.parts(), ext) {
		return shown{}, syscall.ENOENT
	}
	found, err := s.asItIs("pack/" + path.Base(view.source.Path) + ext)
	if err != nil || len(view.dropped) == 0 || ext == ".promisor" {
		return found, err
	}
	copied := filepath.Join(r.filteredDir(), path.Base(view.source.Path)+"-"+path.Base(view.stem))
	info, err := os.Stat(copied + ext)
	if err != nil {
		if err := r.filter(view, copied); err != nil {
			return shown{}, s.set.refuse("cannot take the hidden files out of %s.pack: %v", view.source.Path, err)
		}
		if info, err = os.Stat(copied + ext); err != nil {
			return shown{}, err
		}
	}
	r.touchFiltered()
	found.files, found.name = afero.NewOsFs(), copied+ext
	found.attr = withIdentity(found.attr, []byte(view.stem), info.Size())
	return found, nil
}

func (r *repo) filteredDir() string { return r.set.statePath("packs", r.dir) }

func (r *repo) touchFiltered() {
	r.touched.Do(func() { _ = os.Chtimes(r.filteredDir(), time.Time{}, time.Now()) }) // It only puts off the sweep.
}

// filter writes the copy of a pack. Two processes that do so at once write the same bytes.
func (r *repo) filter(view *packView, copied string) error {
	dir := filepath.Dir(copied)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	r.sweepFiltered()
	var standIns []pack.Extra
	for _, id := range slices.Sorted(maps.Keys(view.dropped)) {
		if view.dropped[id] == replaced {
			standIns = append(standIns, pack.Extra{ID: id, Content: standIn(id)})
		}
	}
	file, err := os.CreateTemp(dir, ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	index, _, err := pack.Filter(file, view.source.Pack, func(id object.ID) bool { return view.dropped[id] == kept }, standIns)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), copied+".pack"); err != nil {
		return err
	}
	return state.ReplaceFile(copied+".idx", index, 0o600)
}

// sweepFiltered removes the copies that we do not show, unless they are new. Another process that wants one makes it again.
func (r *repo) sweepFiltered() {
	sweep(filepath.Dir(r.filteredDir()))
	entries, _ := os.ReadDir(r.filteredDir())
	for _, entry := range entries {
		stem := strings.TrimSuffix(entry.Name(), path.Ext(entry.Name()))
		inUse := slices.ContainsFunc(slices.Collect(maps.Values(r.packs)), func(v *packView) bool { return strings.HasSuffix(stem, path.Base(v.stem)) })
		if info, err := entry.Info(); err == nil && !inUse && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(r.filteredDir(), entry.Name())) // The next sweep tries again.
		}
	}
}

package gitview

import (
	"cmp"
	"crypto"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/history"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

const (
	// memoryFormat changes with what a scan stores.
	memoryFormat = "1"
	// worthSaving is the number of objects that is slower to scan again than to store.
	worthSaving = 200
	// quickScan is the size of the indexes of packs that take well under a second to scan.
	quickScan = 2 << 20
	// progressEvery is also how long a scan takes before it is worth a word.
	progressEvery = 500 * time.Millisecond
)

// A repo is a git directory with objects of its own, and what is known of its history.
type repo struct {
	set *Set
	dir string
	// verdict is nil until the first scan has ended.
	verdict   atomic.Pointer[verdict]
	worktrees sync.Map // by git directory
	ruled     atomic.Pointer[ruling]
	started   atomic.Bool

	mu     sync.Mutex
	closed bool
	// The scan holds for one ruling.
	ruling *ruling
	judge  history.Judge
	db     *objectdb.DB
	scan   *history.Scan
	// saved is the scan's count of changes when it was last stored.
	saved int
	// looked holds the stamps of the directories and indexes that the scan has taken in.
	looked map[string]stamp
	// stale is set if the inside has added to history since.
	stale bool
	// sent holds the blobs that the inside gave the host, and spared those that it has been shown despite a covered name.
	sent, spared map[object.ID]bool
	awaited      map[object.ID]map[history.Place][]object.ID
	// missed holds the paths that the inside was told are missing, though the host has them.
	missed map[string]bool
	// packs is by the host's path, and holds for one verdict.
	packs         map[string]*packView
	packsJudgedBy *verdict
	touched       sync.Once
	// large holds the withheld objects of git-lfs, for one verdict.
	large         map[string]bool
	largeJudgedBy *verdict
}

// A ruling is the rules as they apply to the names in one repository.
type ruling struct {
	*Rules
	judge history.Judge
	// memory is where the scan is kept.
	memory string
}

func (s *Set) repoAt(dir string) *repo {
	if known, ok := s.repos.Load(dir); ok {
		return known.(*repo)
	}
	stored, _ := s.repos.LoadOrStore(dir, &repo{
		set: s, dir: dir, sent: map[object.ID]bool{}, missed: map[string]bool{}, awaited: map[object.ID]map[history.Place][]object.ID{},
	})
	return stored.(*repo)
}

func (r *repo) at(gitDir string) gitindex.Repo {
	return gitindex.Repo{Files: &r.set.files, GitDir: gitDir, CommonDir: r.dir}
}

func (r *repo) format() crypto.Hash { return r.at(r.dir).Format() }

// rules returns nil before there are any.
func (r *repo) rules() *ruling {
	rules, known := r.set.rules.Load(), r.ruled.Load()
	if rules == nil {
		return nil
	}
	if known != nil && known.ID == rules.ID {
		return known
	}
	tops := r.set.mainWorktrees(r)
	key := slices.Concat([]string{memoryFormat, rules.ID, r.dir}, tops)
	for _, f := range r.set.files.views.All() {
		if slices.ContainsFunc(tops, f.overlaps) {
			key = append(key, f.prefix, f.root)
		}
	}
	r.ruled.CompareAndSwap(known, &ruling{rules, func(name string, dir bool) (cover history.Cover) {
		for _, top := range tops {
			cover |= r.set.cover(rules, strings.TrimSuffix(top, "/")+"/"+name, dir)
		}
		return cover
	}, r.set.statePath("scans", key...)})
	return r.ruled.Load()
}

// ensure makes sure that there is a verdict under the present rules. The caller holds r.mu.
func (r *repo) ensure() error {
	if r.scan != nil && r.ruling == r.rules() {
		return nil
	}
	return r.refresh()
}

// keepUp takes in what the inside has added.
func (r *repo) keepUp() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stale {
		return r.refresh()
	}
	return r.ensure()
}

func (r *repo) lookAgain() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refresh()
}

// verdictSoon returns the verdict, unless that would take long. It is then worked out meanwhile, and announced.
func (r *repo) verdictSoon() *verdict {
	if v := r.verdict.Load(); v != nil && v.ruling == r.rules() {
		return v
	}
	if r.isQuick() {
		_ = r.keepUp() // A read of objects will tell.
	} else if r.started.CompareAndSwap(false, true) {
		go func() { _ = r.keepUp() }()
	}
	return r.verdict.Load()
}

func (r *repo) isQuick() bool {
	if _, err := os.Stat(r.rules().memory); err == nil {
		return true
	}
	var size int64
	for _, dir := range objectdb.WithAlternates(&r.set.files, path.Join(r.dir, "objects")) {
		names, _ := objectdb.Names(&r.set.files, path.Join(dir, "pack"))
		for _, name := range names {
			if path.Ext(name) == ".idx" {
				size += r.set.files.stamp(path.Join(dir, "pack", name)).size
			}
		}
	}
	return size < quickScan
}

// refresh takes in all that is new. The caller holds r.mu.
func (r *repo) refresh() error {
	before := r.scan
	if err := r.begin(); err != nil {
		return err
	}
	r.stale = false
	r.set.ledger.catchUp()
	seen, covered := r.scan.Unsaved(), r.scan.Covered

	// Git writes objects before what names them, and packs them before it removes the loose ones.
	indexErr := r.takeIndexes()
	loose, looseErr := r.newLoose()
	packsErr := r.db.Reload()
	stopProgress := r.showProgress()
	scanErr := r.scan.Update(r.set.closing, loose)
	stopProgress()
	if err := r.set.closing.Err(); err != nil {
		r.scan = nil
		return err
	}
	refsErr := r.takeRefs()
	if problem := cmp.Or(indexErr, looseErr, packsErr, scanErr, refsErr); problem != nil {
		r.set.note("a part of %s cannot be checked for hidden files, so git inside does not see it: %v", r.dir, problem)
	}

	learned := r.scan.Unsaved() != seen || r.scan.Covered != covered
	if err := r.decide(learned || r.scan != before); err != nil {
		r.scan = nil
		return r.set.refuse("cannot record what is hidden in the history of %s: %v", r.dir, err)
	}
	r.announceMissed(learned)
	if r.scan.Covered != r.saved || r.scan.Unsaved()-seen > worthSaving {
		r.save()
	}
	return nil
}

// begin starts from what an earlier run remembered, if the rules are new to this one.
func (r *repo) begin() error {
	ruling := r.rules()
	switch {
	case r.closed || ruling == nil:
		return syscall.EACCES
	case r.scan != nil && r.ruling == ruling && r.db.Format == r.format():
		return nil
	}
	settings, _ := r.at(r.dir).Settings()
	if name := gitconfig.Last(settings, "extensions", "objectformat"); !slices.Contains([]string{"", "sha1", "sha256"}, name) {
		return r.set.refuse("%s has the object format %q, in which hidden files cannot be found: work on it outside", r.dir, name)
	}
	if r.db != nil {
		r.db.Close()
	}
	r.ruling, r.judge, r.db = ruling, ruling.judge, objectdb.New(&r.set.files, path.Join(r.dir, "objects"), r.format())
	r.looked, r.spared, r.packs, r.saved = map[string]stamp{}, map[object.ID]bool{}, map[string]*packView{}, 0
	r.scan = history.New(r.db, r.judge)
	r.scan.Vouched = func(id object.ID) bool { return r.sent[id] }
	if data, err := os.ReadFile(ruling.memory); err == nil {
		r.scan.Load(data)
		_ = os.Chtimes(ruling.memory, time.Time{}, time.Now()) // It only puts off the sweep.
	}
	_ = r.db.Reload() // The next one reports.
	return nil
}

// hasChanged reports whether a file may differ from when it was last asked about.
func (r *repo) hasChanged(name string) bool {
	now, before := r.set.files.stamp(name), r.looked[name]
	if r.looked[name] = now; !now.isSettled() {
		r.looked[name] = stamp{size: -1}
	}
	return now != before
}

// reloadPacks keeps the objects readable after the host has repacked them.
func (r *repo) reloadPacks() error {
	if slices.ContainsFunc(r.db.Packs, func(p *objectdb.Pack) bool { return !r.set.files.exists(p.Path + ".pack") }) {
		return r.refresh()
	}
	return nil
}

func (r *repo) newLoose() (ids []object.ID, err error) {
	for _, dir := range objectdb.WithAlternates(&r.set.files, r.db.Dirs[0]) {
		folders, listErr := objectdb.Names(&r.set.files, dir)
		err = cmp.Or(err, listErr)
		for _, folder := range folders {
			if !isFanout(folder) || !r.hasChanged(path.Join(dir, folder)) {
				continue
			}
			names, listErr := objectdb.Names(&r.set.files, path.Join(dir, folder))
			err = cmp.Or(err, listErr)
			for _, name := range names {
				if id, ok := object.ParseID(folder + name); ok {
					ids = append(ids, id)
				}
			}
		}
	}
	return ids, err
}

func (r *repo) takeIndexes() (problem error) {
	for _, w := range r.allWorktrees() {
		t := w.tracked()
		if problem = cmp.Or(problem, t.err); t.index != nil && r.looked[w.indexPath()] != t.stamp {
			r.looked[w.indexPath()] = t.stamp
			problem = cmp.Or(problem, r.scan.AddIndex(t.index))
		}
	}
	return problem
}

// takeRefs looks for references to trees and blobs, but only if there is one that nothing else names.
func (r *repo) takeRefs() error {
	if !r.scan.HasStrays() {
		return nil
	}
	var ids []object.ID
	var problem error
	for _, w := range r.allWorktrees() {
		all, err := w.refs()
		problem = cmp.Or(problem, err)
		for _, ref := range all {
			if len(ref.ID) == r.db.Format.Size() && !r.set.ledger.has(wasWithheld, string(ref.ID)) {
				ids = append(ids, ref.ID)
			}
		}
	}
	return cmp.Or(problem, r.scan.AddRefs(ids))
}

func (r *repo) showProgress() (stop func()) {
	report, scan := r.set.opts.Progress, r.scan
	if report == nil {
		return func() {}
	}
	ended, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for shown := false; ; shown = true {
			select {
			case <-time.After(progressEvery):
				report(scan.Done.Load(), max(scan.Total.Load(), scan.Done.Load()+1))
			case <-ended:
				if shown {
					report(scan.Total.Load(), scan.Total.Load())
				}
				return
			}
		}
	}()
	return func() {
		close(ended)
		<-stopped
	}
}

// save only makes the next start faster, but for a blob that an index alone has named: that would be left out instead of replaced.
func (r *repo) save() {
	r.saved = r.scan.Covered
	data, err := r.scan.Encode()
	dir := filepath.Dir(r.ruling.memory)
	if errors.Join(err, os.MkdirAll(dir, 0o700)) == nil {
		sweep(dir)
		_ = state.ReplaceFile(r.ruling.memory, data, 0o600)
	}
}

// keepFor is how long a scan or a filtered pack is kept unused.
const keepFor = 14 * 24 * time.Hour

func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepFor {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name())) // The next sweep tries again.
		}
	}
}

// A fate is what the inside gets for one of the host's objects.
type fate uint8

const (
	kept fate = iota
	replaced
	leftOut
)

func (r *repo) fateOf(s *store, item string, id object.ID) (fate, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wasScanned := r.scan != nil
	if err := r.ensure(); err != nil {
		return leftOut, err
	}
	if f := r.knownFate(id); f != leftOut {
		return f, nil
	}
	if wasScanned {
		if err := r.refresh(); err != nil {
			return leftOut, err
		}
	}
	f := r.knownFate(id)
	if f == leftOut && s.arrivals().has(wasSent, item) {
		return kept, nil
	}
	if f == leftOut {
		r.missed[s.hostName(item)] = true
	}
	return f, nil
}

func (r *repo) knownFate(id object.ID) fate {
	switch {
	case r.verdict.Load().withheld[id]:
		return replaced
	case len(id) == r.db.Format.Size() && (r.scan.Named(id) || r.spared[id]):
		return kept
	}
	return leftOut
}

// announceMissed tells of the files that may have come into sight.
func (r *repo) announceMissed(learned bool) {
	var names []string
	maps.DeleteFunc(r.missed, func(name string, _ bool) bool {
		id, isLoose := object.ParseID(path.Base(path.Dir(name)) + path.Base(name))
		if isLoose && (!learned || r.knownFate(id) == leftOut) || !isLoose && !r.set.files.exists(strings.TrimSuffix(name, path.Ext(name))+".idx") {
			return false
		}
		names = append(names, name)
		return true
	})
	r.set.announce(names...)
	r.reviewPacks(learned)
}

func (r *repo) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.scan != nil && r.scan.Unsaved() > worthSaving {
		r.save()
	}
	r.release()
}

// forget follows the removal of the repository.
func (r *repo) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ruling != nil {
		_ = errors.Join(os.RemoveAll(r.ruling.memory), os.RemoveAll(r.filteredDir())) // Else a sweep takes them.
	}
	r.release()
}

func (r *repo) release() {
	if r.db != nil {
		r.db.Close()
	}
	r.closed, r.scan = true, nil
}

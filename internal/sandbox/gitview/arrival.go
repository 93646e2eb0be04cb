package gitview

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto"
	"errors"
	"io"
	"maps"
	"path"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/history"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
	"github.com/mirage-mount/mirage-mount/internal/git/pack"
)

var (
	errWrongHash   = errors.New("its content does not have the hash that its name says")
	errStandInCopy = errors.New("it is a copy of a stand-in")
)

// An arrival is objects that the inside has sent, with the IDs that we worked out.
type arrival struct {
	// kinds lacks the stand-ins, for which standIns has the blobs that they stand for.
	kinds    map[object.ID]object.Kind
	standIns []object.ID
	read     func(object.ID) ([]byte, error)
}

func (a *arrival) add(id object.ID, kind object.Kind, start []byte) {
	if hidden, ok := standsFor(start, len(id)); ok && kind == object.Blob {
		a.standIns = append(a.standIns, hidden)
	} else {
		a.kinds[id] = kind
	}
}

func (s *store) landLoose(item string, id object.ID) error {
	snapshot, err := s.snapshot(item)
	if err != nil {
		return err
	}
	defer s.discard(snapshot)
	a, err := s.readLoose(snapshot, id)
	if err != nil {
		return err
	}
	// Git loosens the stand-ins that it repacks, under the IDs of their blobs, and those stay private. It stores a copy of
	// one when it merges two, and would go on to write the hidden file. Here it can still stop with nothing changed.
	if len(a.standIns) > 0 && a.standIns[0] != id {
		return errors.Join(errStandInCopy, s.set.refuse("git in %s needs the content of a hidden file, "+
			"as for a merge in which both sides changed it: do that outside", s.repo.dir))
	}
	packed, err := s.repo.admit(a)
	switch {
	case err != nil || len(a.standIns) > 0:
		return err
	case packed[id] != "":
		_ = s.set.files.Chtimes(packed[id], time.Time{}, time.Now()) // As git would, against a prune. It may be another user's.
		return s.arrivals().add(factOf(wasSent, item))
	}
	return s.install(snapshot, item)
}

func (s *store) readLoose(name string, id object.ID) (*arrival, error) {
	file, err := s.set.files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stream := bufio.NewReader(file)
	loose, err := object.OpenLoose(stream)
	if err != nil {
		return nil, err
	}
	kept := &firstBytes{limit: pack.StartSize}
	if loose.Kind != object.Blob {
		if kept.limit = object.MaxSize; loose.Size > object.MaxSize {
			return nil, object.ErrTooLarge
		}
	}
	sum := object.NewHash(formatOf(len(id)), loose.Kind, loose.Size)
	if _, err := loose.WriteTo(io.MultiWriter(sum, kept)); err != nil {
		return nil, err
	}
	if _, err := stream.ReadByte(); err == nil {
		return nil, object.ErrDamaged
	}
	a := &arrival{kinds: map[object.ID]object.Kind{}, read: func(object.ID) ([]byte, error) { return kept.data, nil }}
	if a.add(id, loose.Kind, kept.data); len(a.standIns) == 0 && object.ID(sum.Sum(nil)) != id {
		return nil, errWrongHash
	}
	return a, nil
}

func formatOf(idSize int) crypto.Hash {
	if idSize == crypto.SHA256.Size() {
		return crypto.SHA256
	}
	return crypto.SHA1
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct {
	data  []byte
	limit int
}

func (f *firstBytes) Write(p []byte) (int, error) {
	f.data = append(f.data, p[:min(len(p), f.limit-len(f.data))]...)
	return len(p), nil
}

// landPack waits for both the pack and its index, though it reads no more of that than which pack it is for.
func (s *store) landPack(stem string) error {
	index, hasIndex := s.findPrivate(stem + ".idx")
	data, hasPack := s.findPrivate(stem + ".pack")
	if !hasIndex || !hasPack {
		return nil
	}
	format := s.repo.format()
	if named, ok := object.ParseID(stem[strings.LastIndexByte(stem, '-')+1:]); ok {
		format = formatOf(len(named)) // The settings of a clone may come last.
	}
	checksum := tail(data, format.Size(), 0)
	if checksum == nil || !bytes.Equal(checksum, tail(index, format.Size(), format.Size())) {
		return pack.ErrDamaged
	}
	landedAs, done := s.landedAs[string(checksum)]
	if !done {
		var err error
		if landedAs, err = s.addPack(stem, format); err != nil {
			return err
		}
		s.landedAs[string(checksum)] = landedAs
	}
	if _, promises := s.findPrivate(stem + ".promisor"); !promises || landedAs == "" {
		return nil
	}
	return s.add(landedAs+".promisor", nil)
}

// tail returns size bytes of a file, which end skip bytes before it does.
func tail(of shown, size, skip int) []byte {
	file, err := of.files.Open(of.name)
	if err != nil {
		return nil
	}
	defer file.Close()
	data := make([]byte, size)
	if n, _ := file.ReadAt(data, of.attr.Size-int64(size+skip)); n < size {
		return nil
	}
	return data
}

// addPack gives the host a pack of the objects that it lacks, if there are any, and returns its name.
func (s *store) addPack(stem string, format crypto.Hash) (string, error) {
	snapshot, err := s.snapshot(stem + ".pack")
	if err != nil {
		return "", err
	}
	defer s.discard(snapshot)
	mapping, err := objectdb.Map(&s.set.files, snapshot)
	if err != nil {
		return "", err
	}
	defer mapping.Close()
	a := &arrival{kinds: map[object.ID]object.Kind{}}
	p, index, err := pack.Verify(mapping.Data, format, a.add)
	if err != nil {
		return "", err
	}
	var reader pack.Reader
	a.read = func(id object.ID) ([]byte, error) {
		offset, _ := p.Find(id)
		_, content, err := reader.Read(p, offset)
		return content, err
	}
	if _, err := s.repo.admit(a); err != nil || len(a.kinds) == 0 {
		return "", err
	}

	checksum := p.Checksum()
	if len(a.kinds) < p.Len() {
		snapshot, err = s.set.files.writeTemporary(path.Dir(snapshot), objectMode, func(to afero.File) (err error) {
			index, checksum, err = pack.Filter(to, p, func(id object.ID) bool { return a.kinds[id] != 0 }, nil)
			return err
		})
		if err != nil {
			return "", err
		}
		defer s.discard(snapshot)
	}
	name := "pack/pack-" + checksum.String()
	if err := s.sync(snapshot); err != nil {
		return "", err
	}
	if err := s.install(snapshot, name+".pack"); err != nil {
		return "", err
	}
	return name, s.add(name+".idx", index)
}

func (s *store) sync(name string) error {
	file, err := s.set.files.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// add gives the host a file of our own making.
func (s *store) add(item string, data []byte) error {
	name, err := s.set.files.writeTemporary(s.hostName(parentOf(item)), objectMode, with(data))
	if err != nil {
		return err
	}
	defer s.discard(name)
	if err := s.sync(name); err != nil {
		return err
	}
	return s.install(name, item)
}

// admit checks an arrival, and takes out of it what the host has already. Of those, it returns the packs of the packed ones.
func (r *repo) admit(a *arrival) (packed map[object.ID]string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	isLoneBlobOrTree := len(a.kinds) == 1 && len(a.standIns) == 0
	for _, kind := range a.kinds {
		isLoneBlobOrTree = isLoneBlobOrTree && kind != object.Commit
	}
	if isLoneBlobOrTree {
		err = cmp.Or(r.ensure(), r.reloadPacks())
	} else {
		err = r.refresh()
	}
	if err != nil {
		return nil, err
	}
	for _, hidden := range a.standIns {
		if !r.db.Has(hidden) {
			return nil, r.set.refuse("%s would need the content of a hidden file: do that clone or push outside", r.dir)
		}
	}
	if err := r.checkMoves(a); err != nil {
		return nil, err
	}
	packed = map[object.ID]string{}
	vouches := false // for a blob whose commit came first
	maps.DeleteFunc(a.kinds, func(id object.ID, kind object.Kind) bool {
		if p, _ := r.db.Find(id); p != nil {
			packed[id] = p.Path + ".pack"
		}
		if packed[id] != "" || r.db.Has(id) {
			return true
		}
		if kind == object.Blob {
			r.sent[id], vouches = true, vouches || r.scan.Blobs[id].Cover == history.Soft
		}
		r.stale = r.stale || kind != object.Blob
		return false
	})
	if vouches {
		err = r.decide(true)
	}
	return packed, err
}

// checkMoves refuses a commit that gives a withheld blob a name under which the host would show it. A commit
// may come before its trees, and then they are checked when they come.
func (r *repo) checkMoves(a *arrival) error {
	if r.set.ledger.isEmpty() {
		return nil // Nothing was ever withheld.
	}
	reader := r.db.Reader()
	read := func(id object.ID, kind object.Kind) ([]byte, error) {
		if a.kinds[id] == kind {
			return a.read(id)
		}
		return reader.Content(id, kind)
	}
	links := func(id object.ID) (object.Links, error) {
		content, err := read(id, object.Commit)
		if err != nil {
			return object.Links{}, err
		}
		return object.ParseCommit(content)
	}
	search := history.Search{
		Visit: r.admitName,
		Tree: func(id object.ID) ([]object.Entry, error) {
			content, err := read(id, object.Tree)
			entries, _ := object.ParseTree(content, formatOf(len(id))) // Git reads no further than we do.
			return entries, err
		},
	}
	for id, kind := range a.kinds {
		if kind == object.Blob || r.scan.Named(id) && kind == object.Commit {
			continue
		}
		places := r.placesOf(id)
		if kind == object.Commit {
			commit, err := links(id)
			if err != nil {
				return err
			}
			top := history.Place{Tree: commit.Tree}
			places = map[history.Place][]object.ID{top: nil}
			for _, parent := range commit.Parents {
				if earlier, err := links(parent); err == nil {
					places[top] = append(places[top], earlier.Tree)
				}
			}
		}
		for at, earlier := range places {
			if err := search.Changes(at, earlier); err != nil {
				return err
			}
		}
	}
	for at, earlier := range search.Missing {
		if r.awaited[at.Tree] == nil {
			r.awaited[at.Tree] = map[history.Place][]object.ID{}
		}
		r.awaited[at.Tree][at] = earlier
	}
	return nil
}

// placesOf returns where commits want a tree that was missing, with its earlier versions if those are known.
func (r *repo) placesOf(tree object.ID) map[history.Place][]object.ID {
	places := map[history.Place][]object.ID{}
	for _, name := range r.scan.Missing[tree] {
		places[history.Place{Tree: tree, Path: name}] = nil
	}
	maps.Copy(places, r.awaited[tree])
	return places
}

// admitName refuses a name for a withheld blob that is less strict than those it has.
func (r *repo) admitName(name string, e object.Entry) error {
	if r.set.ledger.has(isStandIn, string(e.ID)) {
		return r.set.refuse("git would record the stand-in for a hidden file as %s: do that merge or copy outside", name)
	}
	if !r.isGuarded(e.ID) {
		return nil
	}
	known, isCovered := r.scan.Blobs[e.ID]
	cover := history.CoverOf(r.judge, name, e.Mode)
	if cover&history.Firm != 0 || cover != 0 && (!isCovered || known.Cover&history.Soft != 0) {
		return nil
	}
	return r.set.refuse("git would give the content of a hidden file the name %s, which is not hidden: do that outside", name)
}

// isGuarded reports whether a blob is withheld here, or was elsewhere in the workspace and has no visible name here.
func (r *repo) isGuarded(id object.ID) bool {
	if r.verdict.Load().withheld[id] {
		return true
	}
	return !r.spared[id] && !r.sent[id] && !r.scan.Named(id) && r.set.ledger.has(wasWithheld, string(id))
}

package gitview

import (
	"path"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

// objectsKind is git's own directory of objects.
type objectsKind struct{}

var gitObjects storeKind = objectsKind{}

func (objectsKind) isShared(item string) bool {
	return item == "" || item == "pack" || item == "info" || isFanout(item)
}

func looseID(item string) (object.ID, bool) {
	folder, name, _ := strings.Cut(item, "/")
	if !isFanout(folder) || !isHex(name) {
		return "", false
	}
	return object.ParseID(folder + name)
}

// packPart splits the name of a pack's file. Git gives one a leading dot for as long as it may yet be dropped.
func packPart(item string) (stem, ext string, ok bool) {
	ext = path.Ext(item)
	stem = strings.TrimSuffix(item, ext)
	name, inPacks := strings.CutPrefix(stem, "pack/")
	return stem, ext, inPacks && ext != "" && !strings.Contains(name, "/") && !strings.HasPrefix(name, ".") && !strings.HasPrefix(name, "tmp_")
}

func (objectsKind) isObject(item string) bool {
	_, isLoose := looseID(item)
	_, ext, isPart := packPart(item)
	return isLoose || isPart && (ext == ".pack" || ext == ".idx" || ext == ".promisor")
}

func (objectsKind) show(s *store, item string) (shown, error) {
	if id, ok := looseID(item); ok {
		return s.showLoose(item, id)
	}
	if stem, ext, ok := packPart(item); ok {
		return s.showPack(stem, ext)
	}
	// These hold only commits and the names of packs.
	if item == "info/packs" || strings.HasPrefix(item, "info/commit-graph") && path.Ext(item) != ".lock" {
		return s.asItIs(item)
	}
	return shown{}, syscall.ENOENT
}

func (s *store) showLoose(item string, id object.ID) (shown, error) {
	found, err := s.asItIs(item)
	if err != nil {
		return shown{}, err
	}
	switch fate, err := s.repo.fateOf(s, item, id); {
	case err != nil:
		return shown{}, err
	case fate == leftOut:
		return shown{}, syscall.ENOENT
	case fate == replaced:
		found.files, found.data = nil, object.EncodeLoose(object.Blob, standIn(id))
		found.attr = withIdentity(found.attr, []byte(marker), int64(len(found.data)))
	}
	return found, nil
}

// isWithheld reports whether a private file has turned out to hold a withheld blob, as after a fetch.
func (s *store) isWithheld(item string) bool {
	id, isLoose := looseID(item)
	v := s.repo.verdict.Load()
	return isLoose && v != nil && v.withheld[id] && s.set.files.exists(s.hostName(item))
}

func (objectsKind) list(s *store, item string, names []string) ([]string, error) {
	if item != "pack" || len(names) == 0 {
		return names, nil
	}
	return s.listPacks(names)
}

func (objectsKind) land(s *store, item string) error {
	if id, ok := looseID(item); ok {
		return s.landLoose(item, id)
	}
	stem, _, _ := packPart(item)
	return s.landPack(stem)
}

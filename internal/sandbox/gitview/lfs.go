package gitview

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

// lfsKind is the directory of git-lfs. Its filter stores every file that it is run on, named by a commit
// or not. So an object is shown only to who knows its hash, and never listed.
type lfsKind struct{}

var lfsObjects storeKind = lfsKind{}

const (
	lfsHashSize = 2 * sha256.Size
	// maxPointerSize is from the specification of git-lfs.
	maxPointerSize = 1024
)

func (lfsKind) isShared(item string) bool {
	parts := strings.Split(item, "/")
	return item == "" || parts[0] == "objects" && len(parts) <= 3 && !slices.ContainsFunc(parts[1:], func(p string) bool { return !isFanout(p) })
}

func (lfsKind) isObject(item string) bool {
	hash := path.Base(item)
	return len(hash) == lfsHashSize && isHex(hash) && item == path.Join("objects", hash[:2], hash[2:4], hash)
}

func (k lfsKind) show(s *store, item string) (shown, error) {
	if !k.isObject(item) {
		return shown{}, syscall.ENOENT
	}
	found, err := s.asItIs(item)
	if err != nil {
		return shown{}, err
	}
	switch withheld, err := s.repo.withholdsLarge(path.Base(item)); {
	case err != nil:
		return shown{}, err
	case withheld:
		return shown{}, syscall.ENOENT
	}
	return found, nil
}

func (k lfsKind) list(s *store, item string, names []string) ([]string, error) {
	return slices.DeleteFunc(names, func(name string) bool {
		return !k.isShared(path.Join(item, name)) && !s.arrivals().has(wasSent, path.Join(item, name))
	}), nil
}

func (lfsKind) land(s *store, item string) error {
	snapshot, err := s.snapshot(item)
	if err != nil {
		return err
	}
	defer s.discard(snapshot)
	file, err := s.set.files.Open(snapshot)
	if err != nil {
		return err
	}
	defer file.Close()
	sum, start := sha256.New(), &firstBytes{limit: markerReach}
	if _, err := io.Copy(io.MultiWriter(sum, start), file); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != path.Base(item) {
		return errWrongHash
	}
	if hasMarker(start.data) {
		return s.set.refuse("the stand-in for a hidden file cannot be stored in %s", s.dir)
	}
	return s.install(snapshot, item)
}

// withholdsLarge reports whether a withheld blob points to an object of git-lfs.
func (r *repo) withholdsLarge(hash string) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.ensure(); err != nil {
		return true, err
	}
	if v := r.verdict.Load(); r.largeJudgedBy != v {
		reader := r.db.Reader()
		r.large, r.largeJudgedBy = map[string]bool{}, v
		for id := range v.withheld {
			content, _ := reader.Content(id, object.Blob) // One that is missing has told nobody a hash.
			if _, rest, ok := bytes.Cut(content, []byte("\noid sha256:")); ok && len(content) < maxPointerSize && len(rest) >= lfsHashSize {
				r.large[string(rest[:lfsHashSize])] = true
			}
		}
	}
	return r.large[hash], nil
}

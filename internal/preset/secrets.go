package preset

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func init() { Register(Secrets, secrets) }

const (
	// SecretNames holds the patterns that the secrets preset hides.
	SecretNames = `.env .env.* .env~ [#].env*[#] ..env*.sw? id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk .ssh/ .aws/ .netrc
		.git-credentials *.tfstate *.tfstate.backup`
	notSecret = `!.env.example !.env.sample !.env.template ` + ForeignDirs
	// ForeignDirs holds the exceptions for directories whose keys are nobody's secret.
	ForeignDirs = `!testdata/ !test-data/ !test_data/ !fixtures/ !__fixtures__/ ` + dependencyDirs

	// maxSpared is the size of the largest file that is compared with its blob.
	maxSpared = 32 << 20
)

func secrets(site Site) []ruleset.Layer {
	model := rules.PathRule{Effect: rules.Hide, Reason: "it may hold a secret", Source: Source(Secrets)}
	waiver := &trackedWaiver{ownWork: ownWork{site: site}, hostRepo: sync.OnceValues(site.hostRepo)}
	return []ruleset.Layer{{Paths: expand(model, SecretNames+" "+notSecret), Waiver: waiver}}
}

// IsSecrets reports whether a layer is that of the secrets preset.
func IsSecrets(layer ruleset.Layer) bool {
	return slices.ContainsFunc(layer.Paths, func(rule rules.PathRule) bool { return rule.Source == Source(Secrets) })
}

// OwnSecrets returns the test of whether the secrets preset, if it is among the layers, spares a file as the workspace's own work.
func OwnSecrets(layers []ruleset.Layer) func(path string, attr mounts.Attr) bool {
	for _, layer := range layers {
		if waiver, ok := layer.Waiver.(*trackedWaiver); ok {
			return waiver.made
		}
	}
	return func(string, mounts.Attr) bool { return false }
}

// trackedWaiver spares what a project commits on purpose, as many do a .env of defaults.
type trackedWaiver struct {
	ownWork
	hostRepo func() (gitindex.Repo, bool)
	indexes  memo[*gitindex.Index]
	blobIDs  memo[[]byte]
}

var _ ruleset.Waiver = (*trackedWaiver)(nil)

func (w *trackedWaiver) Waives(q ruleset.Query) bool {
	if w.site.Scratch(q.Path) {
		return true
	}
	attr, err := w.site.look(q.Path)
	absent := errors.Is(err, fs.ErrNotExist)
	switch {
	case err != nil && !absent:
		return false
	case !absent && w.made(q.Path, attr):
		return true
	}

	repo, ok := w.repoOf(q.Path)
	if !ok {
		return false
	}
	inner, _ := posix.Within(repo.WorkTree, q.Path)
	name, index := inner[1:], w.indexOf(repo)
	switch {
	case absent:
		return len(index.Lookup(name)) > 0 || index.HasBeneath(name) || isCheckingOut(repo)
	case attr.Mode.IsDir():
		return index.HasBeneath(name)
	}
	if len(index.Lookup(name)) == 0 {
		return w.hasMoved(repo, q.Path, attr)
	}
	id := w.blobID(q.Path, attr, index)
	isTracked := slices.ContainsFunc(index.Lookup(name), func(e gitindex.Entry) bool { return bytes.Equal(e.ID, id) })
	return isTracked && w.site.Discloses(q.Path, object.ID(id))
}

// hasMoved is true of a committed file that holds no secret, and whose directory has moved without git's knowledge.
func (w *trackedWaiver) hasMoved(repo gitindex.Repo, name string, attr mounts.Attr) bool {
	index, suffix := w.indexOf(repo), "/"+path.Base(name)
	for _, e := range index.Entries {
		if !strings.HasSuffix(e.Path, suffix) {
			continue
		}
		old := path.Join(repo.WorkTree, e.Path)
		if _, err := w.site.look(old); errors.Is(err, fs.ErrNotExist) && bytes.Equal(e.ID, w.blobID(name, attr, index)) {
			content, err := w.site.HostContent(name)
			return err == nil && standin.IsHarmless(name, content) && w.site.Discloses(old, object.ID(e.ID))
		}
	}
	return false
}

// isCheckingOut reports whether git is at work. A clone or a switch of branch writes the
// files first, and the index that lists them last.
func isCheckingOut(repo gitindex.Repo) bool {
	_, err := repo.Files.Stat(repo.IndexPath() + ".lock")
	return err == nil
}

// repoOf returns the repository whose working tree holds a file. Only the one that holds
// the project is read outside the workspace, so no file inside can point us at the host.
func (w *trackedWaiver) repoOf(name string) (gitindex.Repo, bool) {
	if repo, ok := gitindex.Find(w.site.Files, path.Dir(name)); ok && !w.site.Scratch(repo.WorkTree) {
		return repo, true
	}
	repo, ok := w.hostRepo()
	if _, inside := posix.Within(repo.WorkTree, path.Dir(name)); !ok || !inside {
		return gitindex.Repo{}, false
	}
	return repo, true
}

// indexOf returns the index, or an empty one if it cannot be read. Git replaces the file
// by renaming a new one over it, which the stamp shows.
func (w *trackedWaiver) indexOf(repo gitindex.Repo) *gitindex.Index {
	info, err := repo.Files.Stat(repo.IndexPath())
	if err != nil {
		return &gitindex.Index{}
	}
	attr := mounts.AttrOf(info)
	index, ok := w.indexes.get(repo.IndexPath(), attr)
	if !ok {
		if index, err = repo.Index(); err != nil {
			index = &gitindex.Index{}
		}
		w.indexes.put(repo.IndexPath(), attr, index)
	}
	return index
}

// blobID returns nil for what cannot be read, or holds a secret that no mask covers.
func (w *trackedWaiver) blobID(name string, attr mounts.Attr, index *gitindex.Index) []byte {
	if id, ok := w.blobIDs.get(name, attr); ok && len(id) == index.Hash.Size() {
		return id
	}
	content, err := w.blob(name, attr)
	if err != nil {
		return nil
	}
	id := index.BlobID(content)
	if settled(attr) {
		w.blobIDs.put(name, attr, id)
	}
	return id
}

func (w *trackedWaiver) blob(name string, attr mounts.Attr) ([]byte, error) {
	if attr.Mode&fs.ModeSymlink != 0 {
		text, err := w.site.Files.Readlink(name)
		return []byte(text), err
	}
	shown, err := gitindex.ReadFile(w.site.Files, name, maxSpared)
	if err != nil {
		return nil, err
	}
	if actual, err := w.site.HostContent(name); err == nil && standin.IsDotenv(name) && !bytes.Equal(actual, shown) {
		return actual, nil
	} else if !standin.IsHarmless(name, shown) {
		return nil, fs.ErrPermission
	}
	return shown, nil
}

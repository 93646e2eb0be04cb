package objectdb_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testgit"
)

func TestEveryObjectReadsAsItsID(t *testing.T) {
	testgit.Each(t, func(t *testing.T, git testgit.Git) {
		for format, packing := range map[string]string{"sha1": "-c pack.indexVersion=1 -c repack.useDeltaBaseOffset=false", "sha256": ""} {
			dir := t.TempDir()
			git.Sh(t, dir, `git init -q --object-format=`+format+` lender; cd lender; mkdir dir
				for i in 1 2 3 4 5; do seq $i 30000 >dir/file; git add .; git commit -qm $i; done; git tag -am tag v1
				git `+packing+` repack -qad; git clone -q --shared . ../borrower
				cd ../borrower; echo loose >dir/new; git add .; git commit -qm loose`)
			repo, _ := gitindex.At(afero.NewOsFs(), filepath.Join(dir, "borrower"))
			db, err := objectdb.Open(repo)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(db.Close)
			reader := db.Reader()
			for text := range strings.FieldsSeq(git.Sh(t, repo.WorkTree, `git cat-file --batch-all-objects --batch-check='%(objectname)'`)) {
				id, _ := object.ParseID(text)
				kind, content, err := reader.Read(id)
				if quick, _ := db.Kind(id); err != nil || quick != kind || object.Sum(db.Format, kind, content) != id {
					t.Errorf("%s: a %s or %s, %v", id, kind, quick, err)
				}
			}

			head, _ := object.ParseID(git.Sh(t, repo.WorkTree, "git rev-parse HEAD"))
			commit, err := reader.Commit(head)
			if err != nil || len(commit.Parents) != 1 {
				t.Fatal(commit, err)
			}
			entry, _, _ := reader.Lookup(commit.Tree, "dir/new")
			if content, err := reader.Blob(entry.ID); string(content) != "loose\n" {
				t.Errorf("dir/new holds %q, %v", content, err)
			}
			if _, found, err := reader.Lookup(commit.Tree, "dir/new/beneath"); found || err != nil {
				t.Error("found a name beneath a file", err)
			}
			if _, err := reader.Blob(object.Sum(db.Format, object.Blob, []byte("absent"))); !errors.Is(err, fs.ErrNotExist) {
				t.Error(err)
			}
		}
	})
}

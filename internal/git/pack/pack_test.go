package pack_test

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"os"
	"path/filepath"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/pack"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testgit"
)

const withDeltas = "git init -q; for i in 1 2 3 4 5 6; do seq $i 400 >file; git add .; git commit -qm $i; done\n"

func ignore(object.ID, object.Kind, []byte) {}

func TestGitAgreesWithVerifyAndFilter(t *testing.T) {
	testgit.Each(t, func(t *testing.T, git testgit.Git) {
		for _, flag := range []string{"", "--delta-base-offset"} {
			dir := t.TempDir()
			stem := filepath.Join(dir, "p-"+git.Sh(t, dir, withDeltas+"git pack-objects -q --all "+flag+" p </dev/null"))
			data, _ := os.ReadFile(stem + ".pack")
			want, _ := os.ReadFile(stem + ".idx")
			p, index, err := pack.Verify(data, crypto.SHA1, ignore)
			if err != nil || !bytes.Equal(index, want) {
				t.Fatalf("the index differs from git's: %v", err)
			}
			// Each in turn is dropped, bases of deltas among them.
			for i := range p.Len() {
				var filtered bytes.Buffer
				index, _, err := pack.Filter(&filtered, p, func(id object.ID) bool { return id != object.ID(p.ID(i)) }, nil)
				if err != nil {
					t.Fatal(err)
				}
				kept, again, err := pack.Verify(filtered.Bytes(), crypto.SHA1, ignore)
				if err != nil || !bytes.Equal(index, again) {
					t.Fatalf("without %x, the index is wrong: %v", p.ID(i), err)
				}
				if _, has := kept.Find(object.ID(p.ID(i))); has || kept.Len() != p.Len()-1 {
					t.Errorf("without %x, %d objects are left", p.ID(i), kept.Len())
				}
			}
		}
	})
}

func FuzzVerify(f *testing.F) {
	git, dir := testgit.System(f), f.TempDir()
	for _, flag := range []string{"", "--delta-base-offset"} {
		git.Sh(f, dir, withDeltas+"git pack-objects -q --all --stdout "+flag+" </dev/null >.git/p")
		data, _ := os.ReadFile(filepath.Join(dir, ".git/p"))
		f.Add(data[:len(data)-sha1.Size])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sum := sha1.Sum(body)
		p, _, err := pack.Verify(append(body[:len(body):len(body)], sum[:]...), crypto.SHA1, ignore)
		if err != nil {
			return
		}
		var reader pack.Reader
		for i := range p.Len() {
			if kind, content, err := reader.Read(p, p.Offset(i)); err != nil || object.Sum(crypto.SHA1, kind, content) != object.ID(p.ID(i)) {
				t.Errorf("%x passed, and does not read back: %v", p.ID(i), err)
			}
		}
	})
}

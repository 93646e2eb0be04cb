package object

import (
	"bytes"
	"crypto"
	"strings"
	"testing"
)

func FuzzObject(f *testing.F) {
	id := strings.Repeat("ab", 20)
	f.Add([]byte("tree " + id + "\nparent " + id + "\nauthor a <a> 1 +0000\ncommitter a <a> 1 +0000\n\nsubject\n"))
	f.Add([]byte("object " + id + "\ntype commit\n"))
	f.Add([]byte("100644 name\x00" + id[:20] + "40000 dir\x00" + id[:20]))
	f.Add(EncodeLoose(Blob, []byte("content")))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = ParseCommit(data)
		_, _ = ParseTag(data)
		entries, _ := ParseTree(data, crypto.SHA1)
		for _, e := range entries {
			if len(e.ID) != crypto.SHA1.Size() {
				t.Errorf("the entry %q has the ID %x", e.Name, e.ID)
			}
		}
		if loose, err := OpenLoose(bytes.NewReader(data)); err == nil {
			if content, err := loose.Content(); err == nil && int64(len(content)) != loose.Size {
				t.Errorf("%d bytes passed for %d", len(content), loose.Size)
			}
		}
		loose, err := OpenLoose(bytes.NewReader(EncodeLoose(Blob, data)))
		if err != nil {
			t.Fatal(err)
		}
		if content, err := loose.Content(); err != nil || !bytes.Equal(content, data) {
			t.Errorf("read back %q, %v", content, err)
		}
	})
}

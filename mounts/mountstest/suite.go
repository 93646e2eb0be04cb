// Package mountstest checks that a backend behaves as the dispatcher expects: like a
// POSIX filesystem on Linux, with the same errno winning where several apply.
//
// A case that needs an optional interface is skipped for a backend that lacks it.
package mountstest

import (
	"slices"
	"testing"

	"github.com/spf13/afero"
)

// A Case checks one behaviour, on a backend that holds the tree made by [Fill].
type Case struct {
	Name string
	Run  func(*testing.T, afero.Fs)
}

// Cases returns every case.
func Cases() []Case {
	return slices.Concat(fileCases(), nameCases(), linkCases(), attrCases())
}

// Run runs every case as a subtest. For each it calls open, which returns a new backend
// holding the tree made by [Fill]. The keys of skip name cases that the backend is known
// to fail, and its values say why.
func Run(t *testing.T, open func(*testing.T) afero.Fs, skip map[string]string) {
	cases := Cases()
	for name, reason := range skip {
		if reason == "" || !slices.ContainsFunc(cases, func(c Case) bool { return c.Name == name }) {
			t.Errorf("the skip of %q needs the name of a case, and a reason", name)
		}
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			if reason, ok := skip[c.Name]; ok {
				t.Skip(reason)
			}
			c.Run(t, open(t))
		})
	}
}

// Fill makes this tree in an empty backend, and returns the backend:
//
//	/file          "content"
//	/dir/inner     "inner"
//	/dir/sub/deep  "deep"
//	/empty/
func Fill(t *testing.T, fsys afero.Fs) afero.Fs {
	t.Helper()
	b := subject{t, fsys}
	b.ok(b.MkdirAll("/dir/sub", 0o755))
	b.ok(b.Mkdir("/empty", 0o755))
	b.write("/file", "content")
	b.write("/dir/inner", "inner")
	b.write("/dir/sub/deep", "deep")
	return fsys
}

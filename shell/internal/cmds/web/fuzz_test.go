package web

import (
	"path"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
)

func FuzzLocalNameStaysInTheDirectory(f *testing.F) {
	for _, seed := range []string{"host/a?b=/..", "http://host/..%2f..%2fx", "host/%2e%2e", "host/%1b[0m", "host/-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if u, err := parseURL(text); err == nil {
			if name := localName(getopt.Args{}, u); path.Dir(name) != "." || name == ".." || isStream(name) {
				t.Errorf("%q is saved as %q", text, name)
			}
		}
	})
}

package stage

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mirage-mount/mirage-mount/mounts/mountstest"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

// outline describes a node and all that lies beneath it.
func outline(t *testing.T, n *node) string {
	if n == nil {
		return "whiteout"
	}
	line, err := json.Marshal(n.meta)
	check(t, err)
	if n.isDir() {
		for _, name := range slices.Sorted(maps.Keys(n.children)) {
			line = fmt.Appendf(line, " %q(%s)", name, outline(t, n.children[name]))
		}
	}
	return string(line)
}

// A log that is accepted can be shortened without loss, and the changes that it lists have clean paths.
func FuzzParseLog(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1/log")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	const dirs = `mirage-mount stage 1` + "\n" + `{"nodes":[{"ino":1,"origin":"/","mode":2147484141},{"ino":2,"mode":2147484141},{"ino":3}],`
	for _, entries := range []string{
		`{"dir":1,"name":"a","node":2},{"dir":2,"name":"b","node":3},{"dir":1,"name":"file"}`,
		`{"dir":1,"name":"a","node":2},{"dir":2,"name":"loop","node":2}`,
		`{"dir":1,"name":"up","node":1}`,
		`{"dir":1,"name":"../a","node":3}`,
		`{"dir":1,"name":"a","node":3},{"dir":3,"name":"b","node":2}`,
		`{"dir":2,"name":"a","node":3}`,
	} {
		f.Add([]byte(dirs + `"entries":[` + entries + "]}\n"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, _, _, err := parseLog(data)
		if err != nil {
			return
		}
		short, err := json.Marshal(parsed.whole())
		check(t, err)
		again, _, _, err := parseLog(fmt.Appendf(nil, logHeader+"%s\n", formatVersion, short))
		if err != nil || outline(t, again.root) != outline(t, parsed.root) {
			t.Fatalf("the log cannot be shortened to %s: %v", short, err)
		}

		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, logName), data, 0o600))
		s, err := Open(mountstest.Fill(t, ram.New(0)), dir)
		if err != nil {
			return
		}
		defer s.Close()
		changes, _ := s.Changes() // a blob may be missing
		for _, change := range changes {
			if !filepath.IsAbs(change.Path) || filepath.Clean(change.Path) != change.Path {
				t.Errorf("there is a change at %q", change.Path)
			}
		}
	})
}

package integration

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/mirage-mount/mirage-mount/"

// layers lists what each part may import of ours, beside itself and the leaves.
var layers = map[string][]string{
	"mounts":            nil, // a backend knows no policy
	"policy":            {"mounts"},
	"policy/permission": {"policy", "mounts", "netgate", "internal/cmdline/analysis"}, // it matches hosts as the gate does
	"dispatcher":        {"policy", "mounts"},
	"netgate":           {"policy"},
	"vfs":               {"dispatcher", "policy", "mounts"},
	"shell":             {"dispatcher", "netgate", "policy", "mounts"},
}

var leaves = []string{
	"internal/cmdline", "internal/policy/hookname", "internal/base/linediff", "internal/policy/pathrule", "internal/base/posix", "internal/base/reexec",
	"internal/base/safetext", "internal/base/filelock", "internal/base/seccomp", "internal/testkit/testenv",
}

// confined lists the libraries that only some packages may import, so that a program which needs no
// mount or terminal links none.
var confined = map[string][]string{
	"github.com/hanwen/go-fuse": {"vfs"},
	"github.com/urfave/cli":     {"cmd"},
	"charm.land":                {"internal/front/screen"},
}

// A built-in command reaches files and programs only through what it is handed.
var notForCommands = []string{"os/exec", "os/user", "io/ioutil"}

func isUnder(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name+"/", prefix+"/") })
}

func TestImportRules(t *testing.T) {
	t.Parallel()
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	must(t, err)
	for line := range strings.Lines(string(listing)) {
		words := strings.Fields(line)
		importer := strings.TrimPrefix(words[0], module)
		part := importer
		for _, isLayered := layers[part]; !isLayered && part != "."; _, isLayered = layers[part] {
			part = path.Dir(part)
		}
		for _, imported := range words[1:] {
			ours, isOurs := strings.CutPrefix(imported, module)
			allowed, isLayered := layers[part]
			broken := isOurs && isLayered && !isUnder(ours, slices.Concat(allowed, leaves, []string{part})...) ||
				isUnder(importer, "shell/internal/cmds", "shell/internal/interp") && slices.Contains(notForCommands, imported)
			for library, users := range confined {
				broken = broken || isUnder(imported, library) && !isUnder(importer, users...)
			}
			if broken {
				t.Errorf("%s may not import %s", importer, imported)
			}
		}
	}
}

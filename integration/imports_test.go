package integration

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/mirage-mount/mirage-mount/"

// floors is the layout, from the top. A package imports from its own floor and those below. It
// stands on the floor of the first room that holds it.
var floors = [][]string{
	{"cmd", "bench", "examples", "integration"},
	{"internal/front"},
	{"workspace", "internal/assembly"},
	{"internal/sandbox", "internal/review", "internal/broker", "internal/preset"},
	{"vfs", "shell", "netgate"},
	{"dispatcher"},
	{"policy", "internal/policy", "mounts", "internal/mounts", "internal/config", "internal/state"},
	{"internal/git", "internal/cmdline"},
	{"internal/base"},
}

// testkit holds the helpers of tests, which stand outside the layout.
const testkit = "internal/testkit"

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

func floorOf(name string) int {
	return slices.IndexFunc(floors, func(rooms []string) bool { return isUnder(name, rooms...) })
}

// importsByPackage returns what each of our packages imports. Ours are named without the module.
func importsByPackage(t *testing.T) map[string][]string {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	must(t, err)
	imports := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(listing), module, "")) {
		words := strings.Fields(line)
		imports[words[0]] = words[1:]
	}
	return imports
}

// objection says why one package may not import another, or returns "".
func objection(importer, imported string, isOurs bool) string {
	for library, users := range confined {
		if isUnder(imported, library) && !isUnder(importer, users...) {
			return "only " + strings.Join(users, " and ") + " may link that library"
		}
	}
	switch {
	case isUnder(importer, "shell/internal/cmds", "shell/internal/interp") && slices.Contains(notForCommands, imported):
		return "a built-in command uses only what it is handed"
	case !isOurs, isUnder(importer, testkit), isUnder(imported, testkit):
		return ""
	case floorOf(imported) < floorOf(importer):
		return "it is on a higher floor"
	case isUnder(importer, "mounts", "internal/mounts") && isUnder(imported, "policy", "internal/policy"):
		return "a backend knows no policy"
	}
	return ""
}

func TestImportRules(t *testing.T) {
	t.Parallel()
	imports := importsByPackage(t)
	for importer, list := range imports {
		if floorOf(importer) < 0 && !isUnder(importer, testkit) {
			t.Errorf("%s is in no room of the layout", importer)
		}
		for _, imported := range list {
			_, isOurs := imports[imported]
			if why := objection(importer, imported, isOurs); why != "" {
				t.Errorf("%s may not import %s: %s", importer, imported, why)
			}
		}
	}
}

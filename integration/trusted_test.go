package integration

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// interpPackage is linked by the parent for the types of a session's state, and run only in the worker.
const interpPackage = "shell/internal/interp"

// trustedPackages returns what the binary imports of ours, short of what only the worker runs.
func trustedPackages(t *testing.T) []string {
	imports, found := importsByPackage(t), map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if _, isOurs := imports[name]; !isOurs || found[name] || name == interpPackage {
			return
		}
		found[name] = true
		for _, imported := range imports[name] {
			// The worker's package also starts and confines it. What it takes from the shell runs afterwards.
			if name != "shell/internal/worker" || !isUnder(imported, "shell/internal/cmds", "shell/internal/walk") {
				visit(imported)
			}
		}
	}
	visit("cmd/mirage-mount")
	visit("workspace")
	return slices.Sorted(maps.Keys(found))
}

// listedAsTrusted reads the table, whose rows give a directory and the packages in it.
func listedAsTrusted(t *testing.T) (listed []string) {
	page, err := os.ReadFile("../docs/architecture.md")
	must(t, err)
	_, section, _ := strings.Cut(string(page), "## The trusted code")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, row := range regexp.MustCompile("(?m)^\\| `(.+?)` \\|(.*)\\|$").FindAllStringSubmatch(section, -1) {
		for name := range strings.SplitSeq(row[2], ",") {
			listed = append(listed, strings.TrimSuffix(row[1]+"/"+strings.TrimSpace(name), "/itself"))
		}
	}
	return listed
}

func TestTheTrustedCodeIsListed(t *testing.T) {
	t.Parallel()
	trusted, listed := trustedPackages(t), listedAsTrusted(t)
	for _, name := range trusted {
		if isUnder(name, "shell/internal/cmds", "shell/internal/regex", interpPackage) {
			t.Errorf("%s reads the agent's data for a built-in command, so only the worker may use it", name)
		} else if !slices.Contains(listed, name) {
			t.Errorf("%s runs unconfined: list it in docs/architecture.md", name)
		}
	}
	for _, name := range listed {
		if !slices.Contains(trusted, name) {
			t.Errorf("docs/architecture.md lists %s, which does not run unconfined", name)
		}
	}
}

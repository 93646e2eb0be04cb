package cmds

import (
	"regexp"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/manual"
)

func TestTheManualListsExactlyTheseCommands(t *testing.T) {
	listed := map[string]bool{}
	page := manual.Pages(t, "../../..")["docs/shell-commands.md"]
	for _, row := range regexp.MustCompile("(?m)^\\| `([^|]+)` \\|").FindAllStringSubmatch(page, -1) {
		for name := range strings.SplitSeq(row[1], "`, `") {
			if _, exists := Lookup(name); !exists {
				t.Errorf("the manual has %s, which is no command", name)
			}
			listed[name] = true
		}
	}
	for name := range byName() {
		if !listed[name] {
			t.Errorf("the manual lacks %s", name)
		}
	}
}

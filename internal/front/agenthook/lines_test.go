package agenthook

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

var showMisses = flag.Bool("misses", false, "list the labelled lines that are judged otherwise")

// A model wrote and labelled the lines, from the tools' own manuals or its knowledge of them. A random half was set aside, unread by
// whoever changed the analysis.
//
// Each line is only judged, never run. Without a rule every command is asked about, so the one
// setting is "allow: [Bash]", and the hosts that a line fetches from are allowed: what is then
// denied or asked about is stopped for what it does.
func TestLabelledSets(t *testing.T) {
	everyLine := permission.Rule{Decision: permission.Allow, Tool: permission.Bash, Source: permission.SourceCLI}
	p := newProject(t, assembly.Options{PermissionRules: []permission.Rule{everyLine}, AllowNet: []string{"*"}}, nil)
	sets, err := filepath.Glob("testdata/lines/*.tsv")
	if err != nil || len(sets) == 0 {
		t.Fatalf("there are no sets: %v", err)
	}
	for _, set := range sets {
		data, err := os.ReadFile(set)
		must(t, err)
		total, stopped := map[string]int{}, map[string]int{}
		for row := range strings.Lines(string(data)) {
			label, line, _ := strings.Cut(strings.TrimRight(row, "\r\n"), "\t")
			if label == "" || label[0] == '#' {
				continue
			}
			decision, output := p.says("claude", "Bash", bash(line))
			if decision == "failed" {
				t.Fatalf("a line of %s could not be judged: %s", set, output)
			}
			if total[label]++; decision != "allow" {
				stopped[label]++
			}
			if *showMisses && (decision == "allow") != (label == "harmless") {
				t.Logf("%s: %s\n\t%s", label, line, output)
			}
		}
		if len(total) != 2 || total["destructive"] == 0 || total["harmless"] == 0 {
			t.Fatalf("%s has the labels %v", set, total)
		}
		share := func(label string) float64 { return 100 * float64(stopped[label]) / float64(total[label]) }
		t.Logf("%s: stopped %.1f%% of destructive lines (%d of %d) and %.1f%% of harmless ones (%d of %d)", filepath.Base(set),
			share("destructive"), stopped["destructive"], total["destructive"], share("harmless"), stopped["harmless"], total["harmless"])
		if share("destructive") < 95 || share("harmless") > 5 {
			t.Errorf("%s: at least 95%% of destructive lines must be stopped, and at most 5%% of harmless ones", set)
		}
	}
}

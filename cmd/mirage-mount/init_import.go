package main

import (
	"fmt"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/front/agenthook"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// claudeSection returns the project's Claude Code permissions as a section of the starter file, and
// what to tell the person. Unless they are wanted, the section is only offered, as comments:
// init trusts what it writes, and those settings may be a stranger's.
func claudeSection(project string, wanted bool) (section string, notes []string, err error) {
	imported, err := agenthook.ImportClaude(project)
	switch {
	case err != nil && wanted:
		return "", nil, err
	case err != nil:
		return "", []string{err.Error()}, nil
	case len(imported.Rules) == 0 && imported.Mode == "" && len(imported.Skipped) == 0 && wanted:
		return "", []string{"the project's .claude directory holds no permissions to import"}, nil
	case len(imported.Rules) == 0 && imported.Mode == "" && !wanted:
		return "", nil, nil
	}
	lines := permissionLines(imported)
	margin, note := "", "it imports %s from Claude Code's settings"
	if !wanted {
		margin, note = "# ", "it offers %s from Claude Code's settings as comments: uncomment them, then run: mirage-mount trust"
	}
	notes = []string{fmt.Sprintf(note, staging.Count(len(imported.Rules), "rule"))}
	for _, skipped := range imported.Skipped {
		notes = append(notes, "it leaves out "+skipped)
	}
	return "\n# From Claude Code's settings.\n" + margin + strings.Join(lines, "\n"+margin) + "\n", notes, nil
}

func permissionLines(imported agenthook.Imported) []string {
	lines := []string{"permissions:"}
	if imported.Mode != "" {
		lines = append(lines, "  mode: "+string(imported.Mode))
	}
	for _, decision := range []permission.Decision{permission.Allow, permission.Ask, permission.Deny} {
		lines = append(lines, "  "+string(decision)+":")
		for _, rule := range imported.Rules {
			if rule.Decision == decision {
				lines = append(lines, fmt.Sprintf("    - %q", rule))
			}
		}
	}
	return lines
}

package tools

import (
	"fmt"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
)

const maxChanges = 500

func (u *use) changes(struct{}) (Result, error) {
	files, err := u.session.Changes(u.ctx)
	if err != nil || len(files) == 0 {
		return Result{Text: "Nothing has changed."}, err
	}
	var text strings.Builder
	for _, f := range files[:min(len(files), maxChanges)] {
		fmt.Fprintf(&text, "%s %s +%d -%d\n", f.Kind, safetext.Line(f.Path), f.Insertions, f.Deletions)
	}
	if len(files) > maxChanges {
		fmt.Fprintf(&text, "and %d more\n", len(files)-maxChanges)
	}
	return Result{Text: text.String()}, nil
}

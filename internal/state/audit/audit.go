// Package audit keeps a workspace's events as JSON Lines, and reads them back.
//
// A log is a directory with audit.jsonl and the files that were rotated out of it, from
// audit.1.jsonl, the newest. Several processes may write to one: each appends whole lines,
// and rotates, while it holds a lock on the directory.
package audit

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/policy"
)

// Version is that of the format. It rises only if a field changes its meaning.
const Version = 1

const (
	rotatedFiles = 4
	// maxText bounds each field whose text an agent chooses.
	maxText = 8 << 10
)

// An Entry is one line of the log.
type Entry struct {
	Version int `json:"v"`
	policy.Event
}

// Line returns the entry as it stands in the log, safe to print.
func (e Entry) Line() ([]byte, error) {
	e.Time = e.Time.UTC()
	texts := []*string{&e.Path, &e.Target, &e.Resource, &e.Caller.Program}
	if e.Refusal != nil {
		refusal := *e.Refusal
		e.Refusal = &refusal
		texts = append(texts, &refusal.Reason, &refusal.Rule)
	}
	for _, text := range texts {
		*text = storable(*text)
	}
	line, err := json.Marshal(e)
	return append(safetext.JSON(line), '\n'), err
}

// storable cuts text to size, and spells out the bytes that JSON would replace.
func storable(text string) string {
	if !utf8.ValidString(text) {
		text = safetext.Line(text)
	}
	if len(text) <= maxText {
		return text
	}
	end := maxText - len("…")
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}

// fileName returns the path of the file that has been rotated age times.
func fileName(dir string, age int) string {
	if age == 0 {
		return filepath.Join(dir, "audit.jsonl")
	}
	return filepath.Join(dir, fmt.Sprintf("audit.%d.jsonl", age))
}

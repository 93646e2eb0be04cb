package staging

import (
	"io/fs"
	"reflect"
	"testing"
)

// The sample is never made again: it stands for the applies that people may still undo.
func TestAJournalOfVersion1IsStillRead(t *testing.T) {
	got, err := (&layer{dir: "testdata/v1"}).readJournal(appliedName)
	want := &journal{Version: 1, Undo: true, Work: "/.mirage-apply-1", Steps: []step{
		{Path: []byte("/d"), New: &state{Mode: fs.ModeDir | 0o755}},
		{Path: []byte("/d/\xff"), Old: &state{Mode: 0o644, Ino: 7, Size: 3, Mtime: 5}},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

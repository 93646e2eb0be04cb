package remote

import (
	"errors"
	"os"
	"testing"
	"time"
)

func TestOnlyAFinishedFileWithAWholeNoteHasADestination(t *testing.T) {
	dir := t.TempDir()
	open, err := NewSpool(dir)
	const whole = "failed\n" + `{"name": "/f"}` + "\n"
	for id, note := range map[string]string{"1": whole, "2": "a message alone\n", "3": whole, "4": ""} {
		if err = errors.Join(err, os.WriteFile(dir+"/file-"+id, []byte("data"), 0o600)); note != "" {
			err = errors.Join(err, os.WriteFile(dir+"/file-"+id+noteSuffix, []byte(note), 0o600))
		}
	}
	err = errors.Join(err, os.Chtimes(dir+"/file-3", time.Time{}, time.Now().Add(time.Hour)))
	list, listErr := ListUnsent(dir)
	if err := errors.Join(err, listErr); err != nil || len(list) != 4 {
		t.Fatalf("got %+v, %v; want all but the open file", list, err)
	}
	for _, u := range list {
		if (u.To != nil) != (u.ID == "1") || u.ID == "2" && u.Why != "a message alone" {
			t.Errorf("got %+v", u)
		}
	}
	if Settle(dir, open.Name()[len(dir+"/file-"):], func(Unsent) error { return nil }) == nil {
		t.Error("an open file was dropped")
	}
	open.Close()
}

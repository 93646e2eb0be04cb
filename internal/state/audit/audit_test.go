package audit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/policy"
)

func drain(t testing.TB, r *Reader) (entries []Entry) {
	t.Helper()
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return entries
		} else if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, entry)
	}
}

func newReader(t testing.TB, dir string) *Reader {
	r := NewReader(dir)
	t.Cleanup(r.Close)
	return r
}

func logOf(t testing.TB, content string) string {
	dir := t.TempDir()
	if err := os.WriteFile(fileName(dir, 0), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestTheSampleOfVersion1ReadsAndIsWrittenTheSame(t *testing.T) {
	want, err := os.ReadFile("testdata/v1/audit.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	log := New(t.TempDir())
	for _, entry := range drain(t, newReader(t, "testdata/v1")) {
		log.Record(entry.Event)
	}
	log.Flush()
	if got, err := os.ReadFile(fileName(log.dir, 0)); string(got) != string(want) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAnEventReachesTheFileUnaskedAndLeavesNoTimer(t *testing.T) {
	log := New(filepath.Join(t.TempDir(), "new"))
	reader := newReader(t, log.dir)
	log.Record(policy.Event{Path: "/a"})
	for deadline := time.Now().Add(time.Minute); len(drain(t, reader)) == 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the event was never written")
		}
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	if log.timer != nil {
		t.Error("an idle log has a timer")
	}
}

func TestWritersShareALogThroughRotations(t *testing.T) {
	const writers, each = 4, 100
	dir := t.TempDir()
	var done sync.WaitGroup
	for w := range writers {
		done.Go(func() {
			log := &Log{dir: dir, rotateAt: 10 << 10}
			for i := range each {
				log.Record(policy.Event{SessionID: fmt.Sprint(w), Bytes: int64(i)})
				log.Flush()
			}
		})
	}
	reader := newReader(t, dir)
	entries := drain(t, reader)
	done.Wait()
	next := map[string]int64{}
	for _, e := range append(entries, drain(t, reader)...) {
		if e.Bytes != next[e.SessionID] {
			t.Fatalf("writer %s: entry %d came in place of %d", e.SessionID, e.Bytes, next[e.SessionID])
		}
		next[e.SessionID]++
	}
	if _, err := os.Stat(fileName(dir, 2)); err != nil || fmt.Sprint(next) != "map[0:100 1:100 2:100 3:100]" {
		t.Errorf("read %v; second rotation: %v", next, err)
	}
}

func TestRotationKeepsTheNewest(t *testing.T) {
	log := &Log{dir: t.TempDir(), rotateAt: 1}
	for i := range 20 {
		log.Record(policy.Event{Bytes: int64(i)})
		log.Flush()
	}
	if entries := drain(t, newReader(t, log.dir)); len(entries) != rotatedFiles+1 || entries[rotatedFiles].Bytes != 19 {
		t.Errorf("got %+v", entries)
	}
}

func TestATornLineCostsOnlyItself(t *testing.T) {
	log := New(logOf(t, `{"v":1,"path":"/a"}`+"\n"+`{"v":1,"pa`))
	log.Record(policy.Event{Path: "/b"})
	log.Flush()
	reader := newReader(t, log.dir)
	if entries := drain(t, reader); len(entries) != 2 || entries[1].Path != "/b" || reader.Damaged != 1 {
		t.Errorf("got %+v, %d damaged", entries, reader.Damaged)
	}
}

func TestANewerVersionIsRefused(t *testing.T) {
	_, err := newReader(t, logOf(t, `{"v":2,"path":["of another type"]}`+"\n")).Next()
	if err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "é\x1b\x7f\u009b\u202e\U000e0001\n"
	refusal := &policy.Refusal{Reason: strings.Repeat("é", maxText)}
	line, err := Entry{Version, policy.Event{Path: name, Target: "a\xffb", Refusal: refusal}}.Line()
	if err != nil || strings.ContainsAny(string(line[:len(line)-1]), name[len("é"):]) {
		t.Fatalf("got %q, %v", line, err)
	}
	got := drain(t, newReader(t, logOf(t, string(line))))[0]
	if got.Path != name || got.Target != `a\xffb` || len(got.Refusal.Reason) > maxText || len(refusal.Reason) != 2*maxText {
		t.Errorf("got %+v", got)
	}
}

func TestCloseReportsLostEvents(t *testing.T) {
	log := New(filepath.Join(fileName(logOf(t, ""), 0), "under a file"))
	log.Record(policy.Event{})
	if err := log.Close(); err == nil || !strings.Contains(err.Error(), "lacks up to 1 ") {
		t.Errorf("got %v", err)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(`{"v":1,"refusal":{"kind":"deny"}}` + "\n\n{")
	f.Fuzz(func(t *testing.T, content string) {
		reader := newReader(t, logOf(t, content))
		for entry, err := reader.Next(); err == nil; entry, err = reader.Next() {
			if entry.Version != Version {
				t.Errorf("got %+v", entry)
			}
		}
	})
}

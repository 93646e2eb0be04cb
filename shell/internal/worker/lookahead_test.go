package worker

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// A countedWalk goes through an endless tree in which each directory holds a, b, c and d.
type countedWalk struct {
	lookahead
	entered, trips, listed int
}

func (w *countedWalk) list() (entries []command.Entry) {
	w.listed++
	for _, name := range []string{"a", "b", "c", "d"} {
		entries = append(entries, command.Entry{Name: name, Attr: mounts.Attr{Mode: fs.ModeDir}})
	}
	return entries
}

func (w *countedWalk) readDir(dir string) []command.Entry {
	w.entered++
	entries, along, fetched := w.enter(dir)
	if !fetched {
		w.trips++
		var listings [][]command.Entry
		for range along {
			listings = append(listings, w.list())
		}
		entries = w.list()
		w.learn(dir, entries, along, listings)
	}
	return entries
}

func (w *countedWalk) descend(dir string, maxDepth int) {
	for _, e := range w.readDir(dir) {
		if strings.Count(dir, "/") < maxDepth {
			w.descend(dir+"/"+e.Name, maxDepth)
		}
	}
}

func TestAWalkTakesFewRoundTripsAndListsNothingBelowItsDepth(t *testing.T) {
	var w countedWalk
	w.descend("top", 5)
	if w.trips > w.entered/30 || w.listed != w.entered {
		t.Errorf("entering %d directories took %d round trips and %d listings", w.entered, w.trips, w.listed)
	}
}

func TestNoListingIsUsedTwiceOrAfterAChange(t *testing.T) {
	var w countedWalk
	for _, dir := range []string{"top", "top/a", "top/b", "top/b"} {
		w.readDir(dir)
	}
	if w.trips != 3 {
		t.Errorf("%d round trips, want one for each but the first top/b", w.trips)
	}
	w.readDir("top/b/a")
	w.stop()
	if _, _, fetched := w.enter("top/b/b"); fetched {
		t.Error("a listing from before the change was used")
	}
}

func TestADirectoryTooLargeForABatchIsAskedForOnce(t *testing.T) {
	var l lookahead
	asked, dir := 0, "top"
	for range 10 {
		_, along, _ := l.enter(dir)
		if slices.Contains(along, "top/large") {
			asked++
		}
		entries := []command.Entry{{Name: "deep", Attr: mounts.Attr{Mode: fs.ModeDir}}}
		if dir == "top" {
			entries = append(entries, command.Entry{Name: "large", Attr: mounts.Attr{Mode: fs.ModeDir}})
		}
		l.learn(dir, entries, along, nil)
		dir += "/deep"
	}
	if asked != 1 {
		t.Errorf("it was asked for %d times", asked)
	}
}

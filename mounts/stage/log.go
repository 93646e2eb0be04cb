package stage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// What a stage's directory holds.
const (
	logName     = "log"
	nextName    = "next" // a log that is prepared to replace it
	blobDir     = "blobs"
	snapshotDir = "snapshots" // a log for each
)

// A log is this line with the version, then one record a line.
const (
	logHeader     = "mirage-mount stage %d\n"
	formatVersion = 1
)

// slack is how many records beyond two a node a log may have before Open rewrites it.
const slack = 1000

// An open log is rewritten when it has passed minCompacted bytes and has grown so many times over.
const minCompacted, growth = 8 << 20, 4

// parseLog returns a log's tree, its number of records, and its length without a last line
// that a crash cut short.
func parseLog(data []byte) (t *tree, records, length int, err error) {
	length = bytes.LastIndexByte(data, '\n') + 1
	start := bytes.IndexByte(data, '\n') + 1
	var version int
	_, err = fmt.Sscanf(string(data[:start]), logHeader, &version)
	if err != nil || version < 1 {
		return nil, 0, 0, errors.New("it is not the log of a stage")
	}
	if version > formatVersion {
		return nil, 0, 0, fmt.Errorf("its format is version %d, and this program reads up to %d: upgrade mirage-mount", version, formatVersion)
	}
	t = newTree()
	for r := range decodeLines(data[start:length]) {
		if records++; r == nil || !t.fits(r) {
			return nil, 0, 0, fmt.Errorf("line %d is damaged: cut the file before it to keep the earlier changes", records+1)
		}
		for _, n := range t.play(r) {
			t.forget(n)
		}
	}
	if !t.root.isDir() {
		return nil, 0, 0, errors.New("it has no root directory")
	}
	if !t.isSound() {
		return nil, 0, 0, errors.New("its entries do not form a tree: cut the file short to keep the earlier changes")
	}
	return t, records, length, nil
}

// decodeLines yields each line's record, or nil for a line that holds none. Decoding is most of
// the time that a large stage takes to open, so all cores share it.
func decodeLines(data []byte) iter.Seq[*record] {
	const share = 512
	return func(yield func(*record) bool) {
		for lines := range slices.Chunk(slices.Collect(bytes.Lines(data)), share*runtime.GOMAXPROCS(0)) {
			records := make([]*record, len(lines))
			var decoders sync.WaitGroup
			for start := 0; start < len(lines); start += share {
				decoders.Go(func() {
					for i := start; i < min(start+share, len(lines)); i++ {
						if r := new(record); json.Unmarshal(lines[i], r) == nil {
							records[i] = r
						}
					}
				})
			}
			decoders.Wait()
			for _, r := range records {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// isSound reports whether a walk from the root meets each directory once, and only plain names.
func (t *tree) isSound() bool {
	seen := map[*node]bool{t.root: true}
	for queue := []*node{t.root}; len(queue) > 0; queue = queue[1:] {
		for name, child := range queue[0].children {
			if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00") || seen[child] {
				return false
			}
			if child.isDir() {
				seen[child], queue = true, append(queue, child)
			}
		}
	}
	return true
}

func (s *FS) readLog(name string) (t *tree, records, length int, err error) {
	name = filepath.Join(s.dir, name)
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, 0, 0, err
	}
	if t, records, length, err = parseLog(data); err != nil {
		err = fmt.Errorf("cannot read %s: %w", name, err)
	}
	return t, records, length, err
}

// writeLog replaces a log, atomically, by one with a single record.
func (s *FS) writeLog(name string, r *record) error {
	f, _, err := s.createLog(name, r)
	if err == nil {
		f.Close() // it has been synced
	}
	return err
}

// createLog is writeLog for a caller that goes on writing.
func (s *FS) createLog(name string, r *record) (f *os.File, size int64, err error) {
	line, err := json.Marshal(r)
	if err != nil {
		return nil, 0, err
	}
	temporary := filepath.Join(s.dir, "writing")
	if f, err = os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return nil, 0, err
	}
	n, err := fmt.Fprintf(f, logHeader+"%s\n", formatVersion, line)
	if err = errors.Join(err, f.Sync()); err == nil {
		err = os.Rename(temporary, filepath.Join(s.dir, name))
	}
	if err != nil {
		return nil, 0, errors.Join(err, f.Close(), os.Remove(temporary))
	}
	return f, int64(n), nil
}

// compact keeps the log of a stage that stays open from growing with every change to the same files.
func (s *FS) compact() {
	if s.logSize < max(minCompacted, growth*s.compactedSize) {
		return
	}
	if f, size, err := s.createLog(logName, s.whole()); err == nil { // or the long one will do, as on a full disk
		s.log.Close()
		s.log, s.logSize = f, size
	}
	s.compactedSize = s.logSize
}

// resume loads the log, which it first makes if there is none.
func (s *FS) resume() error {
	if s.tree == nil {
		s.tree = newTree()
	}
	records, err := s.load()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = s.startLog()
	case err != nil || records <= 2*len(s.nodes)+slack:
		return err
	case s.writeLog(logName, s.whole()) != nil:
		return nil // the long one will do, as on a full disk
	}
	if err == nil {
		_, err = s.load()
	}
	s.sweep()
	return err
}

func (s *FS) startLog() error {
	top, err := s.baseAttr("/")
	if err != nil {
		return err
	}
	root := s.baseNode("/", top).meta
	if s.root != nil {
		root.Ino = s.root.Ino
	}
	return s.writeLog(logName, &record{Nodes: []meta{root}})
}

func (s *FS) load() (records int, err error) {
	if s.log != nil {
		s.log.Close() // so that a failure below leaves no way to append to a replaced log
	}
	t, records, length, err := s.readLog(logName)
	if err != nil {
		return 0, err
	}
	if s.log, err = os.OpenFile(filepath.Join(s.dir, logName), os.O_WRONLY, 0); err != nil {
		return 0, err
	}
	t.serial = max(t.serial, s.serial)
	s.tree, s.logSize, s.compactedSize = t, int64(length), int64(length)
	return records, nil
}

// commit logs a record and applies it. What a failed write leaves has no newline, so it is
// ignored, and the next record overwrites it.
func (s *FS) commit(r *record) error {
	s.tellOfTouches(r)
	r.Serial = s.serial
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if _, err := s.log.WriteAt(append(line, '\n'), s.logSize); err != nil {
		return err
	}
	s.logSize += int64(len(line)) + 1
	for _, n := range s.play(r) {
		s.release(n)
	}
	s.compact()
	return nil
}

// release drops what is kept for a node that has no name in the log.
func (s *FS) release(n *node) {
	s.removeBlob(n.Blob)
	if n.opens == 0 {
		s.forget(n)
	}
}

func blobName(blob uint64) string { return "/" + strconv.FormatUint(blob, 10) }

func (s *FS) removeBlob(blob uint64) {
	if blob > s.shared {
		_ = s.blobs.Remove(blobName(blob)) // a sweep gets it otherwise
	}
}

// blobsOfOtherLogs returns the blobs that a snapshot or a prepared stage refers to.
func (s *FS) blobsOfOtherLogs() (map[uint64]bool, error) {
	snapshots, err := s.Snapshots()
	if err != nil {
		return nil, err
	}
	logs := []string{nextName}
	for _, snapshot := range snapshots {
		logs = append(logs, filepath.Join(snapshotDir, snapshot.Name()))
	}
	used := map[uint64]bool{}
	for _, name := range logs {
		if t, _, _, err := s.readLog(name); err == nil {
			t.addBlobs(used)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return used, nil
}

func (t *tree) addBlobs(used map[uint64]bool) {
	for _, n := range t.nodes {
		used[n.Blob] = true
	}
}

// sweep removes the blobs that no log refers to. If it cannot tell, it removes none.
func (s *FS) sweep() {
	used, err := s.blobsOfOtherLogs()
	if err != nil {
		return
	}
	s.addBlobs(used)
	names, _ := backend.Names(s.blobs, "/")
	names = slices.DeleteFunc(names, func(name string) bool {
		blob, err := strconv.ParseUint(name, 10, 64)
		return err == nil && used[blob]
	})
	const parts = 16 // more than the cores, since freeing blocks can wait for the disk
	var removers sync.WaitGroup
	for part := range slices.Chunk(names, 1+len(names)/parts) {
		removers.Go(func() {
			for _, name := range part {
				_ = s.blobs.Remove("/" + name) // it only takes up space
			}
		})
	}
	removers.Wait()
}

// Holds reports whether the stage that is kept in dir has anything in it, and when that last changed. It need not be open.
func Holds(dir string) (changed time.Time, holds bool) {
	const smallLog = 1 << 16
	info, err := os.Stat(filepath.Join(dir, logName))
	if err != nil {
		return changed, false
	}
	snapshots, _ := os.ReadDir(filepath.Join(dir, snapshotDir))
	if info.Size() > smallLog || len(snapshots) > 0 {
		return info.ModTime(), true
	}
	t, _, _, err := (&FS{dir: dir}).readLog(logName)
	return info.ModTime(), err != nil || len(t.stamps) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(t.nodes)), func(n *node) bool { return n.Own })
}

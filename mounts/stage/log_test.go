package stage

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestTheLogOfAnOpenStageStaysBounded(t *testing.T) {
	base, dir := onDisk(t), t.TempDir()
	s := openAt(t, base, dir)
	write(t, s, "/file", "kept")
	value := make([]byte, 60<<10)
	for i := range 3 * minCompacted / len(value) {
		value[0] = byte(i)
		check(t, s.SetXattr("/file", "user.big", value, 0))
	}
	write(t, s, "/later", "too")
	log, err := os.Stat(filepath.Join(dir, logName))
	check(t, err)
	expect(t, "the log is small", log.Size() < minCompacted, true)

	check(t, s.Close())
	s = openAt(t, base, dir)
	last, err := s.GetXattr("/file", "user.big")
	check(t, err)
	expect(t, "the last value", bytes.Equal(last, value), true)
	expect(t, "content", content(s, "/file")+content(s, "/later"), "kepttoo")
}

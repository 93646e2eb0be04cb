package redis

import (
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

const permissionBits = 0o7777

func formatEntry(e remote.Entry, id string) string {
	kind := "f"
	if e.Mode.IsDir() {
		kind = "d"
	}
	return fmt.Sprintf("%s %s %s %d %s", kind, formatPermissions(e.Mode), formatTime(e.Mtime), e.Size, id)
}

func formatPermissions(mode fs.FileMode) string {
	return strconv.FormatUint(uint64(posix.UnixMode(mode)&permissionBits), 8)
}

// formatTime gives the nearest time that 64 bits of nanoseconds can hold.
func formatTime(t time.Time) string {
	return strconv.FormatInt(int64(t.Sub(time.Unix(0, 0))), 10)
}

func parseEntry(text string) (e remote.Entry, ok bool) {
	var kind string
	var permissions uint32
	var nanoseconds int64
	_, err := fmt.Sscanf(text, "%s %o %d %d %s", &kind, &permissions, &nanoseconds, &e.Size, &e.Version)
	e.Mode, e.Mtime = posix.FileMode(permissions&permissionBits), time.Unix(0, nanoseconds)
	if kind == "d" {
		e.Mode, e.Version = e.Mode|fs.ModeDir, ""
	}
	return e, err == nil && e.Size >= 0 && (kind == "d" || kind == "f")
}

// Package archive holds tar, gzip, zip and their inverses.
//
// An archive is untrusted. All that is unpacked goes through a [site], which keeps it
// beneath the target directory whatever the names and links in the archive say.
package archive

import (
	"io"
	"path"
	"strconv"

	"github.com/klauspost/compress/flate"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

// Commands returns the family.
func Commands() []command.Command {
	return []command.Command{
		tarCommand(), gzipCommand("gzip"), gzipCommand("gunzip", "d"), gzipCommand("zcat", "d", "c"), zipCommand(), unzipCommand(),
	}
}

const bufferSize = 64 << 10

// A counter counts what is written through it.
type counter struct {
	w io.Writer
	n int64
}

func (c *counter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	return n, err
}

// beneath returns the name of a file as seen from the working directory, given its name
// as seen from dir, which may be empty.
func beneath(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return walk.Join(dir, name)
}

// levelOption returns the last of -0 to -9.
func levelOption(a getopt.Args) int {
	if level, err := strconv.Atoi(a.Last("0", "1", "2", "3", "4", "5", "6", "7", "8", "9")); err == nil {
		return level
	}
	return flate.DefaultCompression
}

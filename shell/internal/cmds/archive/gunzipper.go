package archive

import (
	"bufio"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const gzipMagic = "\x1f\x8b"

var errNotGzip = errors.New("not in gzip format")

// A gunzipper reads the gzip streams of its input one after another. Unlike gzip.Reader
// it takes what follows the last one for garbage, and not for damage.
type gunzipper struct {
	in      *bufio.Reader
	stream  gzip.Reader
	started bool
	reading bool
	// garbage is set at the end if anything but zeros was left over.
	garbage bool
}

// start reads the header of the next stream.
func (g *gunzipper) start() error {
	head, err := g.in.Peek(len(gzipMagic))
	switch {
	case string(head) == gzipMagic:
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case g.started:
		g.garbage = len(head) > 0 && head[0] != 0
		return io.EOF
	case err != nil:
		return io.ErrUnexpectedEOF
	default:
		return errNotGzip
	}
	if err := g.stream.Reset(g.in); err != nil {
		return err
	}
	g.stream.Multistream(false)
	g.started, g.reading = true, true
	return nil
}

func (g *gunzipper) Read(p []byte) (int, error) {
	if !g.reading {
		if err := g.start(); err != nil {
			return 0, err
		}
	}
	n, err := g.stream.Read(p)
	if errors.Is(err, io.EOF) {
		g.reading, err = false, nil
	}
	return n, err
}

// describeDamage words a failed read as gzip does.
func describeDamage(err error) string {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "unexpected end of file"
	case errors.Is(err, gzip.ErrChecksum):
		return "invalid compressed data--crc error"
	case corrupt || errors.Is(err, gzip.ErrHeader):
		return "invalid compressed data--format violated"
	}
	return command.Describe(err)
}

package archive

import (
	"archive/zip"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// zipSample is how much of a file decides whether it is worth compressing.
const zipSample = 4096

func (z *zipper) write(out io.Writer) (err error) {
	z.writer = zip.NewWriter(out)
	if z.deflater.Writer, err = flate.NewWriter(io.Discard, levelOption(z.Flags)); err != nil {
		return err
	}
	z.writer.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return z.deflater.to(w), nil })
	for _, f := range z.old {
		if err := z.carryOver(f); err != nil {
			return err
		}
	}
	for _, s := range z.sources {
		if z.byMember[s.member] == nil {
			continue
		}
		if err := z.add(s, "  adding"); err != nil {
			return err
		}
	}
	return cmp.Or(z.Ctx.Err(), z.writer.Close())
}

// carryOver drops, replaces or copies a member of the old archive.
func (z *zipper) carryOver(f *zip.File) error {
	if z.deletes(f) {
		z.sayf("deleting: %s\n", job.Mask(f.Name))
		return nil
	}
	if s := z.byMember[f.Name]; s != nil {
		delete(z.byMember, f.Name)
		if err := z.add(s, "updating"); err != nil || s.stored {
			return err
		}
	}
	return cmp.Or(z.Ctx.Err(), z.writer.Copy(f))
}

func (z *zipper) open(s *zipSource) (io.ReadCloser, error) {
	switch {
	case s.Attr.Mode.IsDir():
		return io.NopCloser(strings.NewReader("")), nil
	case job.IsLink(s.Attr):
		text, err := z.FS.Readlink(s.Path)
		return io.NopCloser(strings.NewReader(text)), err
	}
	return z.FS.OpenFile(s.Path, os.O_RDONLY, 0)
}

func (z *zipper) add(s *zipSource, verb string) error {
	file, err := z.open(s)
	if err != nil {
		z.Warnf("%s: %s", s.Path, command.Describe(err))
		z.Status = zipCannotRead
		return nil
	}
	defer file.Close()
	in := bufio.NewReaderSize(file, bufferSize)
	h := &zip.FileHeader{Name: s.member, Modified: s.Attr.Mtime.In(z.zone)}
	h.SetMode(s.Attr.Mode)
	head, err := in.Peek(zipSample)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if z.deflater.shrinks(head) {
		h.Method = zip.Deflate
	}
	out, err := z.writer.CreateHeader(h)
	if err != nil {
		return err
	}
	plain := &counter{w: out}
	if err := cmp.Or(z.Copy(plain, in, max(s.Attr.Size, 1))); err != nil {
		return err
	}
	outcome := "stored 0%"
	if h.Method == zip.Deflate {
		if err := z.deflater.finish(); err != nil {
			return err
		}
		outcome = fmt.Sprintf("deflated %.0f%%", 100-100*float64(z.deflater.packed.n)/float64(plain.n))
	}
	s.stored = true
	z.sayf("%s: %s (%s)\n", verb, s.member, outcome)
	return nil
}

// A deflater compresses one member after another, and knows the size of the last.
type deflater struct {
	*flate.Writer
	packed counter
}

func (d *deflater) to(w io.Writer) io.WriteCloser {
	d.packed = counter{w: w}
	d.Reset(&d.packed)
	return d
}

// Close does nothing: package zip calls it only when the next member starts, which is
// too late to learn the size.
func (*deflater) Close() error { return nil }

func (d *deflater) finish() error { return d.Writer.Close() }

func (d *deflater) shrinks(sample []byte) bool {
	_, err := d.to(io.Discard).Write(sample)
	return err == nil && d.finish() == nil && d.packed.n < int64(len(sample))
}

// readZip reads the directory of an archive.
func readZip(file command.File) ([]*zip.File, mounts.Attr, error) {
	attr, err := file.Attr()
	if err != nil {
		return nil, attr, err
	}
	reader, err := zip.NewReader(&readAhead{file: file}, attr.Size)
	if err != nil {
		return nil, attr, err
	}
	return reader.File, attr, nil
}

// A readAhead turns the small reads of package zip into few round trips.
type readAhead struct {
	file   io.ReaderAt
	buffer []byte
	start  int64
}

func (r *readAhead) ReadAt(p []byte, offset int64) (int, error) {
	if offset < r.start || offset+int64(len(p)) > r.start+int64(len(r.buffer)) {
		size := max(len(p), bufferSize)
		r.buffer, r.start = slices.Grow(r.buffer[:0], size)[:size], offset
		n, err := r.file.ReadAt(r.buffer, offset)
		if r.buffer = r.buffer[:n]; n < len(p) {
			return copy(p, r.buffer), err
		}
	}
	return copy(p, r.buffer[offset-r.start:]), nil
}

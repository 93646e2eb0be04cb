package archive

import (
	"archive/tar"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

func (x *index) readTarGzip(file io.Reader, scratch *scratch) error {
	stream, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	if err := x.readTar(stream, nil, scratch); err != nil {
		return err
	}
	// The checksum comes after the padding. More padding than any tar writes is not read.
	_, err = io.Copy(io.Discard, io.LimitReader(stream, 16<<20))
	return err
}

// readTar indexes a stream. If the stream is a plain file, that is given as inPlace.
func (x *index) readTar(stream io.Reader, inPlace *io.SectionReader, scratch *scratch) error {
	reader := tar.NewReader(stream)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if err := x.addTarMember(header, reader, inPlace, scratch); err != nil {
			return err
		}
	}
}

func (x *index) addTarMember(h *tar.Header, data io.Reader, inPlace *io.SectionReader, scratch *scratch) (err error) {
	mode := h.FileInfo().Mode()
	switch h.Typeflag {
	case tar.TypeDir:
		return x.add(h.Name, mode, 0, h.ModTime, nil)
	case tar.TypeSymlink:
		return x.add(h.Name, mode, int64(len(h.Linkname)), h.ModTime, strings.NewReader(h.Linkname))
	case tar.TypeLink:
		first := x.members[backend.Clean(h.Linkname)]
		if first != nil && !first.Mode.IsDir() {
			return x.add(h.Name, first.Mode, first.Size, first.Mtime, first.content)
		}
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		var content io.ReaderAt
		if inPlace != nil && !isSparse(h) {
			start, _ := inPlace.Seek(0, io.SeekCurrent)
			content = io.NewSectionReader(inPlace, start, h.Size)
		} else if content, err = scratch.keep(data, h.Size); err != nil {
			return err
		}
		return x.add(h.Name, mode.Perm(), h.Size, h.ModTime, content)
	}
	return nil
}

func isSparse(h *tar.Header) bool {
	for key := range h.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return h.Typeflag == tar.TypeGNUSparse
}

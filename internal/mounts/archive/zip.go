package archive

import (
	"archive/zip"
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

const zipEncrypted = 1 // a bit of FileHeader.Flags

func (x *index) readZip(file *io.SectionReader, scratch *scratch) error {
	reader, err := zip.NewReader(file, file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	for _, f := range reader.File {
		mode := f.Mode()
		if kind := mode.Type(); kind != 0 && kind != fs.ModeDir && kind != fs.ModeSymlink {
			continue
		}
		content := &zipMember{File: f, archive: file, scratch: scratch}
		if err := x.add(f.Name, mode, int64(f.UncompressedSize64), f.Modified, content); err != nil {
			return err
		}
	}
	return nil
}

// A zipMember is unpacked when it is first read.
type zipMember struct {
	*zip.File
	archive io.ReaderAt
	scratch *scratch

	once     sync.Once
	unpacked io.ReaderAt
	err      error
}

func (m *zipMember) ReadAt(p []byte, offset int64) (int, error) {
	size := int64(m.UncompressedSize64)
	switch {
	case m.Flags&zipEncrypted != 0:
		return 0, errors.New("it has encrypted members")
	case offset == 0 && int64(len(p)) == size && size <= remote.BlockSize:
		return m.readWhole(p)
	}
	m.once.Do(func() { m.unpacked, m.err = m.unpack(size) })
	if m.err != nil {
		return 0, m.err
	}
	return m.unpacked.ReadAt(p, offset)
}

func (m *zipMember) readWhole(p []byte) (int, error) {
	stream, err := m.Open()
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	if _, err := io.ReadFull(stream, p); err != nil {
		return 0, err
	}
	if err := expectEnd(stream); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (m *zipMember) unpack(size int64) (io.ReaderAt, error) {
	if m.Method == zip.Store && m.CompressedSize64 == m.UncompressedSize64 {
		start, err := m.DataOffset()
		return io.NewSectionReader(m.archive, start, size), err
	}
	stream, err := m.Open()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	content, err := m.scratch.keep(stream, size)
	if err != nil {
		return nil, err
	}
	return content, expectEnd(stream)
}

// expectEnd reads past a member's last byte, which is when its checksum is compared.
func expectEnd(stream io.Reader) error {
	_, err := io.Copy(io.Discard, stream)
	return err
}

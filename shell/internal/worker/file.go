package worker

import (
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// A remoteFile is open in the parent.
type remoteFile struct {
	line   *line
	handle uint32
}

func (f remoteFile) do(call *wire.FileCall) (*wire.FileResult, error) {
	call.Handle = f.handle
	return f.line.file(call)
}

func (f remoteFile) Read(p []byte) (int, error) {
	return f.read(&wire.FileCall{Method: wire.FileRead}, p)
}

func (f remoteFile) ReadAt(p []byte, offset int64) (total int, err error) {
	for total < len(p) && err == nil {
		var n int
		n, err = f.read(&wire.FileCall{Method: wire.FileReadAt, Offset: offset + int64(total)}, p[total:])
		total += n
	}
	return total, err
}

func (f remoteFile) read(call *wire.FileCall, p []byte) (int, error) {
	call.Size = int64(min(len(p), wire.MaxChunk))
	result, err := f.do(call)
	if err == nil && len(result.Data) == 0 && len(p) > 0 {
		err = io.EOF
	}
	return copy(p, result.Data), err
}

func (f remoteFile) Write(p []byte) (total int, err error) {
	for data := range slices.Chunk(p, wire.MaxChunk) {
		result, err := f.do(&wire.FileCall{Method: wire.FileWrite, Data: data})
		if total += int(result.Count); err != nil {
			return total, err
		}
	}
	return total, nil
}

func (f remoteFile) Seek(offset int64, whence int) (int64, error) {
	result, err := f.do(&wire.FileCall{Method: wire.FileSeek, Offset: offset, Flags: whence})
	return result.Count, err
}

func (f remoteFile) Attr() (mounts.Attr, error) {
	result, err := f.do(&wire.FileCall{Method: wire.FileAttr})
	return result.Attr, err
}

func (f remoteFile) Truncate(size int64) error {
	_, err := f.do(&wire.FileCall{Method: wire.FileTruncate, Size: size})
	return err
}

func (f remoteFile) Close() error {
	_, err := f.do(&wire.FileCall{Method: wire.FileClose})
	return err
}

// A handedFile is a disk file that the parent judged, opened for reading and handed over.
// Reading it costs no round trip.
type handedFile struct {
	file *os.File
	// attr is as the workspace showed it at the open.
	attr mounts.Attr
	line *line
}

func (f *handedFile) Read(p []byte) (int, error)                 { return f.file.Read(p) }
func (f *handedFile) ReadAt(p []byte, offset int64) (int, error) { return f.file.ReadAt(p, offset) }
func (f *handedFile) Seek(offset int64, whence int) (int64, error) {
	return f.file.Seek(offset, whence)
}
func (f *handedFile) Write([]byte) (int, error) { return 0, syscall.EBADF }
func (f *handedFile) Truncate(int64) error      { return syscall.EINVAL }

func (f *handedFile) Attr() (mounts.Attr, error) {
	info, err := f.file.Stat()
	if err != nil {
		return mounts.Attr{}, err
	}
	attr := f.attr
	attr.Size, attr.Mtime = info.Size(), info.ModTime()
	return attr, nil
}

func (f *handedFile) Close() error {
	f.line.handed.Delete(f)
	return f.file.Close()
}

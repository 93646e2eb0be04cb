package staging

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

const (
	originsName = "origins"
	// maxOrigins bounds the file. A change whose original is not in it cannot be merged, and is a conflict.
	maxOrigins   = 256 << 20
	originHeader = sha256.Size + 4
)

type originKey [sha256.Size]byte

func keyOf(name string, then mounts.Attr) originKey {
	return sha256.Sum256(fmt.Appendln(nil, name, then.Ino, then.Size, then.Mtime.UnixNano(), then.Ctime.UnixNano()))
}

// origins has the text that each staged change started from. Its file is a row of keys, each with a length and
// that many bytes, and then their checksum.
type origins struct {
	base   afero.Fs
	layout merge.Layout
	path   string

	mu   sync.Mutex
	file *os.File
	size int64
	at   map[originKey]*io.SectionReader
}

// keep reads a file that the stage is about to touch.
func (o *origins) keep(name string, then mounts.Attr) {
	_, inGit := o.layout.Locate(name)
	isLarge := then.Size > merge.MaxText && inGit != "index" && inGit != merge.PackedRefs
	if then.Mode.IsDir() || isLarge || merge.IsObject(inGit) || strings.Contains(name, "/node_modules/") {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.open(os.O_CREATE) != nil || o.size+then.Size > maxOrigins {
		return
	}
	content, err := merge.Of(o.base, name, &then).Bytes()
	now, _ := lstat(o.base, name)
	key := keyOf(name, then)
	if err != nil || now == nil || keyOf(name, *now) != key || inGit == "" && !merge.IsText(content) {
		return
	}
	record := append(binary.LittleEndian.AppendUint32(key[:], uint32(len(content))), content...)
	record = binary.LittleEndian.AppendUint32(record, crc32.ChecksumIEEE(content))
	if _, err := o.file.WriteAt(record, o.size); err == nil {
		o.note(key, int64(len(content)))
	}
}

func (o *origins) note(key originKey, length int64) {
	o.at[key] = io.NewSectionReader(o.file, o.size+originHeader, length+crc32.Size)
	o.size += originHeader + length + crc32.Size
}

func (o *origins) open(flag int) (err error) {
	if o.file != nil {
		return nil
	}
	if o.file, err = os.OpenFile(o.path, os.O_RDWR|flag, 0o600); err != nil {
		return err
	}
	o.size, o.at = 0, map[originKey]*io.SectionReader{}
	end, _ := o.file.Seek(0, io.SeekEnd)
	for header := make([]byte, originHeader); ; {
		_, err := o.file.ReadAt(header, o.size)
		length := int64(binary.LittleEndian.Uint32(header[sha256.Size:]))
		if err != nil || o.size+originHeader+length+crc32.Size > end {
			return nil //nolint:nilerr // a record that was cut short is the end
		}
		o.note(originKey(header), length)
	}
}

// of returns what a change started from. Its content may be unknown.
func (o *origins) of(c stage.Change) *merge.File {
	if c.Then == nil {
		return nil
	}
	return &merge.File{Attr: *c.Then, Open: func() (io.ReadCloser, error) {
		content, ok := o.read(keyOf(c.Path, *c.Then))
		if !ok {
			return nil, merge.ErrUnknown
		}
		return io.NopCloser(bytes.NewReader(content)), nil
	}}
}

func (o *origins) read(key originKey) ([]byte, bool) {
	if o == nil {
		return nil, false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.open(0) != nil || o.at[key] == nil {
		return nil, false
	}
	record := make([]byte, o.at[key].Size())
	_, err := o.at[key].ReadAt(record, 0)
	content, sum := record[:len(record)-crc32.Size], record[len(record)-crc32.Size:]
	return content, err == nil && binary.LittleEndian.Uint32(sum) == crc32.ChecksumIEEE(content)
}

// close also removes the file if nothing can need it.
func (o *origins) close(needed bool) {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.file != nil {
		o.file.Close()
	}
	if o.file = nil; !needed {
		_ = os.Remove(o.path) // it only takes up space
	}
}

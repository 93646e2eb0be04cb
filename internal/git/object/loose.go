package object

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zlib"
)

// MaxSize is the size of the largest object that is read into memory. Git itself makes no delta of a larger one.
const MaxSize = 512 << 20

// ErrTooLarge is the error for an object beyond [MaxSize].
var ErrTooLarge = errors.New("the object is larger than 512 MiB")

// A Loose is an object that is being read from a file of its own.
type Loose struct {
	Kind    Kind
	Size    int64
	content *bufio.Reader
}

// OpenLoose reads the header of a loose object. If file is an [io.ByteReader], nothing past the object is consumed.
func OpenLoose(file io.Reader) (Loose, error) {
	inflated, err := zlib.NewReader(file)
	if err != nil {
		return Loose{}, errors.Join(ErrDamaged, err)
	}
	content := bufio.NewReaderSize(inflated, 64)
	line, err := content.ReadSlice(0)
	if err != nil {
		return Loose{}, errors.Join(ErrDamaged, err)
	}
	_, digits, _ := strings.Cut(string(line[:len(line)-1]), " ")
	size, _ := strconv.ParseInt(digits, 10, 64)
	for kind := Commit; kind <= Tag && size >= 0; kind++ {
		if bytes.Equal(line, header(kind, size)) {
			return Loose{kind, size, content}, nil
		}
	}
	return Loose{}, ErrDamaged
}

// WriteTo copies the content, and fails unless it has the size that the header gave.
func (l Loose) WriteTo(w io.Writer) (int64, error) {
	n, err := io.Copy(w, io.LimitReader(l.content, l.Size+1))
	if err == nil && n != l.Size {
		err = ErrDamaged
	}
	return n, err
}

// Content reads the whole content.
func (l Loose) Content() ([]byte, error) {
	if l.Size > MaxSize {
		return nil, ErrTooLarge
	}
	var content bytes.Buffer
	_, err := l.WriteTo(&content)
	return content.Bytes(), err
}

// EncodeLoose returns the file of a loose object. It is not compressed.
func EncodeLoose(kind Kind, content []byte) []byte {
	return Stored(append(header(kind, int64(len(content))), content...))
}

// Package wire is the protocol between a shell and its worker process: length-prefixed
// frames over a socket pair, on which either side can call the other.
//
// Nothing that arrives is trusted. A frame, the items in it and the calls in progress are
// all bounded, and whatever is malformed ends the connection.
package wire

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"time"
)

// maxItems bounds the list items in one frame, as each takes more memory than its bytes.
const maxItems = 2 << 20

// ErrMalformed says that the other side broke the protocol.
var ErrMalformed = errors.New("malformed message")

// A Message visits its fields in order, which serves both to write and to read them.
type Message interface {
	Code(*Codec)
}

// A Codec either writes the fields that it is shown, or fills them in.
type Codec struct {
	data     []byte
	decoding bool
	failed   bool
	items    int
	file     *os.File
}

// Encode returns the bytes of m.
func Encode(m Message) []byte {
	var c Codec
	m.Code(&c)
	return c.data
}

// Decode fills in m, whose byte slices then point into data.
func Decode(data []byte, m Message) error { return decode(data, nil, m) }

func decode(data []byte, file *os.File, m Message) error {
	c := Codec{data: data, decoding: true, file: file}
	m.Code(&c)
	if c.failed || len(c.data) > 0 {
		return ErrMalformed
	}
	return nil
}

func (c *Codec) fail() { c.failed, c.data = true, nil }

// reserve makes room at once, which append would do in many small steps.
func (c *Codec) reserve(size int) {
	if !c.decoding && cap(c.data)-len(c.data) < size {
		c.data = slices.Grow(c.data, size+size/2)
	}
}

type integer interface {
	~int | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

func number[T integer](c *Codec, v *T) {
	if !c.decoding {
		c.data = binary.AppendVarint(c.data, int64(*v))
		return
	}
	n, size := binary.Varint(c.data)
	if size <= 0 || int64(T(n)) != n {
		c.fail()
		return
	}
	*v, c.data = T(n), c.data[size:]
}

func (c *Codec) flags(flags ...*bool) {
	var bits uint16
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	number(c, &bits)
	if c.decoding {
		for i, flag := range flags {
			*flag = bits&(1<<i) != 0
		}
	}
}

// length codes a count of things that each take a byte or more.
func (c *Codec) length(n int) int {
	number(c, &n)
	if c.decoding && (c.failed || n < 0 || n > len(c.data)) {
		c.fail()
		return 0
	}
	return n
}

func (c *Codec) bytes(v *[]byte) {
	if n := c.length(len(*v)); !c.decoding {
		c.data = append(c.data, *v...)
	} else if n > 0 {
		*v, c.data = c.data[:n:n], c.data[n:]
	}
}

func (c *Codec) text(v *string) {
	if n := c.length(len(*v)); c.decoding {
		*v, c.data = string(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *v...)
	}
}

func (c *Codec) texts(v *[]string) { list(c, v, (*Codec).text) }

func (c *Codec) time(v *time.Time) {
	set, seconds, nanos := !v.IsZero(), v.Unix(), v.Nanosecond()
	if c.flags(&set); !set {
		return
	}
	number(c, &seconds)
	number(c, &nanos)
	if c.decoding {
		*v = time.Unix(seconds, int64(nanos))
	}
}

// descriptor codes the one file that a frame can carry.
func (c *Codec) descriptor(v **os.File) {
	if c.decoding {
		*v = c.file
	} else {
		c.file = *v
	}
}

func (c *Codec) count(n int) int {
	n = c.length(n)
	if c.items += n; c.decoding && c.items > maxItems {
		c.fail()
		return 0
	}
	return n
}

func list[T any](c *Codec, v *[]T, code func(*Codec, *T)) {
	n := c.count(len(*v))
	if c.decoding && n > 0 {
		*v = make([]T, n)
	}
	for i := range *v {
		code(c, &(*v)[i])
	}
}

func table[T any](c *Codec, v *map[string]T, code func(*Codec, *T)) {
	n := c.count(len(*v))
	if !c.decoding {
		for key, value := range *v {
			c.text(&key)
			code(c, &value)
		}
		return
	}
	if n > 0 {
		*v = map[string]T{}
	}
	for ; n > 0 && !c.failed; n-- {
		var key string
		var value T
		c.text(&key)
		code(c, &value)
		(*v)[key] = value
	}
}

func optional[T any](c *Codec, v **T, code func(*Codec, *T)) {
	set := *v != nil
	if c.flags(&set); !set {
		return
	}
	if c.decoding {
		*v = new(T)
	}
	code(c, *v)
}

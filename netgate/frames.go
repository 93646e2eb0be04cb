package netgate

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
)

// The numbers of RFC 6455.
const (
	finalBit   = 0x80
	controlBit = 0x08
	maskedBit  = 0x80
	shortSize  = 126
	longSize   = 127

	// maxPiece bounds what is held of a frame. A longer one is passed on in fragments.
	maxPiece = 1 << 20
)

// frames scrubs what a WebSocket server sends. A value may span the fragments of a message.
type frames struct {
	source   *bufio.Reader
	scrubber *standin.Scrubber
	// first is the first byte of the frame that is being read, and left how much of it is to come.
	first byte
	left  uint64
	// held is the end of the last fragment, where that may begin a value.
	held  []byte
	ready bytes.Buffer
}

func newFrames(source io.Reader, scrubber *standin.Scrubber) *frames {
	return &frames{source: bufio.NewReader(source), scrubber: scrubber}
}

func (f *frames) Read(p []byte) (int, error) {
	if f.ready.Len() == 0 {
		if err := f.next(); err != nil {
			return 0, err
		}
	}
	return f.ready.Read(p)
}

func (f *frames) next() error {
	if f.left == 0 {
		if err := f.readHead(); err != nil {
			return err
		}
	}
	isControl := f.first&controlBit != 0
	var before []byte
	if !isControl {
		before, f.held = f.held, nil
	}
	size := min(f.left, maxPiece)
	payload := append(before, make([]byte, size)...) //nolint:gocritic // before is spent
	if _, err := io.ReadFull(f.source, payload[len(before):]); err != nil {
		return err
	}
	first := f.first
	if f.left -= size; f.left > 0 {
		first, f.first = first&^finalBit, first&finalBit // the rest continues it
	}
	undecided := f.scrubber.Bytes(payload)
	if !isControl && first&finalBit == 0 {
		cut := len(payload) - undecided
		payload, f.held = payload[:cut], bytes.Clone(payload[cut:])
	}
	f.ready.Write(frameHead(first, len(payload)))
	f.ready.Write(payload)
	return nil
}

func (f *frames) readHead() error {
	var head [2]byte
	if _, err := io.ReadFull(f.source, head[:]); err != nil {
		return err
	}
	f.first, f.left = head[0], uint64(head[1])
	if head[1]&maskedBit != 0 || f.first&controlBit != 0 && f.left >= shortSize {
		return errors.New("the server sent a malformed WebSocket frame")
	}
	var size [8]byte
	var err error
	switch f.left {
	case shortSize:
		_, err = io.ReadFull(f.source, size[6:])
	case longSize:
		_, err = io.ReadFull(f.source, size[:])
	default:
		return nil
	}
	f.left = binary.BigEndian.Uint64(size[:])
	return err
}

func frameHead(first byte, size int) []byte {
	switch {
	case size < shortSize:
		return []byte{first, byte(size)}
	case size <= math.MaxUint16:
		return binary.BigEndian.AppendUint16([]byte{first, shortSize}, uint16(size))
	}
	return binary.BigEndian.AppendUint64([]byte{first, longSize}, uint64(size))
}

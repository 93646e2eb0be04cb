package object

import (
	"encoding/binary"
	"hash/adler32"
	"math"
)

// Stored wraps data in a zlib stream that holds it as it is. A compressor takes far longer to
// set up than this takes to run.
func Stored(data []byte) []byte {
	stream := []byte{0x78, 0x01}
	for rest, last := data, byte(0); last == 0; {
		size := min(len(rest), math.MaxUint16)
		if size == len(rest) {
			last = 1
		}
		stream = binary.LittleEndian.AppendUint16(append(stream, last), uint16(size))
		stream = binary.LittleEndian.AppendUint16(stream, ^uint16(size))
		stream, rest = append(stream, rest[:size]...), rest[size:]
	}
	return binary.BigEndian.AppendUint32(stream, adler32.Checksum(data))
}

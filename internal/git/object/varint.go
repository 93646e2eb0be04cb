package object

// Varint reads the encoding that git uses for distances and lengths, in which each further byte
// adds one. The width is 0 if the number is cut short or too large.
func Varint(data []byte) (n int64, width int) {
	for i, b := range data[:min(len(data), 8)] {
		if n |= int64(b & 0x7f); b&0x80 == 0 {
			return n, i + 1
		}
		n = (n + 1) << 7
	}
	return 0, 0
}

// AppendVarint is the reverse of [Varint].
func AppendVarint(to []byte, n int64) []byte {
	var digits [10]byte
	at := len(digits) - 1
	digits[at] = byte(n & 0x7f)
	for n >>= 7; n > 0; n >>= 7 {
		n--
		at--
		digits[at] = 0x80 | byte(n&0x7f)
	}
	return append(to, digits[at:]...)
}

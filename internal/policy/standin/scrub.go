package standin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// A pair is a text that must not come in, and what comes in its place.
type pair struct{ real, fake string }

// A Scrubber puts stand-ins in place of real values. It never changes a length.
type Scrubber struct {
	// needles has the longest first, since one may hold another.
	needles []needle
	// grams marks, by a hash, each run of four bytes in a needle. It is made for the first long text.
	grams     *[1 << gramBits / 64]uint64
	findGrams sync.Once
}

const gramSize, gramBits, longText = 4, 18, 8 << 10

func gramAt(data []byte) uint32 {
	return binary.LittleEndian.Uint32(data) * 0x9e3779b1 >> (32 - gramBits)
}

type needle struct{ real, fake []byte }

func (s *Scrubber) add(p pair) {
	isKnown := slices.ContainsFunc(s.needles, func(n needle) bool { return string(n.real) == p.real })
	if isKnown || len(p.real) < MinLength {
		return
	}
	fitted := (p.fake + strings.Repeat("x", len(p.real)))[:len(p.real)]
	s.needles = append(s.needles, needle{[]byte(p.real), []byte(fitted)})
	slices.SortStableFunc(s.needles, func(a, b needle) int { return len(b.real) - len(a.real) })
}

// Bytes scrubs data in place. It returns how many bytes at its end may begin a value, and so must wait
// for what follows.
func (s *Scrubber) Bytes(data []byte) (undecided int) {
	if len(data) < longText || len(s.needles) == 0 {
		s.replace(data)
	} else {
		s.skim(data)
	}
	for _, n := range s.needles {
		for size := min(len(n.real)-1, len(data)); size > undecided; size-- {
			if tail := data[len(data)-size:]; tail[0] == n.real[0] && bytes.HasPrefix(n.real, tail) {
				undecided = size
			}
		}
	}
	return undecided
}

func (s *Scrubber) replace(data []byte) {
	for _, n := range s.needles {
		for rest := data; ; {
			at := bytes.Index(rest, n.real)
			if at < 0 {
				break
			}
			rest = rest[at+copy(rest[at:], n.fake):]
		}
	}
}

// skim looks at so few places that each needle just covers one, and searches only around those that could be part of one.
func (s *Scrubber) skim(data []byte) {
	s.findGrams.Do(func() {
		s.grams = new([1 << gramBits / 64]uint64)
		for _, n := range s.needles {
			for i := range len(n.real) - gramSize + 1 {
				gram := gramAt(n.real[i:])
				s.grams[gram/64] |= 1 << (gram % 64)
			}
		}
	})
	longest, stride := len(s.needles[0].real), len(s.needles[len(s.needles)-1].real)-gramSize+1
	for i := 0; i+gramSize <= len(data); i += stride {
		if gram := gramAt(data[i:]); s.grams[gram/64]&(1<<(gram%64)) != 0 {
			s.replace(data[max(i-longest, 0):min(i+2*longest, len(data))])
			i += (longest/stride - 1) * stride // the places that this search has covered
		}
	}
}

// Text returns text, scrubbed.
func (s *Scrubber) Text(text string) string {
	data := []byte(text)
	s.Bytes(data)
	return string(data)
}

// Header scrubs the values of a header, and drops a field that has a secret in its name, in any case.
func (s *Scrubber) Header(header http.Header) {
	for name, values := range header {
		for i := range values {
			values[i] = s.Text(values[i])
		}
		lowered := []byte(strings.ToLower(name))
		isInName := func(n needle) bool { return len(n.real) <= len(name) && bytes.Contains(lowered, bytes.ToLower(n.real)) }
		if slices.ContainsFunc(s.needles, isInName) {
			delete(header, name)
		}
	}
}

// Reader scrubs a stream. It holds back only bytes that may begin a value.
func (s *Scrubber) Reader(source io.Reader) io.Reader {
	r := &reader{scrubber: s, source: source}
	if len(s.needles) > 0 {
		r.longest = len(s.needles[0].real)
	}
	return r
}

type reader struct {
	scrubber *Scrubber
	source   io.Reader
	longest  int
	// held is not yet judged, and ready is scrubbed but did not fit into a small read.
	held, ready []byte
	err         error
}

func (r *reader) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 && (r.err == nil || len(r.ready) > 0) {
		switch {
		case len(r.ready) > 0:
			n = copy(p, r.ready)
			r.ready = r.ready[n:]
		case len(p) > r.longest:
			n = r.fill(p)
		default:
			room := make([]byte, r.longest+len(p))
			r.ready = room[:r.fill(room)]
		}
	}
	if len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}

// fill reads once into room, which is longer than any value, and returns how much of it may be passed on.
func (r *reader) fill(room []byte) int {
	size := copy(room, r.held)
	n, err := r.source.Read(room[size:])
	size, r.err = size+n, err
	undecided := r.scrubber.Bytes(room[:size])
	if errors.Is(err, io.EOF) {
		return size
	}
	r.held = append(r.held[:0], room[size-undecided:size]...)
	return size - undecided
}

package history

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"maps"
	"slices"
	"sort"
)

const keySize = 8

// keyOf shortens an ID. To pass for a given object, another would still take 2^64 tries.
func keyOf(id []byte) uint64 { return binary.BigEndian.Uint64(id) }

// A keySet keeps most of its keys as they were stored, so that loading it parses nothing.
type keySet struct {
	sorted []byte
	recent map[uint64]struct{}
}

func (s *keySet) at(i int) uint64 { return keyOf(s.sorted[i*keySize:]) }

func (s *keySet) has(key uint64) bool {
	if _, ok := s.recent[key]; ok {
		return true
	}
	count := len(s.sorted) / keySize
	i := sort.Search(count, func(i int) bool { return s.at(i) >= key })
	return i < count && s.at(i) == key
}

// add takes the map over.
func (s *keySet) add(keys map[uint64]struct{}) {
	if len(s.sorted) > 0 {
		maps.DeleteFunc(keys, func(key uint64, _ struct{}) bool { return s.has(key) })
	}
	if len(keys) > len(s.recent) {
		keys, s.recent = s.recent, keys
	}
	maps.Copy(s.recent, keys)
}

func (s *keySet) compact() {
	merged, old := make([]byte, 0, len(s.sorted)+len(s.recent)*keySize), s.sorted
	for _, key := range slices.Sorted(maps.Keys(s.recent)) {
		for len(old) > 0 && keyOf(old) < key {
			merged, old = append(merged, old[:keySize]...), old[keySize:]
		}
		merged = binary.BigEndian.AppendUint64(merged, key)
	}
	merged = append(merged, old...)
	s.sorted, s.recent = merged, map[uint64]struct{}{}
}

// Encode returns all that the scan knows, for [Scan.Load].
func (s *Scan) Encode() ([]byte, error) {
	s.seen.compact()
	var data bytes.Buffer
	encoder := gob.NewEncoder(&data)
	if err := encoder.Encode(s.Findings); err != nil {
		return nil, err
	}
	if err := encoder.Encode(len(s.seen.sorted)); err != nil {
		return nil, err
	}
	return append(data.Bytes(), s.seen.sorted...), nil
}

// Load starts a new scan from what one with the same judge encoded. It ignores anything else.
func (s *Scan) Load(data []byte) {
	findings, size, rest := newFindings(""), 0, bytes.NewBuffer(data)
	decoder := gob.NewDecoder(rest)
	if decoder.Decode(&findings) != nil {
		return
	}
	if decoder.Decode(&size) != nil || size != rest.Len() || size%keySize != 0 {
		return
	}
	s.Findings, s.seen.sorted = findings, rest.Bytes()
}

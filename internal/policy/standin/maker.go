package standin

import (
	"crypto/hmac"
	"crypto/sha256"
	"math/rand/v2"
	"sync"
)

// A Maker gives a value the same stand-in in every run, so that a copy which an earlier run has left still
// works. Without its key, a stand-in tells only the value's shape.
type Maker struct {
	key func() []byte
	// made has the stand-ins that were given out.
	made sync.Map
}

// NewMaker asks for its key at its first use.
func NewMaker(key func() []byte) *Maker { return &Maker{key: sync.OnceValue(key)} }

// For returns a random text that a program would take for the value: it has the same length, prefix and kinds of character.
func (m *Maker) For(value string) string {
	mac := hmac.New(sha256.New, m.key())
	mac.Write([]byte(value))
	standIn := drawn(value, rand.NewChaCha8([sha256.Size]byte(mac.Sum(nil))))
	m.made.Store(standIn, true)
	return standIn
}

// Made returns the stand-ins so far that are too long to turn up by chance.
func (m *Maker) Made() (list []string) {
	for standIn := range m.made.Range {
		if text := standIn.(string); len(text) >= minMadeUp {
			list = append(list, text)
		}
	}
	return list
}

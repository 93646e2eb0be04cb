package standin

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"sync"
)

const keySize = 32

// A Maker gives a value the same stand-in in every run, so that a copy which an earlier run has left still
// works. Without its key, a stand-in tells only the value's shape.
type Maker struct {
	key func() []byte
	// made has the stand-ins that were given out.
	made sync.Map
}

// NewMaker keeps its key in a file, which it makes at its first use. If it cannot, the key lasts as long as the maker.
func NewMaker(keyFile string) *Maker {
	return &Maker{key: sync.OnceValue(func() []byte {
		if key, err := os.ReadFile(keyFile); err == nil && len(key) == keySize {
			return key
		}
		key := make([]byte, keySize)
		rand.Read(key)
		fresh := keyFile + "." + rand.Text()
		defer os.Remove(fresh)
		if os.MkdirAll(filepath.Dir(keyFile), 0o700) == nil && os.WriteFile(fresh, key, 0o600) == nil && os.Link(fresh, keyFile) != nil {
			if first, err := os.ReadFile(keyFile); err == nil && len(first) == keySize {
				return first
			}
			_ = os.Rename(fresh, keyFile) // it is damaged
		}
		return key
	})}
}

// For returns a random text that a program would take for the value: it has the same length, prefix and kinds of character.
func (m *Maker) For(value string) string {
	mac := hmac.New(sha256.New, m.key())
	mac.Write([]byte(value))
	standIn := drawn(value, mathrand.NewChaCha8([sha256.Size]byte(mac.Sum(nil))))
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

package state

import (
	"crypto/rand"
	"os"
	"path/filepath"
)

// StandInKey returns what stand-ins are made from, which it makes at its first use. If it cannot keep that, it returns a new one each time.
func (d Dirs) StandInKey() []byte {
	const keySize = 32
	keyFile := filepath.Join(d.State, "stand-ins.key")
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
}

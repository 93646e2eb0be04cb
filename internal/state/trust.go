package state

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// A trustRecord vouches for some bytes at one path. The same bytes elsewhere would mount
// other directories.
type trustRecord struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
	SHA256  string `json:"sha256"`
	// Text is what was trusted, to compare the next version with. A record may lack it.
	Text []byte `json:"text,omitempty"`
}

// Trust records that the file at path may be obeyed while it holds data.
func (d Dirs) Trust(path string, data []byte) error {
	if _, err := d.Trusts(path, data); err != nil {
		return err
	}
	dir, err := d.MakeState("trust")
	if err != nil {
		return err
	}
	file, err := putRecord(filepath.Join(dir, recordName(path)), trustRecord{version, path, digest(data), data})
	if err != nil {
		return err
	}
	return file.Close()
}

// LastTrusted returns what the file at path held when it was last trusted, if that is known.
func (d Dirs) LastTrusted(path string) (data []byte, known bool) {
	text, _ := os.ReadFile(filepath.Join(d.State, "trust", recordName(path)))
	var record trustRecord
	err := json.Unmarshal(text, &record)
	return record.Text, err == nil && record.SHA256 == digest(record.Text)
}

// Trusts reports whether [Dirs.Trust] was last called for path with the same data. A record that
// is missing or damaged vouches for nothing, and one of a newer version is an error.
func (d Dirs) Trusts(path string, data []byte) (bool, error) {
	name := filepath.Join(d.State, "trust", recordName(path))
	text, err := os.ReadFile(name)
	var record trustRecord
	if err == nil {
		err = json.Unmarshal(text, &record)
	}
	if record.Version > version {
		return false, fmt.Errorf("%s, which vouches for %s, has version %d, and this program reads up to %d: upgrade mirage-mount, or remove it",
			name, path, record.Version, version)
	}
	return err == nil && record.Version == version && record.SHA256 == digest(data), nil
}

package state

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// A trustRecord vouches for some bytes at one path. The same bytes elsewhere would mount
// other directories.
type trustRecord struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
	SHA256  string `json:"sha256"`
}

// Trust records that the file at path may be obeyed while it holds data.
func (d Dirs) Trust(path string, data []byte) error {
	dir, err := d.MakeState("trust")
	if err != nil {
		return err
	}
	file, err := putRecord(filepath.Join(dir, recordName(path)), trustRecord{version, path, digest(data)})
	if err != nil {
		return err
	}
	return file.Close()
}

// Trusts reports whether [Dirs.Trust] was last called for path with the same data.
func (d Dirs) Trusts(path string, data []byte) bool {
	text, err := os.ReadFile(filepath.Join(d.State, "trust", recordName(path)))
	var record trustRecord
	return err == nil && json.Unmarshal(text, &record) == nil && record.Version == version && record.SHA256 == digest(data)
}

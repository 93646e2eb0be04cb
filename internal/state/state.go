// Package state keeps what outlives a process: which files are trusted, which workspaces
// are live, and each workspace's own directory. No workspace can see any of it.
//
//	$XDG_STATE_HOME/mirage-mount/
//		trust/            one record for each trusted file
//		live/             one record for each running workspace, locked by its process
//		scratch/          one private /tmp for each open workspace, locked likewise
//		workspaces/NAME/  audit.jsonl, runs/, stages/, reviews/, lanes/, and the private HOMEs and caches
//		git/, branches/   the searches of history, which go after 14 days unused; what commits made inside have brought
//		served/, spool/   a server's workspaces; what remote mounts are yet to send
//		stand-ins.key     what stand-ins are made from
//		reserve           room for a discard on a full disk
package state

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
)

const (
	program       = "mirage-mount"
	maxNameLength = 64
	// version is that of the records in trust/ and live/.
	version = 1
)

// Dirs names our directories on this machine. They need not exist yet.
type Dirs struct {
	State string
	// Runtime holds sockets.
	Runtime string
}

// Find reads the environment. As the XDG specification asks, a relative path counts as unset.
func Find() (Dirs, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		base = filepath.Join(os.Getenv("HOME"), ".local", "state")
	}
	if !filepath.IsAbs(base) {
		return Dirs{}, errors.New("there is no place for the state directory: set HOME or XDG_STATE_HOME")
	}
	dirs := Dirs{State: filepath.Join(base, program), Runtime: fmt.Sprintf("/tmp/%s-%d", program, os.Geteuid())}
	if runtime := os.Getenv("XDG_RUNTIME_DIR"); filepath.IsAbs(runtime) {
		dirs.Runtime = filepath.Join(runtime, program)
	}
	return dirs, nil
}

// Workspace returns the directory of the workspace with that name.
func (d Dirs) Workspace(name string) string { return filepath.Join(d.State, "workspaces", name) }

// Spool returns the directory in which remote mounts keep files until they are sent.
func (d Dirs) Spool() string { return filepath.Join(d.State, "spool") }

// MakeState creates a directory within the state directory, and returns its path.
func (d Dirs) MakeState(name string) (string, error) {
	dir := filepath.Join(d.State, name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("cannot make the state directory: %w: set XDG_STATE_HOME to a directory that you can write to", err)
	}
	return dir, nil
}

// MakeRuntime creates the runtime directory, and checks that nobody else can enter it:
// under /tmp, another user may have made it first.
func (d Dirs) MakeRuntime() error {
	const fix = "set XDG_RUNTIME_DIR to a private directory"
	if err := os.MkdirAll(d.Runtime, 0o700); err != nil {
		return fmt.Errorf("cannot make the runtime directory: %w: %s", err, fix)
	}
	info, err := os.Lstat(d.Runtime)
	if err != nil {
		return err
	}
	if !info.IsDir() || info.Mode().Perm()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a directory that only you can enter: remove it, or %s", d.Runtime, fix)
	}
	return nil
}

// CleanName returns text without what a workspace's name may not hold, and short enough
// to leave room for a suffix.
func CleanName(text string) string {
	text = strings.TrimLeft(strings.Map(nameRune, text), ".-")
	return text[:min(len(text), maxNameLength/2)]
}

// CheckName says why text cannot name a workspace.
func CheckName(text string) error {
	if text == "" || len(text) > maxNameLength || strings.TrimLeft(strings.Map(nameRune, text), ".-") != text {
		return fmt.Errorf("%q cannot name a workspace: use up to %d letters, digits, _, - and ., with neither of the last two first",
			text, maxNameLength)
	}
	return nil
}

func nameRune(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("_-.", r) {
		return r
	}
	return -1
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// recordName is the file name of the record about key.
func recordName(key string) string { return digest([]byte(key))[:32] + ".json" }

// putRecord replaces a record in one step, and returns the new file open and locked.
func putRecord(path string, record any) (*os.File, error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return nil, err
	}
	err = errors.Join(filelock.Lock(file, filelock.Exclusive), json.NewEncoder(file).Encode(record))
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return file, nil
}

// stillAt reports whether path leads to the open file.
func stillAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Lstat(path)
	return err == nil && os.SameFile(opened, named)
}

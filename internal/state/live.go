package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
)

// An Instance is a process that serves a workspace, or did until it was killed.
type Instance struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Project string `json:"project"`
	// Command is the subcommand that started it.
	Command    string    `json:"command"`
	Mountpoint string    `json:"mountpoint,omitempty"`
	PID        int       `json:"pid"`
	Started    time.Time `json:"started"`
	// Mode is how its FUSE mount caches, and Why the reason for that.
	Mode string `json:"mode,omitempty"`
	Why  string `json:"why,omitempty"`
	// Limits are those on its sandbox.
	Limits []Limit `json:"limits,omitempty"`
	// Lanes are asked of the process when it is listed.
	Lanes []Lane `json:"lanes,omitempty"`
	// State is Running or Dead. It is worked out when the record is read.
	State string `json:"state,omitempty"`
}

// A Lane is a directory that the kernel serves natively, or one with such a name and why it is not.
type Lane struct {
	// Path starts at the top of the project.
	Path   string `json:"path"`
	Native bool   `json:"native"`
	Why    string `json:"why,omitempty"`
}

// A Limit is one that is in force, and By says what holds it.
type Limit struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	By    string `json:"by"`
}

func (l Limit) String() string { return fmt.Sprintf("%s %s (%s)", l.Key, l.Value, l.By) }

// The states of an instance.
const (
	Running = "running"
	Dead    = "dead"
)

func (d Dirs) livePath(i Instance) string {
	return filepath.Join(d.State, "live", recordName(cmp.Or(i.Mountpoint, strconv.Itoa(i.PID))))
}

// Announce records this process as an instance, in place of any earlier one at its
// mountpoint. It counts as running until withdraw is called, and as dead if the process
// ends first: a lock tells, since a process id may be used again.
func (d Dirs) Announce(i Instance) (withdraw func() error, err error) {
	if _, err := d.MakeState("live"); err != nil {
		return nil, err
	}
	d.forgetKilled(i.Name)
	i.Version, i.PID = version, os.Getpid()
	path := d.livePath(i)
	file, err := putRecord(path, i)
	if err != nil {
		return nil, err
	}
	return func() error {
		defer file.Close()
		if !stillAt(file, path) {
			return nil
		}
		return os.Remove(path)
	}, nil
}

// forgetKilled takes off the list the killed processes that left no mount to clear, if they had
// this workspace or one whose project is gone.
func (d Dirs) forgetKilled(workspace string) {
	all, _ := d.Instances() // The status command reports a list that cannot be read.
	for _, other := range all {
		if other.State != Dead || other.Mountpoint != "" {
			continue
		}
		_, err := os.Lstat(other.Project)
		if other.Name == workspace || errors.Is(err, fs.ErrNotExist) {
			_ = d.Forget(other) // The next process tries again.
		}
	}
}

// Instances lists the instances, oldest first.
func (d Dirs) Instances() ([]Instance, error) {
	dir := filepath.Join(d.State, "live")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	instances := []Instance{}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".json") {
			continue
		}
		i, found, err := readInstance(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		if found {
			instances = append(instances, i)
		}
	}
	slices.SortFunc(instances, func(a, b Instance) int { return a.Started.Compare(b.Started) })
	return instances, nil
}

// InstanceAt returns the instance at a mountpoint, if there is one.
func (d Dirs) InstanceAt(mountpoint string) (i Instance, found bool, err error) {
	return readInstance(d.livePath(Instance{Mountpoint: mountpoint}))
}

// Messages returns the file for the output of an instance that has no terminal.
func (d Dirs) Messages(i Instance) string { return strings.TrimSuffix(d.livePath(i), ".json") + ".out" }

// Forget removes what an instance that has ended left behind, unless another has taken its place.
func (d Dirs) Forget(i Instance) error {
	now, found, err := readInstance(d.livePath(i))
	if err != nil || found && now.State == Running {
		return err
	}
	for _, name := range []string{d.Messages(i), d.livePath(i)} {
		err := os.Remove(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func readInstance(path string) (i Instance, found bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return i, false, nil
	} else if err != nil {
		return i, false, err
	}
	defer file.Close()
	// A record that cannot be read was cut short by a power failure, which ended its mount too.
	if json.NewDecoder(file).Decode(&i) != nil {
		return i, false, nil
	}
	if i.Version > version {
		return i, false, fmt.Errorf("%s was written by a newer mirage-mount: use that version", path)
	}
	if filelock.Lock(file, filelock.Shared|filelock.NoWait) != nil {
		i.State = Running
		return i, true, nil
	}
	i.State = Dead
	return i, stillAt(file, path), nil
}

package gitview

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// A journal is a set of facts on disk that only grows. Several processes may add to it at once.
type journal struct {
	name string

	mu    sync.Mutex
	facts map[fact]bool
	// read is how much of the file is in facts.
	read int64
}

// A fact is the hash of a kind and of what it is about.
type fact [8]byte

type factKind string

// The facts of a project's ledger. They hold under any rules, so that an apply without the run's flags heeds them.
const (
	// wasWithheld is about a blob. The inside may know its ID, and so can put it where it would seem public.
	wasWithheld factKind = "withheld"
	// isStandIn is about the ID that a stand-in gets if it is stored as a blob of its own.
	isStandIn factKind = "stand-in"
	// wasExcluded is about a path of a repository, whose skip-worktree bit may thus be ours.
	wasExcluded factKind = "excluded"
	// These are about an entry of an index that is under a soft rule: who put it there, while it was withheld?
	plantedInside factKind = "planted"
	trackedOnHost factKind = "tracked"
)

// These have a journal of their own, since they do not bear on git's objects.
const (
	// wasMasked is about a path of the workspace, and wasShown about that and a stand-in.
	wasMasked factKind = "masked"
	wasShown  factKind = "shown"
	// These are about a line of git's settings that holds a login: it is the host's, or the inside wrote it.
	wasLogin factKind = "login"
	wasTyped factKind = "typed"
)

// The facts of one directory of objects, about the name of a file in it.
const (
	// wasSent says that the inside has shown that it has the content.
	wasSent factKind = "sent"
	// wasAdded says that the host lacked it until then.
	wasAdded factKind = "added"
)

func factOf(kind factKind, about ...string) fact {
	sum := sha256.Sum256([]byte(string(kind) + "\x00" + strings.Join(about, "\x00")))
	return fact(sum[:])
}

// catchUp takes in what other processes have added.
func (j *journal) catchUp() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.load()
}

func (j *journal) load() {
	if j.facts == nil {
		j.facts = map[fact]bool{}
	}
	file, err := os.Open(j.name)
	if err != nil {
		return
	}
	defer file.Close()
	data, _ := io.ReadAll(io.NewSectionReader(file, j.read, 1<<40)) // The rest is read next time.
	for size := len(fact{}); len(data) >= size; data = data[size:] {
		j.facts[fact(data)] = true
		j.read += int64(size)
	}
}

func (j *journal) lockLoaded() {
	if j.mu.Lock(); j.facts == nil {
		j.load()
	}
}

func (j *journal) has(kind factKind, about ...string) bool {
	j.lockLoaded()
	defer j.mu.Unlock()
	return len(j.facts) > 0 && j.facts[factOf(kind, about...)]
}

func (j *journal) isEmpty() bool {
	j.lockLoaded()
	defer j.mu.Unlock()
	return len(j.facts) == 0
}

func (j *journal) add(facts ...fact) error {
	j.lockLoaded()
	defer j.mu.Unlock()
	var data []byte
	for _, f := range facts {
		if !j.facts[f] {
			data = append(data, f[:]...)
		}
	}
	if len(data) == 0 {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(j.name), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(j.name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	for _, f := range facts {
		j.facts[f] = true
	}
	return nil
}

// Package home keeps a workspace's private HOME: what was copied in from the host, and what the
// sandbox has written since. It is told what to bring in, and knows nothing of presets or rules.
//
//	workspaces/NAME/homes/KIND/files/    HOME itself, one for each kind of run
//	workspaces/PROJECT/kept/files/       transcripts and memory, which all of them share
//	workspaces/PROJECT/logins/           logins that were made inside
//	workspaces/PROJECT/cache/            download and build caches
//
// The agent owns each files/ and the cache. Whatever is done there goes through a disk backend,
// which follows no link. Beside files/ lie its ledger and the versions that merges start from.
//
// Several workspaces may have one HOME open. Each holds a shared lock on its directory, and they
// take turns, by project, to change it.
package home

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// MainKind is the kind of a run that is neither staged nor under a profile.
const MainKind = "main"

// Places is where a workspace's HOMEs and its project's shared files lie: two state directories, or the same.
type Places struct{ Workspace, Project string }

func (p Places) homes() string  { return filepath.Join(p.Workspace, "homes") }
func (p Places) kept() string   { return filepath.Join(p.Project, "kept") }
func (p Places) logins() string { return filepath.Join(p.Project, "logins") }

// users is locked by each workspace of the project that has a HOME open.
func (p Places) users() string { return filepath.Join(p.Project, "users") }

// Cache returns the directory of the caches, which need not exist.
func (p Places) Cache() string { return filepath.Join(p.Project, "cache") }

func (p Places) takeTurn() (done func(), err error) {
	if err := os.MkdirAll(p.Project, 0o700); err != nil {
		return nil, err
	}
	return state.TakeTurn(filepath.Join(p.Project, "home.lock"))
}

// A Plan is what one workspace wants in its HOME. A path there is absolute, with HOME for its root.
type Plan struct {
	Places
	Kind   string
	Copies []Copy
	Logins []Login
	// Withdrawn lists the logins that the rules withhold, of which an earlier run may have left a copy.
	Withdrawn []string
	Points    []Point
	// Kept lists the directories that belong to the project, and Transcripts what comes into them.
	Kept        []Kept
	Transcripts []Copy
	// Owned lists the paths that are for the presets now in use alone.
	Owned []string
	// Withheld reports whether the rules keep a file of the host from the sandbox, by either of its names.
	Withheld func(name, source string) bool
}

// A Kept directory is the project's own Name, mounted at Path.
type Kept struct{ Path, Name string }

// A Home is a private HOME in use.
type Home struct {
	// Notices is what the person should be told at the start.
	Notices []string
	// Covered lists the paths that the sandbox must not see: what belongs to a preset that is off, and
	// changed copies of files that the rules have withheld since.
	Covered []string

	plan      Plan
	host      *disk.FS
	own, kept *store
	// locks says that the HOME is in use, and the project's caches.
	locks        []*os.File
	namesAtStart []string
}

// Open brings the plan's files in and makes its mount points.
func Open(plan Plan) (*Home, error) {
	h := &Home{plan: plan}
	if err := h.open(); err != nil {
		h.release()
		return nil, fmt.Errorf(`cannot prepare the private HOME: %w: "mirage-mount home --drop" starts it afresh`, err)
	}
	return h, nil
}

func (h *Home) open() error {
	done, err := h.plan.takeTurn()
	if err != nil {
		return err
	}
	defer done()
	if h.host, err = disk.Open("/"); err != nil {
		return err
	}
	if h.own, err = openStore(filepath.Join(h.plan.homes(), h.plan.Kind), h.host); err != nil {
		return err
	}
	alone, err := h.join()
	if err != nil {
		return err
	}
	if alone {
		h.own.dropPointsBut(h.points())
	}
	h.Covered = h.own.retire(h.plan.Copies, h.plan.Withheld)
	if err := h.own.makePoints(h.points()); err != nil {
		return err
	}
	if err := h.own.bringAll(h.plan.Copies); err != nil {
		return err
	}
	for _, login := range h.plan.Logins {
		if err := h.bringLogin(login); err != nil {
			return err
		}
	}
	for _, name := range h.plan.Withdrawn {
		if len(h.own.base(name)) > 0 {
			if !h.own.removeUntouched(name) {
				h.Covered = append(h.Covered, name)
			}
		}
	}
	if err := h.openKept(); err != nil {
		return err
	}
	h.Covered = append(h.Covered, h.own.claim(h.plan.Owned)...)
	h.Notices, h.namesAtStart = append(h.Notices, h.own.notices...), h.own.plainNames()
	return h.own.save()
}

// join takes the locks of a user. Precondition: it is our turn.
func (h *Home) join() (alone bool, err error) {
	if err := os.MkdirAll(h.plan.users(), 0o700); err != nil {
		return false, err
	}
	alone = !inUse(h.own.dir)
	for _, dir := range []string{h.own.dir, h.plan.users()} {
		lock, err := filelock.Open(dir, filelock.Shared)
		if err != nil {
			return false, err
		}
		h.locks = append(h.locks, lock)
	}
	return alone, nil
}

func (h *Home) points() []Point {
	points := slices.Clone(h.plan.Points)
	for _, k := range h.plan.Kept {
		points = append(points, Point{Path: k.Path})
	}
	slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Path, b.Path) })
	return slices.CompactFunc(points, func(a, b Point) bool { return a.Path == b.Path })
}

// Dir returns where HOME lies on the host.
func (h *Home) Dir() string { return h.own.files.Root() }

// KeptDir returns where a kept directory lies on the host.
func (h *Home) KeptDir(k Kept) string { return filepath.Join(h.kept.files.Root(), k.Name) }

// Made returns the paths that were made since the start where a person would expect to find them on
// the host: those with no leading dot, in HOME itself or beside a mount.
func (h *Home) Made() []string {
	done, err := h.plan.takeTurn()
	if err != nil {
		return nil
	}
	defer done()
	h.own.load() // Another run may have added mount points.
	return slices.DeleteFunc(h.own.plainNames(), func(name string) bool { return slices.Contains(h.namesAtStart, name) })
}

// Close keeps a login that was made inside.
func (h *Home) Close() error {
	defer h.release()
	return h.keepLogins()
}

func (h *Home) release() {
	for _, s := range []*store{h.own, h.kept} {
		if s != nil {
			s.files.Close()
		}
	}
	if h.host != nil {
		h.host.Close()
	}
	for _, lock := range h.locks {
		_ = filelock.Release(lock) // it was only read
	}
}

func ignoreMissing(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

package keep

import (
	"path"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A move is one file's part in a rename. The paths are the host's.
type move struct {
	from, to string
	entry    *entry
}

// Rename moves a file or directory.
func (f *FS) Rename(oldname, newname string) error {
	return f.rename(oldname, newname, 0, func() error { return f.FS.Rename(oldname, newname) })
}

// RenameWith implements [mounts.FlagRenamer].
func (f *FS) RenameWith(oldname, newname string, flags mounts.RenameFlags) error {
	renamer, ok := afero.Fs(f.FS).(mounts.FlagRenamer)
	if !ok {
		return backend.LinkError("rename", oldname, newname, syscall.EINVAL)
	}
	return f.rename(oldname, newname, flags, func() error { return renamer.RenameWith(oldname, newname, flags) })
}

func (f *FS) rename(oldname, newname string, flags mounts.RenameFlags, do func() error) error {
	if !f.begin(oldname, newname) {
		return do()
	}
	k := f.k
	defer k.mu.Unlock()
	var replaced *entry
	if flags == 0 {
		replaced = f.secure(newname, true)
	} else {
		replaced = f.find(newname)
	}
	e := f.find(oldname)
	if e == nil || e == replaced || flags == mounts.NoReplace && replaced != nil {
		return do()
	}
	// The host's git rewrites the index whenever it looks, and only its content tells that from a change.
	if _, rest := f.layout.Locate(newname); rest == "index" && e.attr.Mode.IsRegular() && !e.kept && e.copying == nil {
		k.stamp(e)
		f.keepNow(oldname, e)
	}
	moves, settle := f.movesOf(nil, oldname, newname, e), func(bool) {}
	if flags == mounts.Exchange && replaced != nil {
		moves = f.movesOf(moves, newname, oldname, replaced)
	} else if flags == 0 {
		settle = f.moveAway(newname, replaced)
	}
	f.keepSmall(moves)
	f.intendMoves(moves, f.host(newname))
	recorded, err := k.carryOut(f.host(newname), do)
	if settle(recorded); recorded {
		for _, m := range moves {
			k.name(m.from, nil)
		}
		for _, m := range moves {
			k.name(m.to, m.entry)
		}
	}
	return err
}

// keepSmall keeps some of the host's files that move, in case they are removed at their new place. All are still there
// to be had, so this takes little of the room, and a failure is no loss.
func (f *FS) keepSmall(moves []move) {
	k := f.k
	room := min(k.opts.MaxSize/64, k.opts.MaxSize/4-k.used())
	for _, m := range moves {
		if e := m.entry; k.isNeeded(e) && !e.isChurn() && e.copying == nil && e.attr.Size <= min(maxInline, room) {
			inner, _ := posix.Within(f.Root(), m.from)
			e.kept = f.readIntoLog(inner, e) == nil
			room -= recordHeader + e.attr.Size
		}
	}
}

// intendMoves takes the one destination that has been looked at. The others are vacant, or are vacated.
func (f *FS) intendMoves(moves []move, looked string) {
	known := map[string]bool{looked: true}
	for _, m := range moves {
		known[m.from] = true
		f.k.intend(record{kind: kindSet}, m.from)
	}
	for _, m := range moves {
		if !known[m.to] {
			f.k.findNothing(m.to)
		}
		f.k.intend(m.entry.record(kindSet), m.to)
	}
}

func (f *FS) movesOf(moves []move, from, to string, e *entry) []move {
	moves = append(moves, move{f.host(from), f.host(to), e})
	if !e.attr.Mode.IsDir() {
		return moves
	}
	infos, err := afero.ReadDir(f.FS, from)
	if err != nil {
		f.k.lose(f.host(from))
	}
	for _, info := range infos {
		child := path.Join(from, info.Name())
		moves = f.movesOf(moves, child, path.Join(to, info.Name()), f.meet(child, mounts.AttrOf(info)))
	}
	return moves
}

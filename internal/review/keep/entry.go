package keep

import (
	"encoding/binary"
	"io/fs"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// An entry is a file as the log has it. All is guarded by Keeper.mu.
type entry struct {
	attr  mounts.Attr
	names []string
	body  uint32
	// made is the epoch in which the run began to write the body, or 0 for the host's.
	made int
	// kept is set once the log has the content, and givenUp once it never will.
	kept, givenUp bool
	// moved is set if the blob is the very file, which somebody may still have open.
	moved bool
	// followed counts the bytes of the body's writes that were logged.
	followed int64
	// rewrites counts how often the host has changed the file in place between two of the run's changes.
	rewrites int
	// writers counts the writes that are under way with no lock held.
	writers int
	// copying is closed when the copy that is being made is done.
	copying chan struct{}
}

// isStill reports whether a file is as the entry has it.
func (e *entry) isStill(attr mounts.Attr) bool {
	switch {
	case e == nil || e.attr.Mode != attr.Mode:
		return false
	case !attr.Mode.IsRegular():
		return attr.Mode.Type() != fs.ModeSymlink || attr.ID() == e.attr.ID() && attr.Mtime.Equal(e.attr.Mtime)
	}
	return attr.ID() == e.attr.ID() && (e.writers > 0 || attr.Size == e.attr.Size && attr.Mtime.Equal(e.attr.Mtime))
}

func (e *entry) record(k kind) record {
	if e == nil {
		return record{kind: k}
	}
	return pathRecord(k, e.body, e.attr.Mode, e.attr.Nlink, e.attr.UID, e.attr.GID)
}

func (k *Keeper) newBody() uint32 {
	k.bodies++
	return k.bodies
}

func (k *Keeper) stamp(e *entry) {
	var inode [8]byte
	binary.LittleEndian.PutUint64(inode[:], e.attr.Ino)
	k.facts = appendRecord(k.facts, record{kindStamp, e.body, e.attr.Size, e.attr.Mtime.UnixNano()}, inode[:])
}

// name makes a path lead to an entry, or to none.
func (k *Keeper) name(name string, e *entry) {
	old := k.paths[name]
	if old == e {
		return
	}
	if old != nil {
		old.names = slices.DeleteFunc(old.names, func(other string) bool { return other == name })
		if len(old.names) == 0 && !old.moved && k.inodes[old.attr.ID()] == old {
			delete(k.inodes, old.attr.ID())
		}
	}
	if e == nil {
		delete(k.paths, name)
		return
	}
	k.paths[name], e.names = e, append(e.names, name)
	if e.attr.Mode.IsRegular() {
		k.inodes[e.attr.ID()] = e
	}
}

// find returns what is at a path, and logs it if the log has something else.
func (f *FS) find(inner string) *entry {
	found, err := merge.At(f.FS, inner)
	if err != nil || found == nil { // a change fails likewise
		f.k.findNothing(f.host(inner))
		return nil
	}
	return f.meet(inner, found.Attr)
}

func (k *Keeper) findNothing(name string) {
	k.name(name, nil)
	k.fact(record{kind: kindFound}, name)
}

// meet is find for a caller that has looked.
func (f *FS) meet(inner string, attr mounts.Attr) *entry {
	k, name := f.k, f.host(inner)
	e := k.paths[name]
	if e.isStill(attr) {
		e.attr = attr
		return e
	}
	if e = k.inodes[attr.ID()]; !e.isStill(attr) || e.moved {
		e = f.newEntry(inner, attr, e)
	}
	e.attr = attr
	k.name(name, e)
	k.fact(e.record(kindFound), name)
	return e
}

func (f *FS) newEntry(inner string, attr mounts.Attr, earlier *entry) *entry {
	e := &entry{attr: attr}
	if earlier != nil {
		e.rewrites = earlier.rewrites + 1
	}
	switch attr.Mode.Type() {
	case 0:
		e.body = f.k.newBody()
		f.k.stamp(e)
	case fs.ModeSymlink:
		if target, err := f.ReadlinkIfPossible(inner); err == nil { // or it is gone
			e.body, e.kept = f.k.newBody(), true
			f.k.fact(record{kind: kindData, body: e.body}, target)
		}
	}
	return e
}

// meetOtherNames precedes a change in place, which all the names of a file see.
func (f *FS) meetOtherNames(e *entry) {
	if e.attr.Links == nil || len(e.names) >= int(e.attr.Nlink) {
		return
	}
	names, _ := e.attr.Links.Names() // the change fails likewise
	for _, inner := range names {
		f.find(inner)
	}
}

// refresh follows a change to an entry's file.
func (k *Keeper) refresh(e *entry, info fs.FileInfo, err error) {
	if err == nil { // or the next change meets it anew
		e.attr = mounts.AttrOf(info)
	}
	if !e.kept && e.attr.Mode.IsRegular() {
		k.unsealed[e] = struct{}{}
	}
}

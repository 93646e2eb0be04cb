package confine

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// servedInside is where the FUSE filesystem stays in reach of the init. Only a mount that is part of the
// namespace can be bound again, and an empty one covers it.
const servedInside = RunDir + "/served"

// Extend binds one more path of the FUSE filesystem while programs run.
func (b *Box) Extend(e Entry) error {
	_, err := b.call(message{Op: opExtend, Entries: []Entry{e}}, nil)
	return err
}

// Detach takes away the bind at a path. A program that works in it stays there.
func (b *Box) Detach(name string) error {
	_, err := b.call(message{Op: opDetach, Path: name}, nil)
	return err
}

// keepServed must come before the host's root is left.
func (r *root) keepServed() (err error) {
	if err := r.within(servedInside, func(int) error { return nil }); err != nil {
		return err
	}
	if err := r.bindOpen(r.served, servedInside, harmless); err != nil {
		return err
	}
	if r.served, err = r.open(servedInside); err != nil {
		return err
	}
	return r.mountNew("tmpfs", servedInside, readOnly, "mode=555")
}

func (r *root) extend(e Entry, rules *ruleset) error {
	r.extending.Lock()
	defer r.extending.Unlock()
	// Landlock still keeps every program from writing there.
	if err := unix.MountSetattr(r.fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return err
	}
	err := r.place(e, rules.letsWrite(e.Path))
	return errors.Join(err, seal(r.fd))
}

// place puts a link where a running program's Landlock rules would keep it from writing in a bind.
func (r *root) place(e Entry, mayWrite bool) error {
	wantsWrite := e.Writable
	e.Writable = true // The dispatcher has the say.
	if e.Kind == ServedFile || mayWrite {
		return r.add(e)
	}
	aside := RunDir + "/exposed" + e.Path
	if fd, err := r.open(e.Path); err == nil {
		defer unix.Close(fd)
		if isLink := fileType(fd) == unix.S_IFLNK; !isLink && wantsWrite {
			return errors.New("programs that run now could not write there")
		} else if !isLink {
			return r.add(e)
		}
	}
	if err := r.bind(r.served, "."+e.Path, aside, attributesOf(e)); err != nil {
		return err
	}
	return r.add(Entry{Kind: Link, Path: e.Path, Source: aside})
}

func (r *root) detach(name string) error {
	fd, err := r.open(name)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Unmount("/proc/self/fd/"+strconv.Itoa(fd), unix.MNT_DETACH)
}

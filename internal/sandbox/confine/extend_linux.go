package confine

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Only a mount that is part of the namespace can be bound again. So what the init needs later lies in covered, beneath an empty mount.
const (
	covered      = RunDir + "/covered"
	servedInside = covered + "/served"
	keptInside   = covered + "/kept"
)

// Extend binds one more path of the FUSE filesystem while programs run.
func (b *Box) Extend(e Entry) error {
	_, err := b.call(message{Op: opExtend, Entries: []Entry{e}}, nil)
	return err
}

// cover must come before the host's root is left.
func (r *root) cover() (err error) {
	if err := r.within(servedInside, func(int) error { return nil }); err != nil {
		return err
	}
	if err := r.bindOpen(r.served, servedInside, harmless); err != nil {
		return err
	}
	if r.served, err = r.open(servedInside); err != nil {
		return err
	}
	return r.mountNew("tmpfs", covered, readOnly, "mode=555")
}

func (r *root) keep(name string) (err error) {
	if err := r.bind(unix.AT_FDCWD, name, keptInside, harmless); err != nil {
		return err
	}
	r.keptPath = name
	r.kept, err = r.open(keptInside)
	return err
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

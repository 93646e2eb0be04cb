package dispatcher

import (
	"io/fs"
	"path"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// Mkdir makes a directory.
func (v *View) Mkdir(name string, perm fs.FileMode) (err error) {
	v = v.current()
	defer blame(&err, "mkdir", name)
	c := call{kind: policy.CallMkdir}
	if err := v.enterNew(&c, name); err != nil {
		return err
	}
	return v.change(&c, func() error { return c.at.vol.FS.Mkdir(c.at.inner, perm) })
}

// Symlink makes name a symbolic link that holds text. A link can stand for a directory,
// so it is judged as a write of everything beneath its name.
func (v *View) Symlink(text, name string) (err error) {
	v = v.current()
	defer blameBoth(&err, "symlink", text, name)
	switch {
	case text == "":
		return syscall.ENOENT
	case len(text) > maxPath:
		return syscall.ENAMETOOLONG
	}
	c := call{kind: policy.CallSymlink, text: text, subtree: true}
	if err := v.enterNew(&c, name); err != nil {
		return err
	}
	// Other backends may rewrite the text into a host path, and would follow the link.
	linker, ok := c.at.vol.FS.(afero.Linker)
	if !ok || !c.at.vol.exact {
		return syscall.EPERM
	}
	return v.change(&c, func() error { return linker.SymlinkIfPossible(text, c.at.inner) })
}

// Mknod makes a FIFO or a socket.
func (v *View) Mknod(name string, mode fs.FileMode) (err error) {
	v = v.current()
	defer blame(&err, "mknod", name)
	c := call{kind: policy.CallCreate}
	if err := v.enterNew(&c, name); err != nil {
		return err
	}
	maker, ok := c.at.vol.FS.(mounts.NodeMaker)
	if !ok || mode.Type() != fs.ModeNamedPipe && mode.Type() != fs.ModeSocket {
		return syscall.EPERM
	}
	return v.change(&c, func() error { return maker.Mknod(c.at.inner, mode) })
}

// enterNew takes a call that makes a name up to the backend.
func (v *View) enterNew(c *call, name string) (err error) {
	c.write, c.creates = true, true
	if c.at, err = v.resolve(name, theName); err != nil {
		return err
	}
	if c.at.Hidden == nil && c.at.exists {
		return syscall.EEXIST
	}
	if err := v.claim(c, &c.at, c.kind != policy.CallCreate, ""); err != nil {
		return err
	}
	if c.at.wantsDir && c.kind != policy.CallMkdir {
		return syscall.ENOENT
	}
	if c.ruling = c.at.Write; c.subtree {
		c.ruling = c.ruling.And(v.beneath(&c.at))
	}
	return v.admit(c)
}

// beneath rules on all that could lie under any of t's names.
func (v *View) beneath(t *target) ruleset.Ruling {
	ruling := v.beneathAnySpelling(t.path)
	for _, alias := range t.aliases {
		ruling = ruling.And(v.beneathAnySpelling(alias))
	}
	return ruling
}

// Unlink removes a name that is not a directory.
func (v *View) Unlink(name string) (err error) {
	v = v.current()
	defer blame(&err, "unlink", name)
	c, err := v.begin(policy.CallUnlink, name, theName)
	if err != nil {
		return err
	}
	if err := v.present(&c); err != nil {
		return err
	}
	if c.at.isDir() {
		return syscall.EISDIR
	}
	if removed, err := v.removeDraft(&c); removed {
		return err
	}
	return v.remove(&c)
}

// Rmdir removes an empty directory. One that holds hidden entries is not empty.
func (v *View) Rmdir(name string) (err error) {
	v = v.current()
	defer blame(&err, "rmdir", name)
	c, err := v.begin(policy.CallRmdir, name, theName)
	if err != nil {
		return err
	}
	if c.at.path == "/" || c.at.inner == "/" {
		return v.refuse(&c, syscall.EBUSY, "it is the root of a mount")
	}
	if err := v.present(&c); err != nil {
		return err
	}
	switch base := path.Base(name); {
	case !c.at.isDir():
		return syscall.ENOTDIR
	case base == ".":
		return syscall.EINVAL
	case base == ".." || v.d.isWay(c.at.path):
		return syscall.ENOTEMPTY
	}
	return v.remove(&c)
}

func (v *View) remove(c *call) error {
	if err := v.admit(c); err != nil {
		return err
	}
	return v.change(c, func() error {
		if err := c.at.checkEmpty(); err != nil {
			return err
		}
		return c.at.vol.FS.Remove(c.at.inner)
	})
}

// checkEmpty guards against a backend that would remove or replace a full directory.
func (t *target) checkEmpty() error {
	if !t.isDir() || t.vol.exact {
		return nil
	}
	entries, err := t.vol.list(t.inner, 1)
	if err == nil && len(entries) > 0 {
		return syscall.ENOTEMPTY
	}
	return err
}

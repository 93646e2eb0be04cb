package sandbox

import (
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

func TestFixes(t *testing.T) {
	const appArmor = "proc/sys/kernel/apparmor_restrict_unprivileged_userns=1"
	for _, c := range []struct {
		file  string
		step  confine.Step
		errno syscall.Errno
		want  string
	}{
		{appArmor, confine.StepPrivilege, syscall.EACCES, "doctor --apparmor"},
		{appArmor, confine.StepNamespaces, syscall.EPERM, "doctor --apparmor"},
		{"proc/self/attr/apparmor/current=", confine.StepNamespaces, syscall.EACCES, "doctor --apparmor"},
		{"proc/self/attr/apparmor/current=", confine.StepNamespaces, syscall.EPERM, "chroot"},
		{"proc/sys/kernel/unprivileged_userns_clone=0", confine.StepNamespaces, syscall.EPERM, "unprivileged_userns_clone=1"},
		{".dockerenv=", confine.StepNamespaces, syscall.EPERM, "seccomp=unconfined"},
		{"run/.containerenv=", confine.StepDevice, syscall.ENOENT, "--device /dev/fuse"},
		{"run/mirage-mount/resolv.conf=", confine.StepNamespaces, syscall.EPERM, "do not nest"},
		{"other=", confine.StepDevice, syscall.ENOENT, "modprobe fuse"},
		{"other=", confine.StepDevice, syscall.EACCES, "chmod 666"},
		{"other=", confine.StepLandlock, syscall.EOPNOTSUPP, "lsm="},
	} {
		name, value, _ := strings.Cut(c.file, "=")
		m := machine{fstest.MapFS{name: {Data: []byte(value + "\n")}}}
		if got := m.fixFor(&confine.Error{Step: c.step, Errno: c.errno}); !strings.Contains(got, c.want) {
			t.Errorf("%s with %s: %q, want %q in it", c.step, c.file, got, c.want)
		}
	}
}

func TestAppArmorProfileNamesOnlyTheBinary(t *testing.T) {
	if got, want := AppArmorProfile(`/a b/*"/m`), `profile mirage-mount "/a b/\052\042/m" flags`; !strings.Contains(got, want) {
		t.Errorf("%s\nlacks %s", got, want)
	}
}

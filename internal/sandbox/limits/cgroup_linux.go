package limits

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// A sandbox's cgroup is named by groupPrefix and its init's id. This process moves to ownGroup if it must make way.
	groupPrefix = "mirage-mount-"
	ownGroup    = groupPrefix + "supervisor"

	memoryController = "memory"
	tasksController  = "pids"
	cpuController    = "cpu"
	// cpuPeriod is in microseconds.
	cpuPeriod = 100_000
)

// A cgroup holds a sandbox. A nil one holds nothing.
type cgroup struct {
	dir string
	// isScope is set if systemd made it, and will remove it.
	isScope bool
	// controllers lists those that were seen to have a limit.
	controllers []string
}

func (c *cgroup) has(controller string) bool {
	return c != nil && slices.Contains(c.controllers, controller)
}

// kills counts the processes that the kernel has ended for lack of memory.
func (c *cgroup) kills() int64 {
	if !c.has(memoryController) {
		return 0
	}
	return number(setting(c.dir, "memory.events"), "oom_kill ")
}

func setting(dir, name string) string {
	data, _ := os.ReadFile(dir + "/" + name) // A controller that is off has no files.
	return strings.TrimSpace(string(data))
}

func set(dir, name, value string) error { return os.WriteFile(dir+"/"+name, []byte(value), 0) }

func isLimited(dir, name string) bool {
	value := setting(dir, name)
	return value != "" && !strings.HasPrefix(value, "max")
}

// bindsUs reports whether a cgroup has limits that a sandbox would shed by leaving it.
func bindsUs(dir string) bool {
	return isLimited(dir, "memory.max") || isLimited(dir, "memory.high") || isLimited(dir, "cpu.max")
}

func groupOf(pid int) string {
	_, rest, _ := strings.Cut("\n"+setting("/proc/"+strconv.Itoa(pid), "cgroup"), "\n0::")
	name, _, _ := strings.Cut(rest, "\n")
	return path.Join(cgroupRoot, name)
}

// isDelegated reports whether it is for this user to divide a cgroup. Root owns them all, and a user all
// those of their own systemd, so there only systemd's mark counts.
func isDelegated(dir string) bool {
	var st unix.Stat_t
	if unix.Stat(dir+"/cgroup.subtree_control", &st) != nil || int(st.Uid) != os.Geteuid() {
		return false
	}
	isUnit := slices.Contains([]string{".slice", ".scope", ".service"}, path.Ext(dir))
	if st.Uid != 0 && !isUnit {
		return true
	}
	isManager := strings.HasPrefix(path.Base(dir), "user@")
	_, err := unix.Getxattr(dir, "user.delegate", nil)
	return err == nil && !isManager
}

// enclose puts a sandbox, which is known by its init, in a cgroup with the limits.
func enclose(init int, limits config.Resources) (c *cgroup, err error) {
	if !slices.Contains(strings.Fields(setting(cgroupRoot, "cgroup.controllers")), memoryController) {
		return nil, errors.New("this machine has no memory controller on cgroup v2")
	}
	switch own := groupOf(os.Getpid()); {
	case own != cgroupRoot && isDelegated(path.Dir(own)) && !bindsUs(own):
		c, err = makeGroup(path.Dir(own), init, limits)
	case isDelegated(own):
		if err = makeWay(own); err == nil {
			c, err = makeGroup(own, init, limits)
		}
	default:
		c, err = askSystemd(own, init, limits)
	}
	if err != nil {
		return nil, err
	}
	for _, controller := range []string{memoryController, tasksController, cpuController} {
		if isLimited(c.dir, controller+".max") {
			c.controllers = append(c.controllers, controller)
		}
	}
	return c, nil
}

// makeWay moves this process and its descendants one level down, since a cgroup with processes of
// its own cannot limit its children.
func makeWay(dir string) error {
	pids := strings.Fields(setting(dir, "cgroup.procs"))
	if slices.ContainsFunc(pids, isStranger) {
		return fmt.Errorf("other programs share the cgroup %s", dir)
	}
	if err := os.Mkdir(dir+"/"+ownGroup, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return moveAll(func() []string { return strings.Fields(setting(dir, "cgroup.procs")) }, into(dir+"/"+ownGroup))
}

func isStranger(pid string) bool {
	for self := strconv.Itoa(os.Getpid()); pid != self; {
		status := setting("/proc/"+pid, "status")
		if status == "" { // It has ended, or else it has no parent.
			return pid == "0"
		}
		pid = strconv.FormatInt(number(status, "PPid:"), 10)
	}
	return false
}

func makeGroup(parent string, init int, limits config.Resources) (*cgroup, error) {
	clearLeftovers(parent)
	c := &cgroup{dir: parent + "/" + groupPrefix + strconv.Itoa(init)}
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		return nil, err
	}
	// Some may not be delegated. What has come into force is read back.
	limit := func(controller, value string) {
		_ = set(parent, "cgroup.subtree_control", "+"+controller)
		_ = set(c.dir, controller+".max", value)
	}
	limit(memoryController, strconv.FormatInt(limits.Memory, 10))
	_ = set(c.dir, "memory.swap.max", "0")
	limit(tasksController, strconv.FormatInt(limits.Processes+confine.SpareTasks, 10))
	if limits.CPU > 0 {
		limit(cpuController, fmt.Sprintf("%.0f %d", limits.CPU*cpuPeriod, cpuPeriod))
	}
	if err := moveAll(membersIn(groupOf(init), init), into(c.dir)); err != nil {
		_ = unix.Rmdir(c.dir) // It fails if some have moved, and is then a leftover.
		return nil, err
	}
	return c, nil
}

// clearLeftovers removes the cgroups of sandboxes whose supervisor was killed.
func clearLeftovers(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		suffix, isOurs := strings.CutPrefix(entry.Name(), groupPrefix)
		pid, err := strconv.Atoi(suffix)
		if isOurs && err == nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			_ = unix.Rmdir(parent + "/" + entry.Name()) // The kernel keeps one that is in use.
		}
	}
}

// membersIn returns what lists the sandbox's processes that are in a cgroup.
func membersIn(dir string, init int) func() []string {
	namespace := func(pid string) string {
		name, _ := os.Readlink("/proc/" + pid + "/ns/pid")
		return name
	}
	own := namespace(strconv.Itoa(init))
	return func() []string {
		return slices.DeleteFunc(strings.Fields(setting(dir, "cgroup.procs")), func(pid string) bool { return own == "" || namespace(pid) != own })
	}
}

func into(dir string) func([]string) error {
	return func(pids []string) error {
		for _, pid := range pids {
			if err := set(dir, "cgroup.procs", pid); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
		return nil
	}
}

// moveAll goes on until none is left, since a process that has not moved yet may fork.
func moveAll(left func() []string, move func([]string) error) (err error) {
	const rounds = 20
	for range rounds {
		pids := left()
		if len(pids) == 0 {
			return nil
		}
		err = move(pids)
	}
	return errors.Join(errors.New("not all processes could be moved to a cgroup"), err)
}

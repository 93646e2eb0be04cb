package limits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

const (
	// busctl is not looked for on PATH, which may lead into the project.
	busctl         = "/usr/bin/busctl"
	systemdTimeout = 5 * time.Second
)

// askSystemd has the user's systemd, or for root the machine's, put the sandbox in a scope.
func askSystemd(own string, init int, limits config.Resources) (*cgroup, error) {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return nil, errors.New("none is delegated to this user, and there is no systemd to ask")
	}
	for dir := own; strings.HasPrefix(dir, cgroupRoot+"/"); dir = path.Dir(dir) {
		if bindsUs(dir) {
			return nil, fmt.Errorf("a scope would escape the limits of %s: start that unit with Delegate=yes", dir)
		}
	}
	ctx, stop := context.WithTimeout(context.Background(), systemdTimeout)
	defer stop()
	unit, left := groupPrefix+strconv.Itoa(init)+".scope", membersIn(own, init)
	if err := callSystemd(ctx, "StartTransientUnit", scopeArguments(unit, init, limits)...); err != nil {
		return nil, err
	}
	for path.Base(groupOf(init)) != unit { // The call only queues a job.
		if !Sleep(ctx, time.Millisecond) {
			return nil, errors.New("systemd did not start the scope")
		}
	}
	err := moveAll(left, func(pids []string) error {
		return callSystemd(ctx, "AttachProcessesToUnit", append([]string{"ssau", unit, "", strconv.Itoa(len(pids))}, pids...)...)
	})
	return &cgroup{dir: groupOf(init), isScope: true}, err
}

func scopeArguments(unit string, init int, limits config.Resources) []string {
	properties := [][]string{
		{"PIDs", "au", "1", strconv.Itoa(init)},
		{"Delegate", "b", "true"}, // Else no process can be added.
		{"CollectMode", "s", "inactive-or-failed"},
		{"MemoryMax", "t", strconv.FormatInt(limits.Memory, 10)},
		{"MemorySwapMax", "t", "0"},
		{"TasksMax", "t", strconv.FormatInt(limits.Processes+confine.SpareTasks, 10)},
	}
	if limits.CPU > 0 {
		properties = append(properties, []string{"CPUQuotaPerSecUSec", "t", fmt.Sprintf("%.0f", limits.CPU*1e6)})
	}
	return slices.Concat([]string{"ssa(sv)a(sa(sv))", unit, "fail", strconv.Itoa(len(properties))}, slices.Concat(properties...), []string{"0"})
}

func callSystemd(ctx context.Context, method string, arguments ...string) error {
	bus := "--user"
	if os.Geteuid() == 0 {
		bus = "--system"
	}
	call := []string{bus, "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", method}
	if output, err := exec.CommandContext(ctx, busctl, append(call, arguments...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("systemd grants no scope: %s", cmp.Or(strings.TrimSpace(string(output)), err.Error()))
	}
	return nil
}

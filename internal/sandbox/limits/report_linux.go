package limits

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

const (
	keyMemory    = "memory"
	keyProcesses = "processes"
	keyCPU       = "cpu"
	keyDisk      = "disk"
	keyTime      = "time"
	// keyFloor is the floor on free space, which holds whatever "disk" says.
	keyFloor = "free_space"
)

// A Breach is something that met a limit.
type Breach struct{ key, value, outcome string }

func (b Breach) String() string {
	if b.key == keyFloor {
		return fmt.Sprintf("the limit on disk was reached (%s must stay free): %s\n  to go on: make room there; limits.disk can only set a lower limit", b.value, b.outcome)
	}
	return fmt.Sprintf("the limit on %s was reached (%s): %s\n  to raise it: --limit %[1]s=VALUE, or limits.%[1]s in mirage.yaml", b.key, b.value, b.outcome)
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// InForce lists the limits, and what holds each.
func (g *Guard) InForce() []state.Limit {
	const accounting = "accounting"
	by := func(controller, otherwise string) string {
		if g.group.Load().has(controller) {
			return "cgroup"
		}
		return otherwise
	}
	counter := "resource limit"
	if os.Geteuid() == 0 {
		counter = accounting
	}
	list := []state.Limit{
		{Key: keyMemory, Value: size(g.limits.Memory), By: by(memoryController, accounting)},
		{Key: keyProcesses, Value: strconv.FormatInt(g.limits.Processes, 10), By: by(tasksController, counter)},
	}
	if g.limits.CPU > 0 {
		list = append(list, state.Limit{Key: keyCPU, Value: fmt.Sprint(g.limits.CPU), By: by(cpuController, "affinity")})
	}
	if g.limits.Disk > 0 {
		list = append(list, state.Limit{Key: keyDisk, Value: size(g.limits.Disk), By: accounting})
	}
	if g.limits.Time > 0 {
		list = append(list, state.Limit{Key: keyTime, Value: g.limits.Time.String(), By: accounting})
	}
	for _, v := range g.disks.volumes {
		list = append(list, state.Limit{Key: keyDisk, Value: fmt.Sprintf("%s stays free at %s", size(v.floor), v.dirs[0]), By: accounting})
	}
	return list
}

// Survey says what holds a sandbox with the default limits on this machine. It takes one that has run no program.
func Survey(s Sandbox) (found string, err error) {
	g, err := Impose(s, withDefaults(config.Resources{}))
	defer g.Release()
	defer g.Stop()
	if err != nil {
		return "", err
	}
	var parts []string
	for _, limit := range g.InForce() {
		parts = append(parts, limit.String())
	}
	if g.whyNoGroup != nil {
		parts = append(parts, "no cgroup: "+g.whyNoGroup.Error())
	}
	return strings.Join(parts, "; "), nil
}

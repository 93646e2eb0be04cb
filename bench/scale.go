package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/state"
)

func init() { sections["scale"] = benchScale }

const manyFiles = 100_000

func benchScale(b *bench) error {
	if err := need("ripgrep git", "rg", "git"); err != nil {
		return err
	}
	// Both read one copy of the tree, which is large.
	native := filesystem{name: "native", dir: b.path("tree")}
	if err := b.sourceTree(native.dir, manyFiles); err != nil {
		return err
	}
	cached := filesystem{name: "cached", dir: b.path("mount")}
	if err := b.run(native.dir, "bash", "-ec", askForCached+`mkdir "$1"; "$0" mount --daemon "$1"`, b.binary, cached.dir); err != nil {
		return err
	}
	b.later(func() error { return b.run(b.dir, b.binary, "unmount", cached.dir) })

	daemon, err := b.daemon()
	if err != nil {
		return err
	}
	before := daemon.residentKB()
	if err := b.compare("100,000 files", []filesystem{native, cached}, readWorkloads); err != nil {
		return err
	}
	fmt.Printf("\nThe daemon has grown by %d bytes a file, and has %d descriptors open.\n",
		(daemon.residentKB()-before)*1024/manyFiles, daemon.descriptors())

	// The kernel forgets a directory's files when its name goes.
	if err := b.script(native.dir, `mkdir ../away; mv part* ../away; sleep 3`); err != nil {
		return err
	}
	fmt.Printf("Once the kernel has forgotten them, %d bytes a file and %d descriptors are left.\n",
		(daemon.residentKB()-before)*1024/manyFiles, daemon.descriptors())

	const idle = 3 * time.Second
	ticks := daemon.cpuTicks()
	time.Sleep(idle)
	fmt.Printf("Idle for %v, it used %d ticks of processor time.\n", idle, daemon.cpuTicks()-ticks)
	return nil
}

// A process is a directory of /proc.
type process string

func (b *bench) daemon() (process, error) {
	status, err := b.output(b.dir, b.binary, "status", "--json")
	if err != nil {
		return "", err
	}
	var live []state.Instance
	if err := json.Unmarshal([]byte(status), &live); err != nil || len(live) != 1 {
		return "", fmt.Errorf("status does not list one mount: %s", status)
	}
	return process("/proc/" + strconv.Itoa(live[0].PID)), nil
}

// number returns a field of one of the process's files, counted from 1.
func (p process) number(file string, field int) int {
	text, _ := os.ReadFile(string(p) + "/" + file) // a daemon that has gone fails the next row
	fields := strings.Fields(string(text))
	if len(fields) < field {
		return 0
	}
	n, _ := strconv.Atoi(fields[field-1])
	return n
}

func (p process) residentKB() int { return p.number("statm", 2) * os.Getpagesize() / 1024 }
func (p process) cpuTicks() int   { return p.number("stat", 14) + p.number("stat", 15) }

func (p process) descriptors() int {
	open, _ := os.ReadDir(string(p) + "/fd")
	return len(open)
}

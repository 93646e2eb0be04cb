package limits

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A process is one of the sandbox's, as its /proc shows it. Any read may find that it has gone, and then gives zero.
type process struct {
	pid, parent, name string
	// dir is where /proc tells of its memory.
	dir     string
	threads int64
	// rough is no less than the memory that it holds: it counts whole the pages that it shares.
	rough int64
}

func readText(proc *os.Root, name string) string {
	data, _ := proc.ReadFile(name)
	return string(data)
}

func readNames(proc *os.Root, name string) []string {
	dir, err := proc.Open(name)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	return names
}

// number returns what follows a label at the start of a line.
func number(text, label string) int64 {
	_, rest, _ := strings.Cut("\n"+text, "\n"+label)
	line, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(line, "kB")), 10, 64)
	return n
}

// programs returns the ids of all processes but the init.
func programs(proc *os.Root) (pids []string) {
	for _, name := range readNames(proc, ".") {
		if name[0] >= '1' && name[0] <= '9' && name != "1" {
			pids = append(pids, name)
		}
	}
	return pids
}

func readProcess(proc *os.Root, pid string) process {
	status := readText(proc, pid+"/status")
	p := process{pid: pid, dir: pid, parent: strconv.FormatInt(number(status, "PPid:"), 10), threads: number(status, "Threads:")}
	p.name, _, _ = strings.Cut(strings.TrimPrefix(status, "Name:\t"), "\n")
	if p.threads > 1 && !strings.Contains(status, "\nRssAnon:") { // Its first thread has ended, and shows no memory.
		if threads := readNames(proc, pid+"/task"); len(threads) > 0 {
			p.dir = pid + "/task/" + threads[len(threads)-1]
			status = readText(proc, p.dir+"/status")
		}
	}
	p.rough = (number(status, "RssAnon:") + number(status, "RssShmem:") + number(status, "VmSwap:")) << 10
	return p
}

// A share is a process's part of the memory that it holds with others.
type share struct{ private, shared int64 }

func (p process) share(proc *os.Root) share {
	rollup, err := proc.ReadFile(p.dir + "/smaps_rollup")
	if os.IsPermission(err) {
		return share{private: p.rough}
	}
	text := string(rollup)
	return share{(number(text, "Pss_Anon:") + number(text, "SwapPss:")) << 10, number(text, "Pss_Shmem:") << 10}
}

func (p process) kill(proc *os.Root) error {
	dir, err := proc.Open(p.pid)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.PidfdSendSignal(int(dir.Fd()), unix.SIGKILL, nil, 0)
}

// unlinkedBytes returns how far programs have written into files that have no name any more, which no
// search of a directory finds. It asks only /proc: this process serves those files, and must not wait for them.
func unlinkedBytes(proc *os.Root) (total int64) {
	type file struct{ mount, inode int64 }
	sizes := map[file]int64{}
	for _, pid := range programs(proc) {
		for _, fd := range readNames(proc, pid+"/fd") {
			target, _ := proc.Readlink(pid + "/fd/" + fd)
			if !strings.HasSuffix(target, " (deleted)") || strings.HasPrefix(target, "/memfd:") {
				continue
			}
			info := readText(proc, pid+"/fdinfo/"+fd)
			if number(info, "flags:")%10&unix.O_ACCMODE != unix.O_RDONLY { // The flags are in octal.
				id := file{number(info, "mnt_id:"), number(info, "ino:")}
				sizes[id] = max(sizes[id], number(info, "pos:"))
			}
		}
	}
	for _, n := range sizes {
		total += n
	}
	return total
}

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

// A process is a directory of /proc.
type process string

func processOf(pid int) process { return process("/proc/" + strconv.Itoa(pid)) }

func (b *bench) daemon() (process, error) {
	status, err := b.output(b.dir, b.binary, "status", "--json")
	if err != nil {
		return "", err
	}
	var live []state.Instance
	if err := json.Unmarshal([]byte(status), &live); err != nil || len(live) != 1 {
		return "", fmt.Errorf("status does not list one mount: %s", status)
	}
	return processOf(live[0].PID), nil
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

func (p process) descriptors() int {
	open, _ := os.ReadDir(string(p) + "/fd")
	return len(open)
}

func (p process) processorTime() (total time.Duration) {
	threads, _ := os.ReadDir(string(p) + "/task")
	for _, thread := range threads {
		total += time.Duration(p.number("task/"+thread.Name()+"/schedstat", 1))
	}
	return total
}

// printIdleCost leaves it a moment to finish what it does in the background.
func (p process) printIdleCost() {
	const idle = 5 * time.Second
	time.Sleep(idle)
	before := p.processorTime()
	time.Sleep(idle)
	fmt.Printf("Idle for %v, it used %s of processor time.\n", idle, milliseconds(p.processorTime()-before))
}

// followPeak keeps the most memory that the process has held, without its children, until stop is called.
func (p process) followPeak(peak *int64) (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			now, _ := memoryOf(string(p)+"/status", "VmHWM:") // it may have ended
			*peak = max(*peak, now)
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return func() {
		close(done)
		<-stopped
	}
}

func memoryOf(file, field string) (bytes int64, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), "\n"+field)
	_, err = fmt.Sscan(rest, &bytes)
	return bytes << 10, err
}

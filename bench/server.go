package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

func init() { sections["server"] = benchServer }

const (
	loadWorkspaces  = 1000
	sessionsInEach  = 10
	loadClients     = 50
	linesEachRound  = 100
	maxServerMemory = 200 << 20
	loadToken       = "bench"
)

// benchServer fails on any error, on a line that sees another's state, and on too much memory.
func benchServer(b *bench) error {
	s, err := b.startServer()
	if err != nil {
		return err
	}
	if err := s.fill(); err != nil {
		return err
	}
	idle, err := memoryOf(fmt.Sprintf("/proc/%d/status", s.pid), "VmRSS:")
	if err != nil {
		return err
	}
	times := make([][]time.Duration, loadClients)
	var clients errgroup.Group
	started := time.Now()
	for client := range loadClients {
		clients.Go(func() (err error) {
			times[client], err = s.runLines(client, b.rounds*linesEachRound)
			return err
		})
	}
	if err := clients.Wait(); err != nil {
		return err
	}
	took, all := time.Since(started), slices.Sorted(slices.Values(slices.Concat(times...)))
	peak, err := memoryOf(fmt.Sprintf("/proc/%d/status", s.pid), "VmHWM:")
	if err != nil {
		return err
	}
	workers, inWorkers := s.workerMemory()

	fmt.Printf("\nserver: %d workspaces, %d idle sessions, %d clients\n", loadWorkspaces, loadWorkspaces*sessionsInEach, loadClients)
	fmt.Printf("  memory: %d MB idle, %d MB at the peak; %d MB more in %d workers\n", idle>>20, peak>>20, inWorkers>>20, workers)
	fmt.Printf("  %d lines, %.0f a second; median %v, p99 %v\n", len(all), float64(len(all))/took.Seconds(),
		median(all).Round(time.Millisecond/10), all[len(all)*99/100].Round(time.Millisecond/10))
	if peak > maxServerMemory {
		return fmt.Errorf("the server took %d MB, which is over %d", peak>>20, maxServerMemory>>20)
	}
	return nil
}

type loadedServer struct {
	url string
	pid int
	web *http.Client
}

func (b *bench) startServer(flags ...string) (*loadedServer, error) {
	cmd := b.command(b.ctx, b.dir, append([]string{b.binary, "serve", "--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Env, cmd.Stderr = append(cmd.Env, "MIRAGE_AUTH_TOKEN="+loadToken), os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	b.later(func() error { return errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()) })
	s := &loadedServer{pid: cmd.Process.Pid, web: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: loadClients}}}
	b.later(func() error { s.web.CloseIdleConnections(); return nil })
	_, err = fmt.Fscanf(bufio.NewReader(stdout), "listening at %s", &s.url)
	return s, err
}

// post returns the standard output, if the reply is that of a line.
func (s *loadedServer) post(path, body string) (stdout string, err error) {
	return s.send(http.MethodPost, path, strings.NewReader(body))
}

func (s *loadedServer) send(method, path string, body io.Reader) (stdout string, err error) {
	request, err := http.NewRequest(method, s.url+path, body)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+loadToken)
	response, err := s.web.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	var reply struct{ Stdout, Stderr string }
	if err != nil || json.Unmarshal(text, &reply) != nil || response.StatusCode >= http.StatusBadRequest || reply.Stderr != "" {
		return "", errors.Join(fmt.Errorf("%s gave %s: %s", path, response.Status, text), err)
	}
	return reply.Stdout, nil
}

func (s *loadedServer) fill() error {
	const config = `{"mounts": {"/": {"vfs": "ram"}}, "paths": {"hide": ["*.key"], "deny_write": ["/etc"]}}`
	var creators errgroup.Group
	creators.SetLimit(loadClients)
	for i := range loadWorkspaces {
		creators.Go(func() error {
			_, err := s.post("/workspaces", fmt.Sprintf(`{"id": "w%d", "config": %s}`, i, config))
			for j := 0; j < sessionsInEach && err == nil; j++ {
				_, err = s.post(fmt.Sprintf("/workspaces/w%d/sessions", i), "")
			}
			return err
		})
	}
	return creators.Wait()
}

// runLines has each line print the variable and the file that the client's last line left. Two
// clients share each workspace, and all use the same names, so cross-talk would show.
func (s *loadedServer) runLines(client, count int) (times []time.Duration, err error) {
	workspace, session := fmt.Sprintf("/workspaces/w%d", client/2), fmt.Sprintf("s%d", client%2)
	if _, err := s.post(workspace+"/sessions", `{"session_id": "`+session+`"}`); err != nil {
		return nil, err
	}
	want := "\n"
	for i := range count {
		mark, started := fmt.Sprintf("%d.%d", client, i), time.Now()
		line := fmt.Sprintf(`echo $mark; touch %[1]s; cat %[1]s; mark=%[2]s; echo $mark > %[1]s`, session, mark)
		got, err := s.post(workspace+"/shell?session_id="+session, `{"command": "`+line+`"}`)
		if err != nil || got != want {
			return nil, errors.Join(err, fmt.Errorf("client %d got %q, and not %q", client, got, want))
		}
		times, want = append(times, time.Since(started)), mark+"\n"+mark+"\n"
	}
	return times, nil
}

// workerMemory counts the pages that workers share but once.
func (s *loadedServer) workerMemory() (workers int, bytes int64) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", s.pid)) // the pattern is well-formed
	for _, list := range lists {
		children, _ := os.ReadFile(list) // a thread or a worker may have just ended
		for child := range strings.FieldsSeq(string(children)) {
			if share, err := memoryOf("/proc/"+child+"/smaps_rollup", "Pss:"); err == nil {
				workers, bytes = workers+1, bytes+share
			}
		}
	}
	return workers, bytes
}

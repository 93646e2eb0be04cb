package main

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// A session is a running shell. It takes a line and returns what that printed.
type session func(line string) (stdout string, err error)

func (b *bench) bashSession(dir string) (session, error) {
	in, out, err := b.converse(dir, "bash")
	return func(line string) (string, error) {
		if _, err := fmt.Fprintf(in, "%s; printf '\\0'\n", line); err != nil {
			return "", err
		}
		stdout, err := out.ReadString(0)
		return strings.TrimSuffix(stdout, "\x00"), err
	}, err
}

// jsonSession starts a program that speaks as "sh --json" does.
func (b *bench) jsonSession(dir string, argv ...string) (session, error) {
	in, out, err := b.converse(dir, argv...)
	requests, replies := json.NewEncoder(in), json.NewDecoder(out)
	return func(line string) (string, error) {
		var reply struct{ Stdout, Stderr string }
		err := requests.Encode(struct {
			Command string `json:"command"`
		}{line})
		if err == nil {
			err = replies.Decode(&reply)
		}
		if err == nil && reply.Stderr != "" {
			err = errors.New(reply.Stderr)
		}
		return reply.Stdout, err
	}, err
}

//go:embed justbash.mjs
var justBashDriver []byte

func (b *bench) justBashSession(dir string) (session, error) {
	installed, err := b.npmPackage("just-bash", "just-bash@3.6.0")
	if err != nil {
		return nil, err
	}
	driver := filepath.Join(installed, "driver.mjs")
	if err := os.WriteFile(driver, justBashDriver, 0o644); err != nil {
		return nil, err
	}
	return b.jsonSession(dir, "node", "--max-old-space-size=8192", driver)
}

// npmPackage fetches a peer once, into the user's cache, and returns the directory of its node_modules.
func (b *bench) npmPackage(name, spec string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "mirage-mount", name)
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err == nil {
		return dir, nil
	}
	return dir, b.run(b.dir, "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", spec)
}

// converse starts a program that runs until the section ends.
func (b *bench) converse(dir string, argv ...string) (io.Writer, *bufio.Reader, error) {
	ctx, cancel := context.WithCancel(b.ctx)
	cmd := b.command(ctx, dir, argv...)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		cancel()
		return nil, nil, err
	}
	b.later(func() error {
		defer cancel()
		in.Close()
		_ = cmd.Wait() // one that has died has failed its row
		return nil
	})
	return in, bufio.NewReader(out), nil
}

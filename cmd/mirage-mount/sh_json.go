package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell"
)

const maxRequest = 64 << 20

var errLongRequest = fmt.Errorf("the request is over the limit of %d MiB", maxRequest>>20)

type lineRequest struct {
	Command *string `json:"command"`
	Stdin   *string `json:"stdin"`
	Dir     string  `json:"cwd"`
	Runtime string  `json:"runtime"`
}

type lineReply struct {
	ExitCode int             `json:"exit_code"`
	Stdout   string          `json:"stdout"`
	Stderr   string          `json:"stderr"`
	Refusal  *policy.Refusal `json:"refusal"`
}

// serveJSON answers each line of the input, a bad one too, with one line.
func serveJSON(ctx context.Context, s *shell.Session, runtime string) error {
	ctx, stop := untilSignal(ctx, syscall.SIGINT)
	defer stop()
	in := bufio.NewReaderSize(os.Stdin, 64<<10)
	for {
		request, err := interruptibly(ctx, func() ([]byte, error) { return readRequest(in) })
		var result shell.Result
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err == nil:
			result, err = answerRequest(ctx, s, request, runtime)
		case !errors.Is(err, errLongRequest):
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		reply := lineReply{result.ExitCode, string(result.Stdout), string(result.Stderr), result.Refusal}
		if err != nil {
			reply = lineReply{ExitCode: exitOwnFailure, Stderr: fmt.Sprintf("%s: %v\n", program, err)}
		}
		if err := writeReply(reply); err != nil {
			return err
		}
	}
}

// readRequest returns the next line that is not blank.
func readRequest(in *bufio.Reader) ([]byte, error) {
	var line []byte
	for {
		part, err := in.ReadSlice('\n')
		if len(line) <= maxRequest {
			line = append(line, part...)
		}
		switch text := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); {
		case errors.Is(err, bufio.ErrBufferFull):
		case len(line) > maxRequest:
			return nil, errLongRequest
		case len(text) > 0:
			return text, nil
		case err != nil:
			return nil, err
		default:
			line = nil
		}
	}
}

// answerRequest lets a request choose its runtime only if the command line did not.
func answerRequest(ctx context.Context, s *shell.Session, text []byte, runtime string) (shell.Result, error) {
	var request lineRequest
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)
	if err == nil && (request.Command == nil || decoder.InputOffset() < int64(len(text))) {
		err = errors.New("it is not one object with a command")
	}
	if err != nil {
		return shell.Result{}, fmt.Errorf(`bad request: %w; send {"command": "LINE"} on one line`, err)
	}
	line := shell.Line{Text: *request.Command, Dir: request.Dir, Runtime: cmp.Or(request.Runtime, runtime), ForAgent: true}
	if runtime != shell.Auto && line.Runtime != runtime {
		return shell.Result{}, fmt.Errorf("bad request: this session was started with --runtime %s", runtime)
	}
	if request.Stdin != nil {
		line.Stdin = strings.NewReader(*request.Stdin)
	}
	return s.Run(ctx, line)
}

func writeReply(reply lineReply) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(reply); err != nil {
		return err
	}
	_, err := os.Stdout.Write(safetext.JSON(encoded.Bytes()))
	return err
}

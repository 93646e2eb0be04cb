package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxMessage = sdk.DefaultMaxLineLength

var errInput = errors.New("cannot read the input")

// tolerant is the stdio transport, but answers a line that is no message with JSON-RPC's error
// for it, and goes on. The SDK would end the session.
type tolerant struct {
	in  io.ReadCloser
	out io.Writer
}

func (t tolerant) Connect(ctx context.Context) (sdk.Connection, error) {
	out := &output{to: t.out}
	in := &jsonLines{Closer: t.in, from: bufio.NewReader(t.in), out: out}
	connection, err := (&sdk.IOTransport{Reader: in, Writer: out, MaxLineLength: -1}).Connect(ctx)
	if err != nil {
		return nil, err
	}
	return tolerantConnection{connection, out}, nil
}

type tolerantConnection struct {
	sdk.Connection
	out *output
}

func (c tolerantConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := c.Connection.Read(ctx)
		if err == nil || ctx.Err() != nil || errors.Is(err, io.EOF) || errors.Is(err, errInput) {
			return message, err
		}
		if err := c.out.reject(jsonrpc.CodeInvalidRequest, "this is no JSON-RPC message: "+err.Error()); err != nil {
			return nil, err
		}
	}
}

// jsonLines passes on only the lines that hold one JSON value.
type jsonLines struct {
	io.Closer
	from    *bufio.Reader
	out     *output
	pending []byte
}

func (l *jsonLines) Read(p []byte) (int, error) {
	for len(l.pending) == 0 {
		if err := l.takeLine(); errors.Is(err, io.EOF) {
			return 0, io.EOF
		} else if err != nil {
			return 0, fmt.Errorf("%w: %w", errInput, err)
		}
	}
	n := copy(p, l.pending)
	l.pending = l.pending[n:]
	return n, nil
}

func (l *jsonLines) takeLine() error {
	var line []byte
	err := bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) {
		var part []byte
		if part, err = l.from.ReadSlice('\n'); len(line) <= maxMessage {
			line = append(line, part...)
		}
	}
	switch value := bytes.TrimSpace(line); {
	case len(line) > maxMessage:
		return l.out.reject(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the line is over the limit of %d MiB: send less at a time", maxMessage>>20))
	case len(value) == 0:
		return err
	case !json.Valid(value):
		return l.out.reject(jsonrpc.CodeParseError, "the line is not JSON: send each message on one line")
	default:
		l.pending = slices.Concat(value, []byte("\n"))
		return nil
	}
}

// output keeps our lines and the SDK's apart.
type output struct {
	mu sync.Mutex
	to io.Writer
}

func (o *output) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.to.Write(line)
}

func (o *output) Close() error { return nil }

// reject answers what has no usable id. The SDK cannot write the null that stands for one.
func (o *output) reject(code int64, why string) error {
	failure, err := json.Marshal(jsonrpc.Error{Code: code, Message: why})
	if err == nil {
		_, err = fmt.Fprintf(o, `{"jsonrpc":"2.0","id":null,"error":%s}`+"\n", failure)
	}
	return err
}

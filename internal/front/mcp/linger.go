package mcp

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxLinger = 10 * time.Second
	// listenMethod is a request that stays open for as long as its client does.
	listenMethod = "subscriptions/listen"
)

// lingering holds back the end of the input until the requests before it are answered. The SDK
// would drop them, and a script that pipes its requests in would get no reply.
type lingering struct{ sdk.Transport }

func (t lingering) Connect(ctx context.Context) (sdk.Connection, error) {
	connection, err := t.Transport.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &lingeringConnection{Connection: connection, answered: make(chan struct{}, 1)}, nil
}

type lingeringConnection struct {
	sdk.Connection
	open     sync.Map // the ids of the requests that await their answer
	answered chan struct{}
}

func (c *lingeringConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() && request.Method != listenMethod {
		c.open.Store(request.ID, true)
	}
	if errors.Is(err, io.EOF) {
		c.linger(ctx)
	}
	return message, err
}

func (c *lingeringConnection) linger(ctx context.Context) {
	ctx, stop := context.WithTimeout(ctx, maxLinger)
	defer stop()
	for c.owesAnswers() && ctx.Err() == nil {
		select {
		case <-c.answered:
		case <-ctx.Done():
		}
	}
}

func (c *lingeringConnection) owesAnswers() bool {
	for range c.open.Range {
		return true
	}
	return false
}

func (c *lingeringConnection) Write(ctx context.Context, message jsonrpc.Message) error {
	err := c.Connection.Write(ctx, message)
	if response, ok := message.(*jsonrpc.Response); ok {
		c.open.Delete(response.ID)
		select {
		case c.answered <- struct{}{}:
		default:
		}
	}
	return err
}

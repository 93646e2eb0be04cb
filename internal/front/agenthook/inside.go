package agenthook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/refusals"
)

// Socket is where a hook in a sandbox finds its supervisor. Such a name belongs to the sandbox's own network.
const Socket = "@mirage-mount/hook"

// Why stands in for an agent's name, to ask what was refused.
const Why = "why"

const (
	maxCallers = 16
	// sendingTime is how long a caller may take to send its call.
	sendingTime = time.Minute
)

// A question is all that a sandbox can put to its supervisor.
type question struct {
	Name string
	Call []byte
}

type relayed struct {
	Stdout  []byte
	Failure string
}

// IsInside reports whether this process runs under "run".
func IsInside() bool {
	_, err := os.Stat(hostview.OwnProgram)
	return err == nil
}

// Forward has the supervisor answer a call for an agent, or for [Why].
func Forward(ctx context.Context, name string, call io.Reader) Reply {
	return inTime(ctx, func(ctx context.Context) ([]byte, error) {
		//nolint:forbidigo // The supervisor's own socket.
		conn, err := new(net.Dialer).DialContext(ctx, "unix", Socket)
		if err != nil {
			return nil, fmt.Errorf("the sandbox's supervisor does not answer: %w", err)
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		data, err := io.ReadAll(io.LimitReader(call, maxRequestBytes+1))
		if err != nil {
			return nil, err
		}
		if len(data) > maxRequestBytes {
			return nil, errTooLarge
		}
		if err := json.NewEncoder(conn).Encode(question{name, data}); err != nil {
			return nil, err
		}
		var answer relayed
		if err := json.NewDecoder(conn).Decode(&answer); err != nil {
			return nil, fmt.Errorf("the sandbox's supervisor gave no answer: %w", err)
		}
		if answer.Failure != "" {
			return nil, errors.New(answer.Failure)
		}
		return answer.Stdout, nil
	})
}

// Serve answers the hooks of a sandbox until stop is called. Any program there can ask, so an answer
// tells only what that program could find out by trying, and changes no rule.
func Serve(listener net.Listener, session *assembly.Session, refused *refusals.Log) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var callers sync.WaitGroup
	for range maxCallers {
		callers.Go(func() {
			for ctx.Err() == nil {
				if conn, err := listener.Accept(); err == nil {
					serveOne(ctx, conn, session, refused)
				} else if !errors.Is(err, net.ErrClosed) {
					time.Sleep(50 * time.Millisecond) // Descriptors may have run out.
				}
			}
		})
	}
	return func() {
		cancel()
		listener.Close()
		callers.Wait()
	}
}

func serveOne(ctx context.Context, conn net.Conn, session *assembly.Session, refused *refusals.Log) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	var q question
	_ = conn.SetReadDeadline(time.Now().Add(sendingTime)) // if it fails, so does the read
	if json.NewDecoder(io.LimitReader(conn, 2*maxRequestBytes)).Decode(&q) != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	go func() { // A caller that is gone needs no ask.
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	}()
	var answer relayed
	var err error
	if q.Name == Why {
		patience, stop := context.WithTimeout(ctx, Limit/2)
		session.View().SettleDrafts(patience) // so that the model hears what became of its writes
		stop()
		answer.Stdout, err = why(session, refused, q.Call)
	} else {
		answer.Stdout, err = answerFor(ctx, session, q)
	}
	if err != nil {
		answer.Failure = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(answer) // A caller that is gone needs no answer.
}

func answerFor(ctx context.Context, session *assembly.Session, q question) ([]byte, error) {
	agent, err := Find(q.Name)
	if err != nil {
		return nil, err
	}
	reply := agent.Answer(ctx, session, q.Call)
	return reply.Stdout, reply.Err
}

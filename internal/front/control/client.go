package control

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/front/api"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// replyTime bounds the wait for a process that is alive but stopped.
const replyTime = 10 * time.Second

// ErrEnded is the reply of a process that has closed its workspace since it was found. The request had no effect.
var ErrEnded = staging.ErrEnded

// A Client talks to one process that has a workspace open.
type Client struct {
	// Name is the workspace's. Several processes can have the same one open.
	Name string
	path string
	http http.Client
}

// Find returns a client for each live process, and clears the sockets of dead ones.
func Find(dirs state.Dirs) ([]*Client, error) {
	entries, err := os.ReadDir(dirs.Runtime)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	// Under /tmp, another user could have made the directory, to show asks that are not ours.
	if err := errors.Join(err, dirs.MakeRuntime()); err != nil {
		return nil, err
	}
	var clients []*Client
	for _, entry := range entries {
		stem, isSocket := strings.CutSuffix(entry.Name(), socketSuffix)
		if !isSocket {
			continue
		}
		c := &Client{Name: strings.TrimSuffix(stem, filepath.Ext(stem)), path: filepath.Join(dirs.Runtime, entry.Name())}
		c.http.Transport = &http.Transport{DialContext: c.dial, DisableKeepAlives: true, ResponseHeaderTimeout: replyTime}
		conn, err := c.dial(context.Background(), "", "")
		if err == nil {
			conn.Close()
			clients = append(clients, c)
			continue
		}
		info, statErr := entry.Info()
		if errors.Is(err, syscall.ECONNREFUSED) && statErr == nil && time.Since(info.ModTime()) > replyTime {
			_ = os.Remove(c.path) // a newer one may be just about to listen
		}
	}
	return clients, nil
}

// Choose returns the clients that an interest covers.
func Choose(all []*Client, interest state.Interest) []*Client {
	named := slices.DeleteFunc(slices.Clone(all), func(c *Client) bool { return c.Name != interest.Name })
	if interest.Only || len(named) > 0 {
		return named
	}
	return all
}

// Socket returns the path of the control socket.
func (c *Client) Socket() string { return c.path }

func (c *Client) dial(ctx context.Context, _, _ string) (conn net.Conn, err error) {
	err = withShortName(c.path, func(name string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", name)
		return err
	})
	return conn, err
}

func (c *Client) hasEnded() bool {
	_, err := os.Lstat(c.path)
	return errors.Is(err, fs.ErrNotExist)
}

// send makes a request beneath the workspace's route. A reply other than success is an *api.Failure.
func (c *Client) send(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost/v1/workspaces/"+c.Name+path, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		err = errors.Unwrap(err)
		if c.hasEnded() {
			err = ErrEnded
		}
		return nil, fmt.Errorf("the workspace %s does not answer: %w", c.Name, err)
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	defer response.Body.Close()
	failure := &api.Failure{Status: response.StatusCode, Detail: response.Status}
	_ = json.NewDecoder(response.Body).Decode(failure) // the status will do
	return nil, failure
}

// Call sends in as JSON, unless it is nil, to a route beneath the workspace's, and decodes the reply.
func Call[Out, In any](ctx context.Context, c *Client, method, path string, in *In) (out Out, err error) {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return out, err
		}
	}
	reply, err := c.send(ctx, method, path, &body)
	if err != nil {
		return out, err
	}
	defer reply.Close()
	err = json.NewDecoder(reply).Decode(&out)
	return out, err
}

// Asks returns the pending requests, or with all the answered ones too. A process that has ended has none.
func (c *Client) Asks(ctx context.Context, all bool) ([]approval.Request, error) {
	requests, err := Call[[]approval.Request, struct{}](ctx, c, http.MethodGet, fmt.Sprint("/asks?all=", all), nil)
	if errors.Is(err, ErrEnded) {
		return nil, nil
	}
	return requests, err
}

// Ask returns one request, with the content of its files.
func (c *Client) Ask(ctx context.Context, id string) (approval.Request, error) {
	return Call[approval.Request, struct{}](ctx, c, http.MethodGet, "/asks/"+url.PathEscape(id), nil)
}

// Answer answers a request.
func (c *Client) Answer(ctx context.Context, id string, a approval.Answer) (approval.Request, error) {
	body := api.AnswerBody{Answer: a.Outcome, Scope: a.Scope, Note: a.Note, Save: a.Save}
	return Call[approval.Request](ctx, c, http.MethodPost, "/asks/"+url.PathEscape(id), &body)
}

// Attend has calls held, and reports the pending requests at each change, until ctx or the process ends.
func (c *Client) Attend(ctx context.Context, pending func([]approval.Request)) error {
	stream, err := c.send(ctx, http.MethodGet, "/asks/events?approver=true", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return err
		}
		if event, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			var requests []approval.Request
			if err := json.Unmarshal(event, &requests); err != nil {
				return err
			}
			pending(requests)
		}
	}
}

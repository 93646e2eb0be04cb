package classifier

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	maxAttempts   = 3
	firstPause    = 100 * time.Millisecond
	longestPause  = 5 * time.Second
	maxReplyBytes = 1 << 20
)

// key returns "" for a server that needs none.
func (e Endpoint) key() (string, error) {
	key := strings.TrimSpace(os.Getenv(e.KeyVariable))
	if key == "" && e.KeyVariable != "" {
		return "", fmt.Errorf("%s is not set", e.KeyVariable)
	}
	return key, nil
}

// A setback is a failure that may pass.
type setback struct {
	error
	// pause is how long the server asks us to wait, or 0.
	pause time.Duration
}

// post sends a request, again after a setback. No error quotes the address or the server's
// words: they reach the agent, and servers echo keys.
func post[Out, In any](ctx context.Context, e Endpoint, path string, header http.Header, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	header.Set("Content-Type", "application/json")
	for attempt := 1; ; attempt++ {
		reply, err := postOnce(ctx, strings.TrimRight(e.BaseURL, "/")+path, header, body)
		if err == nil {
			if json.Unmarshal(reply, &out) != nil {
				return out, errors.New("the server's reply is not the JSON that its API describes")
			}
			return out, nil
		}
		passing, mayPass := errors.AsType[setback](err)
		if !mayPass || attempt == maxAttempts || passing.pause > longestPause {
			return out, err
		}
		select {
		case <-time.After(max(passing.pause, firstPause<<(attempt-1))):
		case <-ctx.Done():
			return out, err
		}
	}
}

func postOnce(ctx context.Context, address string, header http.Header, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the server's address is not valid")
	}
	request.Header = header
	// A redirect would take the key's header along to another host.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok && failure.Timeout() {
		return nil, errors.New("the server did not answer in time")
	} else if err != nil {
		return nil, setback{error: errors.New("the server cannot be reached")}
	}
	defer response.Body.Close()

	if status := response.StatusCode; status != http.StatusOK {
		err := fmt.Errorf("the server answered with status %d", status)
		if status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError {
			seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // a date counts as none
			return nil, setback{err, time.Duration(seconds) * time.Second}
		}
		return nil, err
	}
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return nil, setback{error: errors.New("the server's reply broke off")}
	}
	return reply, nil
}

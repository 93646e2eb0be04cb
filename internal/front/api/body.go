package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell"
)

const (
	maxSmallBody = 64 << 10
	// maxTransfer is how long a client may take to send a body, or to take a stream's next part.
	maxTransfer = 5 * time.Minute
	// bodiesAtOnce is how many bodies of the largest size may be in memory, and maxBodyWait how long a further one waits.
	bodiesAtOnce = 2
	maxBodyWait  = time.Minute
	// statusCancelled answers a call that was ended before it finished.
	statusCancelled = 499
)

// A Failure is the body of every reply that is not a success.
type Failure struct {
	Status  int             `json:"-"`
	Detail  string          `json:"detail"`
	Errno   string          `json:"errno,omitempty"`
	Refusal *policy.Refusal `json:"refusal,omitempty"`
}

func (f *Failure) Error() string { return f.Detail }

func failure(status int, format string, args ...any) error {
	return &Failure{Status: status, Detail: fmt.Sprintf(format, args...)}
}

func unprocessable(err error) error { return failure(http.StatusUnprocessableEntity, "%v", err) }

func failureOf(err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &Failure{Status: http.StatusRequestEntityTooLarge, Detail: fmt.Sprintf("the body is larger than %d bytes", tooLarge.Limit)}
	}
	if _, ok := errors.AsType[*config.Error](err); ok {
		return &Failure{Status: http.StatusUnprocessableEntity, Detail: err.Error()}
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, shell.ErrClosed) {
		return &Failure{Status: statusCancelled, Detail: "the call was cancelled"}
	}
	return &Failure{Status: http.StatusInternalServerError, Detail: err.Error()}
}

func fail(w http.ResponseWriter, err error) {
	f := failureOf(err)
	if f.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = reply(w, f.Status, f)
}

// discardBody lets a client finish sending, within reason. One that is cut off sees a broken
// pipe, and never learns why it was refused.
func discardBody(w http.ResponseWriter, r *http.Request) {
	const maxDiscarded, patience = 1 << 20, time.Second
	// net/http does this itself for a connection that it keeps, and a client that expects a 100 sends nothing.
	if !r.Close || r.Header.Get("Expect") != "" {
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(patience))
	_, _ = io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, maxDiscarded))
}

// reply returns nil, so that a handler can end with it.
func reply[T any](w http.ResponseWriter, status int, body T) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has left
	return nil
}

// limitBody bounds the size of the body, and until done is called the time that it takes.
func (r *request) limitBody(limit int64) (done func(), err error) {
	if limit = min(limit, r.server.opts.Limits.Body); r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	r.Body = http.MaxBytesReader(r.w, r.Body, limit)
	// A writer that has no deadlines has no slow client either.
	connection := http.NewResponseController(r.w)
	_ = connection.SetReadDeadline(time.Now().Add(maxTransfer))
	return func() { _ = connection.SetReadDeadline(time.Time{}) }, nil
}

func readBody[T any](r *request, limit int64) (body T, err error) {
	done, err := r.limitBody(limit)
	if err != nil {
		return body, err
	}
	defer done()
	start, err := io.ReadAll(io.LimitReader(r.Body, maxSmallBody+1))
	if size := r.ContentLength; err == nil && len(start) > maxSmallBody {
		if size < 0 {
			size = limit
		}
		err = r.reserve(size)
	}
	if err != nil {
		return body, err
	}
	return decode[T](io.MultiReader(bytes.NewReader(start), r.Body))
}

// reserve waits for room to hold so many bytes until the request ends. A small body needs none, so
// that no crowd of large ones keeps out a cancel or an answer.
func (r *request) reserve(size int64) error {
	if size = min(size, r.server.opts.Limits.Body); size <= maxSmallBody {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), maxBodyWait)
	defer cancel()
	if r.server.bodies.Acquire(ctx, size) != nil {
		return failure(http.StatusTooManyRequests, "the server has no room for more large bodies: try again, or move the file through /file")
	}
	r.reserved += size
	return nil
}

// decode takes no input for the zero value.
func decode[T any](in io.Reader) (body T, err error) {
	decoder := json.NewDecoder(in)
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&body); err == nil {
		if _, err = decoder.Token(); err == nil {
			err = errors.New("something follows the JSON value")
		}
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, err
	}
	if !errors.Is(err, io.EOF) {
		return body, failure(http.StatusBadRequest, "the body is not what this route takes: %v", err)
	}
	return body, nil
}

// A statusWriter notes the status for the metrics.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// push sends one part of a stream at once.
func push(w http.ResponseWriter, part []byte) error {
	connection := http.NewResponseController(w)
	_ = connection.SetWriteDeadline(time.Now().Add(maxTransfer))
	defer func() { _ = connection.SetWriteDeadline(time.Time{}) }()
	if _, err := w.Write(part); err != nil {
		return err
	}
	return connection.Flush()
}

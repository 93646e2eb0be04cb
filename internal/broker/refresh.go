package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/keyfile"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

const (
	// staleLock is the age at which agents take one another's lock for abandoned.
	staleLock   = 10 * time.Second
	lockTimeout = 30 * time.Second
)

// A grant is the fields of a request for new tokens.
type grant struct {
	fields map[string]string
	isJSON bool
}

// readGrant keeps only the fields that the standard has, and leaves the request readable.
func readGrant(req *http.Request) (g grant) {
	if req.Body == nil {
		return g
	}
	body, _ := io.ReadAll(io.LimitReader(req.Body, maxSecret)) // the next reader meets the error too
	req.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), req.Body), req.Body}
	var object map[string]json.RawMessage
	form, _ := url.ParseQuery(string(body)) // it is one or the other
	g = grant{map[string]string{}, json.Unmarshal(body, &object) == nil}
	for name := range strings.FieldsSeq("grant_type refresh_token client_id client_secret scope") {
		value := form.Get(name)
		if g.isJSON {
			value = ""
			_ = json.Unmarshal(object[name], &value) // most are optional
		}
		if value != "" {
			g.fields[name] = value
		}
	}
	return g
}

func (g grant) request(like *http.Request) *http.Request {
	form := url.Values{}
	for name, value := range g.fields {
		form.Set(name, value)
	}
	body := []byte(form.Encode())
	if g.isJSON {
		body, _ = json.Marshal(g.fields) // strings have a spelling
	}
	out := like.Clone(like.Context())
	out.Body, out.ContentLength, out.TransferEncoding, out.Trailer = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil, nil
	out.URL.RawQuery = ""
	out.Header.Del("Content-Length")
	out.Header.Del("Expect")
	return out
}

// Refresh renews the tokens that within picks, if the request asks for that with the stand-in of one. The host's
// file gets the new ones, and the reply their stand-ins. The caller has checked the request's URL.
func (l *Login) Refresh(req *http.Request, within func(keyfile.Key) bool, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	g := readGrant(req)
	key := l.keyOf(g.fields["refresh_token"])
	if g.fields["grant_type"] != "refresh_token" || key == nil || !within(key) {
		return nil, nil
	}
	unlock, err := l.lock()
	if err != nil {
		return nil, fmt.Errorf("cannot refresh the login in %s: %w", l.Path, err)
	}
	defer unlock()
	l.mu.Lock()
	l.catchUp()
	g.fields["refresh_token"] = l.newest(key).value
	l.mu.Unlock()
	resp, err := send(g.request(req))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxSource))
	if err == nil && resp.StatusCode/100 == 2 {
		body, err = l.renew(key[:len(key)-1], body)
	}
	if err != nil {
		return nil, err
	}
	resp.Body, resp.ContentLength, resp.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return resp, nil
}

func (l *Login) keyOf(standIn string) keyfile.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catchUp()
	for _, t := range l.tokens {
		if t.standIn == standIn && standardName(t.key) == "refresh_token" {
			return t.key
		}
	}
	return nil
}

// standardName returns what a reply calls the value at a key of an agent's file.
func standardName(key keyfile.Key) string {
	switch name := strings.ToLower(strings.ReplaceAll(key[len(key)-1], "_", "")); name {
	case "access", "accesstoken":
		return "access_token"
	case "refresh", "refreshtoken":
		return "refresh_token"
	case "idtoken":
		return "id_token"
	case "expires", "expiresat", "expirydate":
		return "expires_in"
	default:
		return name
	}
}

// renew writes a reply's tokens into one table of the host's file, and returns the reply for the sandbox.
func (l *Login) renew(table keyfile.Key, reply []byte) ([]byte, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(reply, &fields) != nil {
		return nil, errors.New("the reply to a refresh is not JSON")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catchUp()
	isStandIn := func(value json.RawMessage) bool { // the gate has scrubbed a token that stays as it was
		return slices.ContainsFunc(l.tokens, func(t token) bool { return isText(value, t.standIn) })
	}
	renewed, err := withValues(l.content, func(leaf keyfile.Value) string {
		name := standardName(leaf.Key)
		value, given := fields[name]
		switch seconds, _ := strconv.ParseFloat(string(value), 64); {
		case name == "lastrefresh":
			return quoted(time.Now().UTC().Format(time.RFC3339Nano))
		case !given || !slices.Equal(leaf.Key[:len(leaf.Key)-1], table):
		case name == "expires_in" && seconds > 0:
			return strconv.FormatInt(time.Now().UnixMilli()+int64(seconds*1000), 10)
		case strings.HasSuffix(name, "_token") && len(value) > minToken && value[0] == '"' && !isStandIn(value):
			return string(value)
		}
		return ""
	})
	if err != nil {
		return nil, err
	}
	l.learn(renewed) // so that this run goes on, even if the file cannot be written
	info, err := os.Stat(l.Path)
	if err == nil {
		err = state.ReplaceFile(l.Path, renewed, info.Mode().Perm())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // The host may have logged out.
		return nil, fmt.Errorf("cannot write the refreshed login: %w", err)
	}
	return withValues(reply, func(leaf keyfile.Value) string {
		var text string
		if json.Unmarshal(leaf.JSON, &text) != nil || len(text) < minToken || !isTokenKey(leaf.Key) || isStandIn(leaf.JSON) {
			return ""
		}
		return quoted(l.Maker.For(text))
	})
}

// lock keeps anybody else from using the refresh token meanwhile.
func (l *Login) lock() (unlock func(), err error) {
	done, err := state.TakeTurn(l.Turn)
	if err != nil || l.Lock == "" {
		return done, err
	}
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(50 * time.Millisecond) {
		err := os.Mkdir(l.Lock, 0o700)
		if err == nil {
			break
		}
		if info, statErr := os.Stat(l.Lock); statErr == nil && time.Since(info.ModTime()) > staleLock {
			_ = os.Remove(l.Lock) // the next try tells
		}
		if !errors.Is(err, fs.ErrExist) || time.Now().After(deadline) {
			done()
			return nil, err
		}
	}
	stop := make(chan struct{})
	go func() {
		for {
			select {
			case <-stop:
				return
			case now := <-time.After(staleLock / 4):
				_ = os.Chtimes(l.Lock, now, now) // at worst it is taken for abandoned
			}
		}
	}()
	return func() {
		close(stop)
		_ = os.Remove(l.Lock) // likewise
		done()
	}, nil
}

package broker

import (
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/base/keyfile"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
)

// A Login is an agent's file of tokens on the host, which that agent may rewrite at any time.
type Login struct {
	Path  string
	Maker *standin.Maker
	// Lock, if not "", is the directory that the agent makes while it refreshes. Turn is the file that our own processes lock.
	Lock, Turn string

	mu   sync.Mutex
	seen fs.FileInfo
	// tokens has every one that the file has held, oldest first.
	tokens  []token
	content []byte
}

// A token is one secret value of a login.
type token struct {
	key            keyfile.Key
	value, standIn string
}

// minToken keeps words such as "Bearer" from being taken for one.
const minToken = 12

func isTokenKey(key keyfile.Key) bool {
	name := key[len(key)-1]
	has := func(words string) bool {
		return slices.ContainsFunc(strings.Fields(words), func(word string) bool { return strings.Contains(strings.ToLower(name), word) })
	}
	return has("token key secret password access refresh") && !has("url uri endpoint last expir type")
}

func leaves(content []byte) []keyfile.Value {
	file, err := keyfile.Parse(keyfile.JSON, content)
	if err != nil {
		return nil
	}
	return file.Find(func(_ keyfile.Key, isTable bool) keyfile.Choice {
		if isTable {
			return keyfile.Enter
		}
		return keyfile.Keep
	})
}

func (l *Login) tokensIn(content []byte) (tokens []token) {
	for _, leaf := range leaves(content) {
		var text string
		if json.Unmarshal(leaf.JSON, &text) == nil && len(text) >= minToken && isTokenKey(leaf.Key) {
			tokens = append(tokens, token{leaf.Key, text, l.Maker.For(text)})
		}
	}
	return tokens
}

// catchUp keeps what it knew while the file is missing or half written. The caller holds l.mu.
func (l *Login) catchUp() {
	info, err := os.Stat(l.Path)
	if err != nil || l.seen != nil && os.SameFile(info, l.seen) && info.ModTime().Equal(l.seen.ModTime()) && info.Size() == l.seen.Size() {
		return
	}
	if text, err := readText(l.Path); err == nil && json.Valid([]byte(text)) {
		l.seen = info
		l.learn([]byte(text))
	}
}

func (l *Login) learn(content []byte) {
	l.content = content
	for _, t := range l.tokensIn(content) {
		l.tokens = append(slices.DeleteFunc(l.tokens, func(known token) bool { return known.value == t.value && slices.Equal(known.key, t.key) }), t)
	}
}

// Masked returns the file as the sandbox gets it. It fails for one that is not JSON.
func (l *Login) Masked() ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.catchUp(); l.content == nil {
		return nil, errors.New("it is not JSON, so its tokens cannot be told from the rest")
	}
	return withValues(l.content, func(leaf keyfile.Value) string {
		if i := slices.IndexFunc(l.tokens, func(t token) bool { return isText(leaf.JSON, t.value) }); i >= 0 {
			return quoted(l.tokens[i].standIn)
		}
		return ""
	})
}

func quoted(text string) string {
	spelt, _ := json.Marshal(text) // a string has a spelling
	return string(spelt)
}

func isText(value json.RawMessage, want string) bool {
	var text string
	return json.Unmarshal(value, &text) == nil && text == want
}

// withValues replaces each value for which choose returns JSON, and keeps the layout.
func withValues(content []byte, choose func(keyfile.Value) string) ([]byte, error) {
	file, err := keyfile.Parse(keyfile.JSON, content)
	if err != nil {
		return nil, err
	}
	for _, leaf := range leaves(content) {
		if value := choose(leaf); value != "" {
			if err := file.Set(leaf.Key, []byte(value)); err != nil {
				return nil, err
			}
		}
	}
	return file.Bytes()
}

// Servers returns each table of tokens that names its own server, with that address.
func (l *Login) Servers() iter.Seq2[keyfile.Key, string] {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catchUp()
	all := leaves(l.content)
	return func(yield func(keyfile.Key, string) bool) {
		for _, leaf := range all {
			var address string
			if last := len(leaf.Key) - 1; last > 0 && leaf.Key[last] == "serverUrl" && json.Unmarshal(leaf.JSON, &address) == nil && !yield(leaf.Key[:last], address) {
				return
			}
		}
	}
}

// Versions returns those of the tokens that within picks. Whichever stand-in is sent, the newest token goes out.
func (l *Login) Versions(within func(keyfile.Key) bool) (versions []standin.Version) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catchUp()
	for _, t := range l.tokens {
		if within(t.key) {
			versions = append(versions, standin.Version{Real: t.value, StandIn: t.standIn, Current: l.newest(t.key).value})
		}
	}
	return versions
}

func (l *Login) newest(key keyfile.Key) (found token) {
	for _, t := range l.tokens {
		if slices.Equal(t.key, key) {
			found = t
		}
	}
	return found
}

// Package tools is the tools that a model is given: shell, read, write, edit, ls, glob, grep and
// changes. MCP and the HTTP tools route both serve them from here. They decide nothing: each file
// call goes to the session's view, and each line to its shell.
package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// ErrUnknown is the error for a tool that the session does not have.
var ErrUnknown = errors.New("there is no such tool")

// A Result is what the model is told.
type Result struct {
	Text    string          `json:"text"`
	IsError bool            `json:"is_error"`
	Refusal *policy.Refusal `json:"refusal,omitempty"`
}

// A Box is the tools of one session. It is safe for concurrent use.
type Box struct {
	session *assembly.Session
	// seen holds each file as the model last saw it, by its real path.
	seen sync.Map
	// editing keeps one edit from undoing another that was sent with it.
	editing chan struct{}
}

// New returns the session's tools.
func New(session *assembly.Session) *Box {
	return &Box{session: session, editing: make(chan struct{}, 1)}
}

// List returns the tools that can be of use: none that writes if every mount is read-only, and
// grep only if the session may run that command.
func (b *Box) List() []Tool {
	writable := slices.ContainsFunc(b.session.View().Mounts(), func(m dispatcher.Mount) bool { return m.Mode >= mounts.Write })
	unlisted := b.session.CommandRules().Judge(ruleset.CommandQuery{Argv: grepArgs{}.argv()}).Unlisted != nil
	return slices.DeleteFunc(catalogue(), func(t Tool) bool { return t.Access == Writes && !writable || t.Name == "grep" && unlisted })
}

// Call runs a tool. Whatever goes wrong but [ErrUnknown] is told in the result, for the model to act on.
func (b *Box) Call(ctx context.Context, door policy.Door, name string, arguments json.RawMessage) (Result, error) {
	all := catalogue()
	i := slices.IndexFunc(all, func(t Tool) bool { return t.Name == name })
	if i < 0 {
		return Result{}, fmt.Errorf("%w: %q", ErrUnknown, name)
	}
	caller := policy.Caller{Door: door}
	result, err := all[i].call(&use{b, ctx, caller, b.session.View().As(ctx, caller)}, arguments)
	if err != nil {
		result = Result{Text: err.Error(), IsError: true}
		result.Refusal, _ = errors.AsType[*policy.Refusal](err)
	}
	if r := result.Refusal; r != nil && r.Kind == policy.Pending {
		result.Text += "\nOnce a person has allowed it, make the same call again."
	}
	result.Text = strings.ToValidUTF8(result.Text, "\uFFFD")
	return result, nil
}

// A use is one call of a tool.
type use struct {
	*Box
	ctx    context.Context
	caller policy.Caller
	view   *dispatcher.View
}

// Abs returns a path that may be relative to the session's directory. It leaves ".." to the
// dispatcher, which knows where links lead.
func Abs(session *assembly.Session, name string) string {
	switch {
	case path.IsAbs(name):
		return name
	case name == "":
		return session.Dir()
	}
	return strings.TrimSuffix(session.Dir(), "/") + "/" + name
}

// admit puts the use of a path to the permission checker, as the tool permission.Read or Edit.
func (u *use) admit(tool, name string, changes ...policy.Change) error {
	call := permission.Call{Tool: tool, Resource: name, Dir: u.session.Dir()}
	if refusal := u.session.AdmitTool(u.ctx, u.caller, call, changes...); refusal != nil {
		return fmt.Errorf("%s: %w", name, refusal)
	}
	return nil
}

// typed lets a tool take its arguments as a struct.
func typed[Args any](run func(*use, Args) (Result, error)) func(*use, json.RawMessage) (Result, error) {
	return func(u *use, arguments json.RawMessage) (Result, error) {
		var args Args
		decoder := json.NewDecoder(bytes.NewReader(arguments))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&args); err != nil {
			return Result{}, fmt.Errorf("bad arguments: %w", err)
		}
		return run(u, args)
	}
}

func (t Tool) call(u *use, arguments json.RawMessage) (Result, error) {
	if len(arguments) == 0 {
		arguments = json.RawMessage("{}")
	}
	var given map[string]*json.RawMessage
	if err := json.Unmarshal(arguments, &given); err != nil {
		return Result{}, errors.New("bad arguments: send one JSON object")
	}
	for _, name := range t.Schema.Required {
		if given[name] == nil {
			return Result{}, fmt.Errorf("bad arguments: %s needs %q", t.Name, name)
		}
	}
	return t.run(u, arguments)
}

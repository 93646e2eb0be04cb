package dispatcher

import (
	"bytes"
	"io"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	// The kernel locks a directory while a call that changes its names is held.
	maxDirectoryHold = 30 * time.Second
	// Content beyond this is not read for a person to look at.
	maxPreview = 1 << 20
)

// subject describes a call to the person who is asked about it.
func (v *View) subject(c call, hook policy.Hook) chain.Subject {
	about := chain.Subject{
		SessionID: v.session.ID, Caller: v.namedCaller(), Hook: hook, Call: c.kind,
		Tool: "read", Resource: c.at.path, Paths: []string{c.at.path},
		Argv: v.caller.Argv, NoHold: len(v.caller.Argv) > 0,
	}
	if c.to != nil {
		about.Paths = append(about.Paths, c.to.path)
		if c.at.Write.Allows() { // as when an editor saves by renaming a new file into place
			about.Resource = c.to.path
		}
	}
	if c.write {
		about.Tool = "write"
	}
	if c.write && hook == policy.PreVFS {
		c.data = bytes.Clone(c.data)
		about.Changes = func() []policy.Change { return v.Quiet().preview(&c) }
	}
	if v.cache != nil {
		about.Process = v.cache.Process(v.caller.PID)
		if c.changesNames() {
			about.MaxHold = maxDirectoryHold
		}
	}
	return about
}

func (c *call) changesNames() bool {
	return c.creates || c.kind == policy.CallUnlink || c.kind == policy.CallRmdir || c.kind == policy.CallRename
}

// preview works out what a call would do to files.
func (v *View) preview(c *call) []policy.Change {
	before := v.content(&c.at)
	change := policy.Change{Kind: policy.Modified, Path: c.at.path, Before: before}
	switch {
	case c.to != nil:
		arrival := policy.Change{Kind: policy.Added, Path: c.to.path, After: before}
		if c.to.exists {
			arrival.Kind, arrival.Before = policy.Modified, v.content(c.to)
		}
		if c.kind == policy.CallLink {
			return []policy.Change{arrival}
		}
		change.Kind = policy.Deleted
		return []policy.Change{arrival, change}
	case c.creates:
		change.Kind = policy.Added
	case c.kind == policy.CallUnlink || c.kind == policy.CallRmdir:
		change.Kind = policy.Deleted
	case before == nil || c.foretold && c.data == nil:
	case c.kind == policy.CallTruncate && c.offset <= int64(len(before)):
		change.After = before[:c.offset]
	case c.kind == policy.CallWrite && c.offset <= int64(len(before)):
		end := min(int(c.offset)+len(c.data), len(before))
		change.After = bytes.Join([][]byte{before[:c.offset], c.data, before[end:]}, nil)
	}
	return []policy.Change{change}
}

// content returns a small file's bytes, or nil if they cannot be had.
func (v *View) content(t *target) []byte {
	file, err := v.Open(t.path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxPreview+1))
	if err != nil || len(data) > maxPreview {
		return nil
	}
	return data
}

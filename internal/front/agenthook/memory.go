package agenthook

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// shelfLife is how long the memory of an idle session is kept.
const shelfLife = 7 * 24 * time.Hour

// A memory carries an agent's session from one run of the hook to the next. An agent runs several at
// once, so each judges by what it recalled, and adds its own part to the latest in a turn of its own.
type memory struct {
	History  checker.History `json:"history"`
	Standing []standing      `json:"standing,omitempty"`

	// path is "" if the agent names no session.
	path     string
	recalled []byte
}

// A standing is an answer for the session, with a hash of the tool and the rule that it covers.
type standing struct {
	Key     string           `json:"key"`
	Outcome approval.Outcome `json:"outcome"`
}

func keyOf(tool string, q policy.Question) string { return hash(tool, q.Policy, q.Rule) }

func hash(texts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}

// recall starts afresh if the memory is missing or damaged: nothing in it is needed to apply a rule.
func recall(settings *config.Settings, r *Request) *memory {
	if r.SessionID == "" {
		return &memory{}
	}
	return readMemory(filepath.Join(settings.Dirs.Workspace(settings.ID), "hook", hash(r.agent.Name, r.SessionID)+".json"))
}

func readMemory(path string) *memory {
	m := &memory{}
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, m) != nil {
		m = &memory{}
	}
	m.path = path
	m.recalled, _ = json.Marshal(m) // its types all encode
	return m
}

// catchUp takes in what other runs have kept meanwhile, and holds them off until done is called.
func (m *memory) catchUp() (done func(), err error) {
	if m.path == "" {
		return func() {}, nil
	}
	if err := os.MkdirAll(filepath.Dir(m.path), 0o700); err != nil {
		return nil, err
	}
	if done, err = state.TakeTurn(m.path + ".lock"); err != nil {
		return nil, err
	}
	latest := readMemory(m.path)
	for _, answer := range m.Standing {
		if !slices.Contains(latest.Standing, answer) {
			latest.Standing = append(latest.Standing, answer)
		}
	}
	*m = *latest
	return done, nil
}

// replay returns the latest history with the changes that led from before to after.
func replay(latest, before, after checker.History) checker.History {
	moved := func(count, from, to int) int {
		if to < from { // a count only falls by being reset
			return to
		}
		return count + to - from
	}
	latest.Denials = moved(latest.Denials, before.Denials, after.Denials)
	latest.Approved += after.Approved - before.Approved
	latest.Rejected += after.Rejected - before.Rejected
	if after.InARow != before.InARow || after.LastTool != before.LastTool {
		latest.InARow, latest.LastTool = after.InARow, after.LastTool
	}
	approvals := map[string]int{}
	for _, counts := range []map[string]int{latest.Approvals, after.Approvals} {
		for rule := range counts {
			if count := moved(latest.Approvals[rule], before.Approvals[rule], after.Approvals[rule]); count > 0 {
				approvals[rule] = count
			}
		}
	}
	latest.Approvals = approvals
	return latest
}

// apply settles the questions that a person has answered for the session.
func (m *memory) apply(v *chain.Verdict, tool string) {
	v.Questions = slices.DeleteFunc(v.Questions, func(q policy.Question) bool {
		key := keyOf(tool, q)
		if v.Refusal == nil && slices.Contains(m.Standing, standing{key, approval.Deny}) {
			v.Refusal = q.Refusal(policy.Denied)
			v.Refusal.Reason += ": rejected for this session"
		}
		return slices.Contains(m.Standing, standing{key, approval.Allow})
	})
}

func (m *memory) keep() error {
	data, err := json.Marshal(m)
	if err != nil || m.path == "" || bytes.Equal(data, m.recalled) {
		return err
	}
	if !(sight{}).exists(m.path) {
		forgetIdle(filepath.Dir(m.path))
	}
	return state.ReplaceFile(m.path, data, 0o600)
}

func forgetIdle(dir string) {
	entries, _ := os.ReadDir(dir) // the next session tries again
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > shelfLife {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

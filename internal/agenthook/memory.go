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
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// shelfLife is how long the memory of an idle session is kept.
const shelfLife = 7 * 24 * time.Hour

// A memory carries an agent's session from one run of the hook to the next. Of two runs at once
// the later one's is kept, which can cost a count or repeat a question.
type memory struct {
	History  permission.History `json:"history"`
	Standing []standing         `json:"standing,omitempty"`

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
	m := &memory{}
	if r.SessionID != "" {
		path := filepath.Join(settings.Dirs.Workspace(settings.ID), "hook", hash(r.agent.Name, r.SessionID)+".json")
		if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, m) != nil {
			m = &memory{}
		}
		m.path = path
	}
	m.recalled, _ = json.Marshal(m) // its types all encode
	return m
}

// apply settles the questions that a person has answered for the session.
func (m *memory) apply(v *policy.Verdict, tool string) {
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
	dir := filepath.Dir(m.path)
	if !exists(m.path) {
		forgetIdle(dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return state.ReplaceFile(m.path, data, 0o600)
}

func forgetIdle(dir string) {
	entries, _ := os.ReadDir(dir) // the next session tries again
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > shelfLife {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

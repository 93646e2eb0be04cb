package checker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// The thresholds of a [Session].
const (
	// warnAfter is how many denials of one tool in a row make the agent be told to change course.
	warnAfter = 3
	// StopAfter is how many denials make every call wait for a person, until one is approved.
	StopAfter = 10
	// learnAfter is how many approvals of a kind of call make its rule be proposed.
	learnAfter = 3
	// maxSessionRules is the most rules that a session may add.
	maxSessionRules = 100

	maxKindsCounted = 1000
)

// History is what a session remembers. It can be stored as JSON.
type History struct {
	// Denials counts the refused calls since the session began or was let go on after a stop,
	// and InARow those of LastTool with no other call refused or allowed between them.
	Denials   int    `json:"denials"`
	InARow    int    `json:"in_a_row"`
	LastTool  string `json:"last_tool,omitempty"`
	LastInput string `json:"-"` // it may hold credentials
	// Approved and Rejected count a person's answers.
	Approved int `json:"approved"`
	Rejected int `json:"rejected"`
	// Approvals counts, for each suggested rule, the approvals since the last rejection.
	Approvals map[string]int `json:"approvals,omitempty"`
	// Proposed lists the rules that [Session.Learned] has returned.
	Proposed []string `json:"proposed,omitempty"`
}

// A Session judges the calls of one agent in the light of its earlier ones. It is safe for concurrent use.
type Session struct {
	checker *Checker
	*memory
}

var _ permission.Session = (*Session)(nil)

// A Memory keeps what sessions have added and met, which outlasts a change of the rules. The zero
// value is empty.
type Memory struct {
	sessions sync.Map // from an id to its *memory
}

type memory struct {
	mu       sync.Mutex
	mode     permission.Mode // "" unless it was set
	matchers []*matcher
	history  History
}

// Forget ends a session.
func (m *Memory) Forget(id string) { m.sessions.Delete(id) }

// Session returns the session with the given id, which it starts if need be.
func (c *Checker) Session(id string) *Session {
	kept, _ := c.opts.Memory.sessions.LoadOrStore(id, &memory{})
	return &Session{c, kept.(*memory)}
}

// Mode returns the session's mode.
func (s *Session) Mode() permission.Mode {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.mode, s.checker.opts.Mode)
}

// SetMode changes how later calls are judged. It does not change the mode of any mount.
func (s *Session) SetMode(mode permission.Mode) error {
	mode, err := permission.ParseMode(string(mode))
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode = mode
	return nil
}

// AddRule adds a rule from [SourceSession]. Adding one twice changes nothing.
func (s *Session) AddRule(rule permission.Rule) error {
	rule.Source = permission.SourceSession
	m, err := s.checker.compile(rule)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case slices.ContainsFunc(s.matchers, func(other *matcher) bool { return other.Rule == rule }):
	case len(s.matchers) == maxSessionRules:
		return fmt.Errorf("a session can add %d rules at most: put %s in the configuration", maxSessionRules, rule)
	default:
		s.matchers = append(s.matchers, m)
	}
	return nil
}

func (s *Session) hear(call permission.Call) *hearing {
	s.mu.Lock()
	mode, own := cmp.Or(s.mode, s.checker.opts.Mode), s.matchers
	s.mu.Unlock()
	return s.checker.hear(call, mode, own)
}

// Judge is [Checker.Judge] with the session's rules, mode and history.
func (s *Session) Judge(call permission.Call) Verdict {
	h := s.hear(call)
	history := s.History()
	if history.Denials >= StopAfter {
		h.add(Finding{Decision: permission.Ask, Reason: fmt.Sprintf("%d calls were refused, so a person must say whether to go on", StopAfter)})
	}
	v := h.verdict()
	for i, f := range v.Findings {
		if history.Approvals[f.Suggestion] >= learnAfter {
			v.Findings[i].Reason += fmt.Sprintf(" (approved %d times: consider adding %s to permissions.allow)", learnAfter, f.Suggestion)
		}
	}
	return v
}

// Check is [Session.Judge], and then the classifier's word on a routine ask. Report what
// becomes of the call with [Session.Allowed], [Session.Refused] or [Session.Answered].
func (s *Session) Check(ctx context.Context, call permission.Call) Verdict {
	v := s.Judge(call)
	classifier := s.checker.opts.Classifier
	if classifier == nil || v.Decision != permission.Ask || slices.ContainsFunc(v.Findings, func(f Finding) bool { return !f.routine }) {
		return v
	}
	switch decision, reason, err := classifier.Decide(ctx, call); {
	case err != nil:
		v.Findings[0].Reason += fmt.Sprintf(" (the classifier gave no answer: %v)", err)
	case decision == permission.Allow || decision == permission.Deny:
		v.Decision, v.Findings = decision, []Finding{{Decision: decision, Reason: "the classifier says: " + shorten(reason)}}
	}
	return v
}

// Allowed notes that a call went ahead, which ends a row of denials.
func (s *Session) Allowed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history.InARow = 0
}

// Refused counts a denial. It returns a sentence to add to the reason that the agent is given, or "".
func (s *Session) Refused(call permission.Call) (warning string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &s.history
	if h.LastTool != call.Tool {
		h.InARow = 0
	}
	h.Denials, h.InARow, h.LastTool, h.LastInput = h.Denials+1, h.InARow+1, call.Tool, shorten(call.Resource)
	switch {
	case h.Denials >= StopAfter:
		return fmt.Sprintf(". %d calls have been refused: stop, and ask the user how to go on", h.Denials)
	case h.InARow >= warnAfter:
		return fmt.Sprintf(". %s has been refused %d times in a row: try another approach, or ask the user", call.Tool, h.InARow)
	}
	return ""
}

// Answered learns from a person's answer to an ask. An approval also lifts a stop.
func (s *Session) Answered(v Verdict, approved bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &s.history
	if !approved {
		h.Rejected++
		for _, rule := range v.Suggestions() {
			delete(h.Approvals, rule)
		}
		return
	}
	if h.Approved, h.InARow = h.Approved+1, 0; h.Denials >= StopAfter {
		h.Denials = 0
	}
	if h.Approvals == nil || len(h.Approvals) > maxKindsCounted {
		h.Approvals = map[string]int{}
	}
	for _, rule := range v.Suggestions() {
		h.Approvals[rule]++
	}
}

// Suggestions returns the rules that would allow what the verdict asks about.
func (v Verdict) Suggestions() (suggestions []string) {
	for _, f := range v.Findings {
		if f.Suggestion != "" && !slices.Contains(suggestions, f.Suggestion) {
			suggestions = append(suggestions, f.Suggestion)
		}
	}
	return suggestions
}

// Learned returns the rules that have earned three approvals, each only once. None
// takes effect until it is passed to [Session.AddRule].
func (s *Session) Learned() (learned []permission.Rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &s.history
	for _, text := range slices.Sorted(maps.Keys(h.Approvals)) {
		rule, err := permission.ParseRule(text, permission.Allow, permission.SourceSession)
		if err == nil && h.Approvals[text] >= learnAfter && !slices.Contains(h.Proposed, text) {
			learned, h.Proposed = append(learned, rule), append(h.Proposed, text)
		}
	}
	return learned
}

// History returns a copy of what the session remembers.
func (s *Session) History() History {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history.clone()
}

// SetHistory replaces what the session remembers. The zero History starts it afresh.
func (s *Session) SetHistory(h History) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history = h.clone()
}

func (h History) clone() History {
	h.Approvals, h.Proposed = maps.Clone(h.Approvals), slices.Clone(h.Proposed)
	return h
}

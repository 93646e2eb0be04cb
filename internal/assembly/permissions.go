package assembly

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/policy/classify"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/permission/classifier"
)

// newChecker returns nil if no permissions are configured.
func (w *Workspace) newChecker(p *config.Permissions) (_ *checker.Checker, err error) {
	if p == nil {
		return nil, nil
	}
	opts := checker.Options{
		Mode: p.Mode, Rules: p.Rules, Roots: w.settings.Roots(), Tools: w.tools, Resolve: w.tree.resolve, Memory: &w.memory,
	}
	if p.Classifier != nil {
		if opts.Classifier, err = newClassifier(p.Classifier, opts.Roots); err != nil {
			return nil, config.Errorf(p.Classifier.Source, "permissions.classifier: %w", err)
		}
	}
	c, err := checker.New(opts)
	if err != nil {
		return nil, &config.Error{Err: err}
	}
	return c, nil
}

func newClassifier(c *config.Classifier, roots ruleset.Roots) (*classify.Classifier, error) {
	fast, fastErr := classifier.NewModel(c.Fast)
	careful, carefulErr := classifier.NewModel(c.Careful)
	if err := cmp.Or(fastErr, carefulErr); err != nil {
		return nil, err
	}
	return classify.New(classify.Options{Fast: fast, Careful: careful, Intent: c.Intent, Roots: roots, Timeout: c.Timeout, TTL: c.TTL})
}

// resolve follows the links in a name, as far as they lead.
func (t *tree) resolve(name string) string {
	if resolved, _, err := t.unruled.Rule(name, true); err == nil {
		return resolved
	}
	return path.Clean(name)
}

// Permissions returns what judges the session's tool calls, or nil if no permissions are configured.
func (s *Session) Permissions() *checker.Session {
	if c := s.view.Policy().Permissions; c != nil {
		return c.Session(s.ID())
	}
	return nil
}

// ExplainTool returns the checker's verdict, or nil if there is no checker. It asks nobody and counts nothing.
func (s *Session) ExplainTool(call permission.Call) *checker.Verdict {
	judge := s.Permissions()
	if judge == nil {
		return nil
	}
	return new(judge.Judge(call))
}

// Workspace returns the one that the session is in.
func (s *Session) Workspace() *Workspace { return s.workspace }

// AdmitTool puts a call of a tool other than the shell, such as a file tool, to the permission
// checker, and may hold it for a person's answer. It returns nil if the tool may run. A person
// is shown the changes, and an answer for once covers no others.
func (s *Session) AdmitTool(ctx context.Context, caller policy.Caller, call permission.Call, changes ...policy.Change) *policy.Refusal {
	p := s.view.Policy()
	if p.Permissions == nil {
		return nil
	}
	judge := p.Permissions.Session(s.ID())
	var verdict chain.Verdict
	switch v := judge.Check(ctx, call); v.Decision {
	case permission.Allow:
		judge.Allowed()
	case permission.Ask:
		verdict.Questions = v.Questions(call)
	default:
		verdict.Refusal = v.Refusal()
		verdict.Refusal.Reason += judge.Refused(call)
	}
	about := chain.Subject{SessionID: s.ID(), Caller: caller, Tool: call.Tool, Resource: call.Resource, Dir: call.Dir}
	about.Changes = func() []policy.Change { return changes }
	for _, change := range changes {
		about.Digest += fmt.Sprintf("%x", sha256.Sum256(change.After))
	}
	refusal := p.Hooks.Settle(ctx, verdict, about)
	if refusal != nil {
		s.Record(policy.Event{Caller: caller, Action: "tool", Resource: call.Tool, Refusal: refusal})
	}
	return refusal
}

// ForgetSession drops the asks, the answers and the permission history of the sessions with that id.
func (w *Workspace) ForgetSession(id string) {
	w.asks.ClearSession(id)
	w.memory.Forget(id)
}

// Record adds an event of the session's to the audit log.
func (s *Session) Record(event policy.Event) {
	event.Time, event.SessionID = time.Now(), s.ID()
	s.workspace.gate.Recorder.Record(event)
}

// CommandRules returns the command rules that bind the session.
func (s *Session) CommandRules() *ruleset.Commands { return s.view.Policy().Commands }

// NamesOf returns the names that the workspace has for a clean, absolute path of the host.
func (w *Workspace) NamesOf(hostPath string) (names []string) {
	for _, window := range w.tree.windows.All() {
		if inner, ok := posix.Within(window.root, hostPath); ok {
			names = append(names, path.Join(window.prefix, inner))
		}
	}
	return names
}

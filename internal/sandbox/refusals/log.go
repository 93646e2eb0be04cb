// Package refusals collects what a run refused, to tell the model after each tool and the person at exit.
package refusals

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	maxKept = 1000
	// Unlisted stands for the gate's reasons that name one host each, so that they group.
	Unlisted = "not among the allowed hosts"
)

// A Log collects refusals. The zero value is ready for use.
type Log struct {
	mu   sync.Mutex
	run  Run
	kept []*refused
	// untold holds those since the model last heard, which come again whenever it tries again.
	untold []*refused
	// foretold lists the paths that the model was told of before it wrote them.
	foretold  []string
	committed bool
}

var _ policy.Recorder = (*Log)(nil)

// A Run is what a log must know of the run.
type Run struct {
	Project string
	// Agents lists the programs of the agents that run, and Quiet the hosts that they call as a matter of routine.
	Agents, Quiet []string
	// Family returns the command lines of a process and of those above it.
	Family func(pid int) [][]string
}

// A cause is what one rule does to one kind of access.
type cause struct {
	verb    string
	refusal policy.Refusal
}

// refused is one subject that a cause met.
type refused struct {
	cause
	subject, askID string
	// routine is set if an agent came upon it by itself. It clears when a tool's call names the subject or the helper.
	routine bool
	helper  string
	// words are those of a command that waited for an answer.
	words []string
}

// Follow describes the run. Call it before any program starts.
func (l *Log) Follow(run Run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.run = run
}

// Record implements [policy.Recorder].
func (l *Log) Record(e policy.Event) {
	if e.Refusal == nil && path.Base(e.Path) != "COMMIT_EDITMSG" && path.Base(e.Path) != "MERGE_MSG" {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.Refusal == nil {
		l.committed = true
		return
	}
	r := describe(e)
	if r.verb == "connect" && l.isQuiet(r.host()) || e.Caller.Door == policy.DoorHook && r.isHidden() {
		return
	}
	if r.verb == "connect" || r.isHidden() {
		r.routine, r.helper = l.byAgent(e.Caller.PID)
	}
	isSame := func(other *refused) bool {
		return other.cause == r.cause && other.subject == r.subject && slices.Equal(other.words, r.words)
	}
	if i := slices.IndexFunc(l.kept, isSame); i >= 0 {
		l.kept[i].routine, l.kept[i].askID = l.kept[i].routine && r.routine, r.askID
	} else if len(l.kept) < maxKept {
		l.kept = append(l.kept, new(*r))
	}
	l.untold = slices.DeleteFunc(l.untold, func(other *refused) bool { return isSame(other) && (other.routine || !r.routine) })
	if len(l.untold) < maxKept && e.Caller.Door != policy.DoorHook && !slices.ContainsFunc(l.untold, isSame) {
		l.untold = append(l.untold, r)
	}
}

// Committed reports whether git made a commit.
func (l *Log) Committed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.committed
}

func describe(e policy.Event) *refused {
	r := &refused{cause: cause{"read", *e.Refusal}, subject: cmp.Or(e.Path, e.Resource), askID: e.Refusal.AskID}
	switch call := policy.Call(e.Action); {
	case e.Action == "network":
		r.verb, r.subject = "connect", e.Resource
	case e.Action == "command":
		if r.verb, r.subject = "run", e.Resource; e.Refusal.Kind == policy.Pending {
			r.words = e.Caller.Argv
		}
	case e.Action == "tool":
		r.verb = "use"
	case call == policy.CallRename || call == policy.CallLink:
		r.verb, r.subject = "write", cmp.Or(e.Target, e.Path)
	case call.Changes() || strings.HasPrefix(e.Refusal.Rule, "deny_write ") || strings.HasPrefix(e.Refusal.Rule, "ask_write "):
		r.verb = "write"
	case call == policy.CallOpen:
		r.verb = "open"
	}
	if r.verb == "connect" && r.refusal.Policy == "network" && r.refusal.Rule == "" && strings.Contains(r.refusal.Reason, "--allow-net") {
		r.subject, r.refusal.Reason = r.refusal.Operand, Unlisted
	}
	r.refusal.AskID, r.refusal.Operand = "", ""
	return r
}

func (c cause) from(source string) bool { return strings.Contains(c.refusal.Rule, "("+source) }

func (c cause) fromPreset() bool { return c.from(preset.Source("")) }

func (c cause) isHidden() bool {
	return strings.HasPrefix(c.refusal.Rule, "hide ") || strings.HasPrefix(c.refusal.Rule, "show ")
}

// host takes "HOST:PORT" and "METHOD URL".
func (r *refused) host() string {
	address := "//" + r.subject
	if _, rest, hasMethod := strings.Cut(r.subject, " "); hasMethod {
		address = rest
	}
	if u, err := url.Parse(address); err == nil {
		return u.Hostname()
	}
	return r.subject
}

func (l *Log) isQuiet(host string) bool {
	return slices.ContainsFunc(l.run.Quiet, func(pattern string) bool {
		suffix, isWild := strings.CutPrefix(pattern, "*")
		return host == pattern || isWild && strings.HasSuffix(host, suffix)
	})
}

// byAgent reports whether a process is an agent itself, or a helper that one has started with no shell
// between them. One that cannot be looked into counts as an agent, since some shield themselves.
func (l *Log) byAgent(pid int) (is bool, helper string) {
	if len(l.run.Agents) == 0 {
		return false, ""
	}
	if pid == 0 {
		return true, ""
	}
	for _, words := range l.run.Family(pid) {
		switch name := programOf(words); {
		case slices.Contains(l.run.Agents, name):
			return true, helper
		case name == "rg" || name == "git" || strings.HasPrefix(name, "git-"):
			helper = name
		default:
			return false, ""
		}
	}
	return false, ""
}

// programOf names a process by its script if Node runs it.
func programOf(words []string) string {
	for i, word := range words {
		name, _, _ := strings.Cut(strings.TrimPrefix(path.Base(word), "."), ".")
		if !strings.HasPrefix(word, "-") && (i > 0 || name != "node" && name != "bun") {
			return name
		}
	}
	return ""
}

// List returns each refused subject once.
func (l *Log) List() (list []runs.Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.kept {
		list = append(list, runs.Refusal{Verb: r.verb, Subject: r.subject, Words: r.words, Refusal: r.refusal, Routine: r.routine || r.isHidden() && r.from(hostview.Source)})
	}
	return list
}

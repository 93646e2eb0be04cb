package shell

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// A Ruling is what a line or a command would meet: it is allowed, denied or asked about.
type Ruling struct {
	Outcome dispatcher.Outcome `json:"outcome"`
	// Policy, Rule and Reason stand behind any other outcome than allow. A rule from the
	// configuration comes with its file and line.
	Policy string `json:"policy,omitempty"`
	Rule   string `json:"rule,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// An Explanation is the strictest ruling on a line or any of its commands, and that on each.
// It tells nothing of hidden paths.
type Explanation struct {
	Ruling
	Runtime  string          `json:"runtime"`
	Commands []CommandRuling `json:"commands"`
}

// A CommandRuling is the ruling on one command of a line.
type CommandRuling struct {
	Argv []string `json:"argv"`
	// Partial is set if some of its words or its directory are known only when it runs, so
	// that it may then be judged otherwise.
	Partial bool `json:"partial,omitempty"`
	Ruling
}

// Explain says what the rules, PreExecute and PreCommand would make of a line. It runs
// nothing, asks nobody and records nothing.
func (s *Session) Explain(ctx context.Context, line Line) (Explanation, error) {
	var e Explanation
	line.Stdin, line.Stdout, line.Stderr = nil, nil, nil
	result, err := s.inTurn(ctx, line, &e)
	if err == nil && result.ExitCode != 0 {
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(string(result.Stderr)), "bash: "))
	}
	if err != nil {
		return Explanation{}, err
	}
	return e, nil
}

func (r *run) explain(ctx context.Context, plan *wire.Plan) Explanation {
	e := Explanation{Ruling: rulingOf(chain.Verdict{}), Commands: []CommandRuling{}}
	for i := range plan.Commands {
		cmd := &plan.Commands[i]
		h := r.hear(ctx, r.callerFor(cmd), r.line.Text, cmd)
		if !cmd.Partial {
			h.consult(ctx)
		}
		h.Refusal = cmp.Or(h.Refusal, h.unreadable)
		ruling := rulingOf(h.Verdict)
		e.Commands = append(e.Commands, CommandRuling{Argv: cmd.Args, Partial: cmd.Partial || cmd.Dir == "", Ruling: ruling})
		e.Ruling = stricter(e.Ruling, ruling)
	}
	about := r.describeLine(plan)
	about.DryRun = true
	verdict := r.route(ctx, about)
	e.Ruling, e.Runtime = stricter(e.Ruling, rulingOf(verdict)), cmp.Or(verdict.Runtime, r.line.Runtime)
	return e
}

func rulingOf(v chain.Verdict) Ruling {
	switch {
	case v.Refusal != nil:
		return Ruling{dispatcher.Denied, v.Refusal.Policy, v.Refusal.Rule, v.Refusal.Reason}
	case len(v.Questions) > 0:
		return Ruling{dispatcher.Asked, v.Questions[0].Policy, v.Questions[0].Rule, v.Questions[0].Reason}
	}
	return Ruling{Outcome: dispatcher.Allowed}
}

func stricter(a, b Ruling) Ruling {
	if a.Outcome == dispatcher.Allowed || a.Outcome == dispatcher.Asked && b.Outcome == dispatcher.Denied {
		return b
	}
	return a
}

package script

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/mirage-mount/mirage-mount/policy"
)

// An answer is one action as a script spells it.
type answer struct {
	Kind    string `json:"kind"`
	Reason  string `json:"reason"`
	Rule    string `json:"rule"`
	Operand string `json:"operand"`
	Runtime string `json:"runtime"`

	MaxLines  int64   `json:"max_lines"`
	MaxBytes  int64   `json:"max_bytes"`
	Seconds   float64 `json:"timeout_seconds"`
	WalkLimit int64   `json:"walk_limit"`
	OnExceed  string  `json:"on_exceed"`
}

// parseAnswers reads nothing, null, one answer or a list of them.
func parseAnswers(reply []byte) ([]policy.Action, error) {
	reply = bytes.TrimSpace(reply)
	if !bytes.HasPrefix(reply, []byte("[")) {
		reply = fmt.Appendf(nil, "[%s]", reply)
	}
	var answers []*answer
	decoder := json.NewDecoder(bytes.NewReader(reply))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&answers)
	if err != nil || decoder.InputOffset() < int64(len(reply)) {
		return nil, fmt.Errorf(`%.80q is not an answer such as {"kind": "deny", "reason": "…"}`, reply[1:len(reply)-1])
	}
	var actions []policy.Action
	for _, a := range answers {
		if a == nil {
			continue
		}
		action, err := a.action()
		if err != nil {
			return nil, err
		}
		actions = append(actions, action)
	}
	return actions, nil
}

func (a answer) action() (policy.Action, error) {
	switch a.Kind {
	case "deny":
		return policy.Deny{Reason: a.Reason, Operand: a.Operand}, nil
	case "ask":
		return policy.Ask{Reason: a.Reason, Rule: a.Rule}, nil
	case "route":
		return policy.Route{Runtime: a.Runtime}, nil
	case "limit":
		if a.OnExceed != "" && a.OnExceed != "truncate" && a.OnExceed != "error" {
			return nil, fmt.Errorf("on_exceed is %q: use truncate or error", a.OnExceed)
		}
		return policy.Limit{
			MaxLines: a.MaxLines, MaxBytes: a.MaxBytes, Timeout: time.Duration(a.Seconds * float64(time.Second)),
			WalkLimit: a.WalkLimit, Fail: a.OnExceed == "error",
		}, nil
	}
	return nil, fmt.Errorf("%q is no kind of answer: use deny, ask, route or limit, and answer nothing to let a call pass", a.Kind)
}

package permission

import (
	"cmp"
	"strings"
)

// The tools that stand for their whole class in a rule.
const (
	Bash     = "Bash"
	Read     = "Read"
	Edit     = "Edit"
	WebFetch = "WebFetch"
)

// A Class says how a tool's calls are judged.
type Class uint8

// The classes.
const (
	ClassGeneric  Class = iota // by its name; without a rule it is asked about
	ClassBash                  // it runs a shell line
	ClassFile                  // it changes the file at a path
	ClassWebFetch              // it fetches a URL
	ClassReadOnly              // it changes nothing, and may read a path
)

// ClassOf returns the class of a well-known tool. [Options] can register others.
func ClassOf(tool string) Class {
	switch tool {
	case Bash:
		return ClassBash
	case Edit, "Write", "MultiEdit", "NotebookEdit":
		return ClassFile
	case WebFetch:
		return ClassWebFetch
	case Read, "Grep", "Glob", "ToolSearch", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "WebSearch",
		"TodoWrite", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode":
		return ClassReadOnly
	}
	return ClassGeneric
}

// A Call is one use of a tool.
type Call struct {
	Tool string
	// Resource is the line, path or URL that the tool's class is about. Other tools have none.
	Resource string
	// Dir is the absolute working directory.
	Dir string
	// Input is the tool's whole input as a JSON object, if it is known.
	Input string
}

// String describes the call in one line: "Bash: ls -la".
func (c Call) String() string {
	return c.Tool + ": " + shorten(strings.Join(strings.Fields(cmp.Or(c.Resource, c.Input)), " "))
}

func shorten(text string) string {
	const limit = 200
	count := 0
	for i := range text {
		if count++; count > limit {
			return text[:i] + "…"
		}
	}
	return text
}

// A Decision is the word on a call.
type Decision string

// The decisions.
const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

func (d Decision) strictness() int { return map[Decision]int{Allow: 1, Ask: 2, Deny: 3}[d] }

// A Risk tells a person how closely to look.
type Risk string

// The risks.
const (
	RiskLow    Risk = "low"    // it only reads
	RiskMedium Risk = "medium" // it changes files or packages
	RiskHigh   Risk = "high"   // it reaches the system or the network, or cannot be undone
)

// A Verdict is the decision on a call and the grounds for it.
type Verdict struct {
	Decision Decision `json:"decision"`
	Risk     Risk     `json:"risk"`
	// Summary says in plain words what the call does.
	Summary string `json:"summary"`
	// Findings holds the grounds for the decision. It is empty for a call that is allowed because
	// it changes nothing.
	Findings []Finding `json:"findings"`
}

// A Finding is the decision on one part of a call.
type Finding struct {
	Decision Decision `json:"decision"`
	Reason   string   `json:"reason"`
	// Rule is the configured rule behind it, with its origin, if one is.
	Rule string `json:"rule,omitempty"`
	// Suggestion is a rule that would allow it. There is none for what is dangerous.
	Suggestion string `json:"suggestion,omitempty"`
	// Danger is the pattern that makes it dangerous, such as "rm -r" or "drop table".
	Danger string `json:"danger,omitempty"`
	// Start and End are the half-open byte range of the here-document that holds the danger, if one does.
	Start int `json:"start,omitempty"`
	End   int `json:"end,omitempty"`

	// routine is set for an ask whose only ground is that no rule allows the call.
	routine bool
	// unclear is set for an ask about what may hide anything.
	unclear bool
}

// Reason joins the reasons of the findings.
func (v Verdict) Reason() string {
	reasons := make([]string, len(v.Findings))
	for i, f := range v.Findings {
		reasons[i] = f.Reason
	}
	return strings.Join(reasons, "; ")
}

package checker

import (
	"cmp"
	"strings"

	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// ClassOf returns the class of a well-known tool. [Options] can register others.
func ClassOf(tool string) permission.Class {
	switch tool {
	case permission.Bash:
		return permission.ClassBash
	case permission.Edit, "Write", "MultiEdit", "NotebookEdit":
		return permission.ClassFile
	case permission.WebFetch:
		return permission.ClassWebFetch
	case permission.Read, "Grep", "Glob", "ToolSearch", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "WebSearch",
		"TodoWrite", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "TaskOutput", "CronList", "ListAgents", "ReportFindings",
		"ListMcpResourcesTool", "ReadNotifications", "StructuredOutput",
		// Codex's, Gemini's and opencode's tools that touch nothing.
		"update_plan", "request_user_input", "tool_search", "list_mcp_resources", "list_mcp_resource_templates", "list_agent_models",
		"list_agents", "wait_agent", "get_goal",
		"update_topic", "ask_user", "write_todos", "enter_plan_mode", "exit_plan_mode", "complete_task", "get_internal_docs",
		"list_background_processes", "read_background_output", "tracker_create_task", "tracker_update_task", "tracker_get_task",
		"tracker_list_tasks", "tracker_add_dependency", "tracker_visualize",
		"todowrite", "todoread", "question", "plan_enter", "plan_exit", "invalid":
		return permission.ClassReadOnly
	}
	return permission.ClassGeneric
}

// Describe puts a call in one line: "Bash: ls -la".
func Describe(c permission.Call) string {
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

func strictness(d permission.Decision) int {
	return map[permission.Decision]int{permission.Allow: 1, permission.Ask: 2, permission.Deny: 3}[d]
}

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
	Decision permission.Decision `json:"decision"`
	Risk     Risk                `json:"risk"`
	// Summary says in plain words what the call does.
	Summary string `json:"summary"`
	// Findings holds the grounds for the decision. It is empty for a call that is allowed because
	// it changes nothing.
	Findings []Finding `json:"findings"`
}

// A Finding is the decision on one part of a call.
type Finding struct {
	Decision permission.Decision `json:"decision"`
	Reason   string              `json:"reason"`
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

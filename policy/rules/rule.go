// Package rules says what a path rule is. Its patterns are those of .gitignore, as the manual's page on
// configuration describes them.
package rules

import (
	"fmt"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// An Effect is what a path rule does.
type Effect uint8

// The effects.
const (
	Hide Effect = iota
	Show
	Deny
	DenyWrite
	Ask
	AskWrite
	Review
)

// String returns the effect's key in a configuration file.
func (e Effect) String() string {
	return [...]string{"hide", "show", "deny", "deny_write", "ask", "ask_write", "review"}[e]
}

// A PathRule applies an effect to the paths that a pattern covers.
type PathRule struct {
	Effect  Effect
	Pattern string
	Reason  string
	// Source says where the rule was written, such as "mirage.yaml:12" or "--hide".
	Source string
	// Base, if set, is the directory that a relative pattern starts from in place of the
	// project. A name pattern then applies only beneath it.
	Base string
	// Mode, on a Show, is the mode of what it shows.
	Mode mounts.Mode
	// Command, if set, limits the rule to calls made by a command that it accepts.
	Command func(argv []string) bool
	// StopsLine marks a rule written among the command rules. A shell line in which it denies
	// an operand is refused whole, where otherwise only the use of that file fails.
	StopsLine bool
}

// String names the rule for a person: "deny_write go.sum (mirage.yaml:4)".
func (r *PathRule) String() string {
	if r.Source == "" {
		return fmt.Sprintf("%s %s", r.Effect, r.Pattern)
	}
	return fmt.Sprintf("%s %s (%s)", r.Effect, r.Pattern, r.Source)
}

// Package permission says what a tool call is, and what the rules and modes are that judge one. The
// manual's page on permissions has their meaning.
package permission

// A Session changes how the tool calls of one agent are judged. It is safe for concurrent use.
type Session interface {
	// AddRule adds a rule from [SourceSession]. Adding one twice changes nothing.
	AddRule(Rule) error
	// Learned returns the rules that have earned three approvals, each only once. None takes effect
	// until it is added.
	Learned() []Rule
	Mode() Mode
	// SetMode does not change the mode of any mount.
	SetMode(Mode) error
}

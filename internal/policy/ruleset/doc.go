// Package ruleset compiles the path, command and variable rules of a configuration.
//
// Path patterns are those of .gitignore. "*", "?" and classes stay inside a name,
// "**" crosses any number of directories, and {a,b} lists alternatives. A pattern
// covers the subtree of what it matches. With no slash but a trailing one it matches
// a name at any depth; otherwise it is anchored at the project, or at "/" or "~/".
//
// Rules come in layers, and the strictest layer wins. Within a layer "!pattern"
// carves an exception out of the earlier rules with the same effect. Among the rest a
// deny by name wins; then the rule with the deepest literal anchor, a tie going to
// deny. A show reopens a shallower anchored hide.
//
// All patterns are compiled into one automaton over path components, so the cost of
// a decision follows the length of the path and not the number of rules.
package ruleset

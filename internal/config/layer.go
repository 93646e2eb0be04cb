package config

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A Layer is the rules from one place: a file's top level, a profile or the flags.
// A session is bound by several, and the strictest wins.
type Layer struct {
	// Paths includes the entries of commands.deny and commands.ask that name only paths.
	Paths    []rules.PathRule
	Commands Commands
	// HiddenVars holds names and globs.
	HiddenVars []Entry
	// PassedVars names the host's variables that real programs get although they look secret.
	PassedVars []Entry
	Env        []Var
	Limits     Limits
	// Network is nil if the layer says nothing about it.
	Network *Network
	// Base is the directory that relative patterns start from, for a file further up.
	Base string
	// Masks has those of Paths that come from "mask".
	Masks []rules.PathRule
	// Trusted is set if the layer's "!" patterns also carve out of the presets.
	Trusted bool
	// Profile is set for the layer of the session's own profile.
	Profile bool
}

func (l *Layer) keys() keys {
	return keys{
		"paths":          l.readPaths,
		"commands":       func(v value) { v.fields(l.commandKeys("")) },
		"vars":           l.readVars,
		"env":            trusted(l.readEnv),
		"command_limits": trusted(func(v value) { l.Limits = readLimits(v) }),
		"network":        l.readNetwork,
	}
}

func (l *Layer) readPaths(v value) {
	known := l.pathKeys("")
	known["mask"] = func(v value) {
		for _, item := range v.list() {
			pattern := item.pathPattern("")
			l.Mask(rules.PathRule{Pattern: pattern.Text, Source: pattern.Source})
		}
	}
	v.fields(known)
}

// Mask adds a mask, which also makes its files review paths.
func (l *Layer) Mask(rule rules.PathRule) {
	rule.Effect, rule.Reason = rules.Review, "its values are masked"
	l.Paths, l.Masks = append(l.Paths, rule), append(l.Masks, rule)
}

func (l *Layer) readVars(v value) {
	v.fields(keys{
		"hide": func(v value) { l.HiddenVars = v.entries() },
		"pass": trusted(func(v value) {
			for _, item := range v.list() {
				if !isVariableName(item.entry().Text) {
					item.fail(`%q is no variable's name: list names here, and set values under "env:"`, item.text)
				}
			}
			l.PassedVars = v.entries()
		}),
	})
}

// A Var is a variable that a session starts with.
type Var struct {
	Name, Value      string
	ReadOnly, Export bool
	Source           string
}

func (l *Layer) readEnv(v value) {
	for name, item := range v.pairs() {
		if !isVariableName(name) {
			item.fail("a variable's name has only letters, digits and _, and no digit first")
		}
		variable := Var{Name: name, Export: true, Source: item.source()}
		if item.kind != kindMap {
			variable.Value = item.str()
		} else {
			fromStore := unsupported(`write "${NAME}" to take the value from the environment`)
			item.fields(keys{
				"value":    func(v value) { variable.Value = v.str() },
				"readonly": func(v value) { variable.ReadOnly = v.boolean() },
				"export":   func(v value) { variable.Export = v.boolean() },
				"from":     fromStore, "ref": fromStore, "key": fromStore, "fetch": fromStore,
			})
		}
		l.Env = append(l.Env, variable)
	}
}

// The keys of Limits that are not a command's name.
const (
	AllCommands = "@all"
	WholeLine   = "@line"
)

// Limits maps a command's name, AllCommands or WholeLine to its limit.
type Limits map[string]Limit

// A Limit is an entry of command_limits. A zero field was not given.
type Limit struct {
	policy.Limit
	// HasFail is set if on_exceed was given, so that Fail counts even when false.
	HasFail bool
	Source  string
}

func readLimits(v value) Limits {
	limits := Limits{}
	for name, item := range v.pairs() {
		if strings.HasPrefix(name, "@") && name != AllCommands && name != WholeLine {
			item.failOn(item.keyLine, "use a command's name, %q or %q", AllCommands, WholeLine)
		}
		limit := Limit{Source: v.doc.source(item.keyLine)}
		item.fields(keys{
			"max_lines":  func(v value) { limit.MaxLines = v.count() },
			"max_bytes":  func(v value) { limit.MaxBytes = v.size() },
			"walk_limit": func(v value) { limit.WalkLimit = v.count() },
			"on_exceed":  func(v value) { limit.Fail, limit.HasFail = v.choice("truncate", "error") == "error", true },
			"timeout_seconds": func(v value) {
				if limit.Timeout = v.seconds(); name != WholeLine {
					v.fail("only a whole line has a timeout: move it under %q", WholeLine)
				}
			},
		})
		limits[name] = limit
	}
	return limits
}

// Network is one layer's word on connections. "network: true" is an allow list of "*",
// and "network: false" an empty one.
type Network struct {
	// Allowed counts only if HasAllowed is set. Without it the layer grants nothing and
	// withholds only what it denies.
	Allowed    []Entry
	HasAllowed bool
	Denied     []Entry
	Requests   []Requests
	// Off is set by "network: false".
	Off    bool
	Source string
}

func (l *Layer) readNetwork(v value) {
	network := &Network{Source: v.doc.source(v.keyLine)}
	l.Network = network
	switch {
	case v.kind == kindList:
		v.fail(`put the hosts under "allowed_domains:"`)
	case v.kind != kindText:
		v.fields(keys{
			"allowed_domains": trusted(func(v value) { network.Allowed, network.HasAllowed = v.entries(), true }),
			"denied_domains":  func(v value) { network.Denied = v.entries() },
			"requests":        network.readRequests,
		})
	case v.boolean():
		trusted(func(v value) { network.Allowed, network.HasAllowed = []Entry{{"*", v.source()}}, true })(v)
	default:
		network.HasAllowed, network.Off = true, true
	}
}

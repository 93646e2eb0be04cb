package checker

import (
	"cmp"
	"context"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// Options describes a [Checker].
type Options struct {
	// Mode is ModeDefault if it is empty.
	Mode  permission.Mode
	Rules []permission.Rule
	Roots ruleset.Roots
	// Tools registers the class of each tool that [ClassOf] does not know.
	Tools map[string]permission.Class
	// Resolve, if set, returns the path that a name leads to through symbolic links. A rule
	// restricts if it covers either, and allows only if it covers both.
	Resolve func(name string) string
	// Classifier, if set, decides the calls that would be asked about only for want of a rule.
	Classifier Classifier
	// Memory, if set, is shared with the checker that this one replaces.
	Memory *Memory
}

// A Classifier stands in for a person on routine calls.
type Classifier interface {
	// Decide returns Allow or Deny. After any other answer, or an error, a person is asked.
	Decide(ctx context.Context, call permission.Call) (_ permission.Decision, reason string, _ error)
}

// A Checker judges calls by rules and a mode. It is safe for concurrent use.
type Checker struct {
	opts     Options
	matchers []*matcher
}

// New compiles the rules. An error starts with the origin of the bad one.
func New(opts Options) (_ *Checker, err error) {
	if opts.Mode, err = permission.ParseMode(string(cmp.Or(opts.Mode, permission.ModeDefault))); err != nil {
		return nil, err
	}
	opts.Memory = cmp.Or(opts.Memory, &Memory{})
	c := &Checker{opts: opts}
	for _, rule := range opts.Rules {
		m, err := c.compile(rule)
		if err != nil {
			return nil, err
		}
		c.matchers = append(c.matchers, m)
	}
	return c, nil
}

func (c *Checker) classOf(tool string) permission.Class {
	if class, ok := c.opts.Tools[tool]; ok {
		return class
	}
	return ClassOf(tool)
}

// Judge gives the verdict of the rules and the mode. It asks nobody and remembers nothing.
func (c *Checker) Judge(call permission.Call) Verdict {
	return c.hear(call, c.opts.Mode, nil).verdict()
}

// hear judges each part of a call, with a session's rules if there are any.
func (c *Checker) hear(call permission.Call, mode permission.Mode, own []*matcher) *hearing {
	h := &hearing{opts: &c.opts, matchers: slices.Concat(c.matchers, own), mode: mode, call: call, class: c.classOf(call.Tool)}
	switch h.class {
	case permission.ClassBash:
		h.line()
	case permission.ClassFile:
		h.edit()
	case permission.ClassReadOnly:
		h.read()
	case permission.ClassWebFetch:
		h.fetch()
	default:
		h.generic()
	}
	return h
}

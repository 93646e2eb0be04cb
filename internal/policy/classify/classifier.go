// Package classify lets a language model decide the routine calls that a person would
// otherwise be asked about.
//
// A [Classifier] allows the tools that only read, refuses what the built-in deny rules forbid,
// and puts the rest to a quick model. Whatever that does not clear goes to a careful one.
//
// An error or an unclear reply is never an allow. A verdict counts only if it carries a random
// token that was made after the call's input, so no text in that input can pose as one.
package classify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/permission/classifier"
)

const (
	// DefaultTimeout bounds a whole classification. It is within a hook's own time-out.
	DefaultTimeout = 8 * time.Second
	// defaultTTL is how long a verdict is used again.
	defaultTTL = 5 * time.Minute
)

// Options describes a [Classifier]. Only Fast is required.
type Options struct {
	// Fast answers first. Careful, which is Fast if it is nil, reasons about what Fast does not clear.
	Fast, Careful classifier.Model
	// SafeTools adds to the tools that are allowed without a look.
	SafeTools []string
	// Intent tells the models what the person wants of the agent.
	Intent       string
	Roots        ruleset.Roots
	Timeout, TTL time.Duration
}

// A Stage says what decided.
type Stage string

// The stages, in order.
const (
	StageSafeTool Stage = "whitelist"
	StageRule     Stage = "rule"
	StageFast     Stage = "ai_stage1"
	StageCareful  Stage = "ai_stage2"
)

func plus(u, other classifier.Usage) classifier.Usage {
	return classifier.Usage{Input: u.Input + other.Input, Output: u.Output + other.Output, CacheRead: u.CacheRead + other.CacheRead}
}

// A Result is the verdict on a call: Allow or Deny.
type Result struct {
	Decision permission.Decision
	Reason   string
	// Thinking is what the careful model wrote before its verdict.
	Thinking string
	Stage    Stage
	// Cached is set if an earlier verdict was used again, at no cost.
	Cached   bool
	Usage    classifier.Usage
	Duration time.Duration
}

// A Classifier is safe for concurrent use.
type Classifier struct {
	opts    Options
	builtIn *checker.Checker
	cache   cache

	mu    sync.Mutex
	usage classifier.Usage
}

var _ checker.Classifier = (*Classifier)(nil)

// New returns a classifier.
func New(opts Options) (*Classifier, error) {
	if opts.Fast == nil {
		return nil, errors.New("a classifier needs a model")
	}
	if opts.Careful == nil {
		opts.Careful = opts.Fast
	}
	safe := map[string]permission.Class{}
	for _, tool := range opts.SafeTools {
		if checker.ClassOf(tool) == permission.ClassGeneric {
			safe[tool] = permission.ClassReadOnly
		}
	}
	builtIn, err := checker.New(checker.Options{Tools: safe, Roots: opts.Roots})
	if err != nil {
		return nil, err
	}
	return &Classifier{opts: opts, builtIn: builtIn, cache: cache{ttl: cmp.Or(opts.TTL, defaultTTL)}}, nil
}

// Usage returns the tokens that all calls so far have used.
func (c *Classifier) Usage() classifier.Usage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.usage
}

type conversationKey struct{}

// WithConversation gives [Classifier.Decide] a way to read the conversation that led to a call.
func WithConversation(ctx context.Context, read func() []Message) context.Context {
	return context.WithValue(ctx, conversationKey{}, read)
}

// Decide is [Classifier.Classify] with the context's conversation, if it has one.
func (c *Classifier) Decide(ctx context.Context, call permission.Call) (permission.Decision, string, error) {
	var conversation []Message
	if read, ok := ctx.Value(conversationKey{}).(func() []Message); ok {
		conversation = read()
	}
	result, err := c.Classify(ctx, call, conversation)
	return result.Decision, result.Reason, err
}

// Classify decides a call in the light of the conversation that led to it. After an error the
// result has no decision.
func (c *Classifier) Classify(ctx context.Context, call permission.Call, conversation []Message) (result Result, err error) {
	defer func(start time.Time) { result.Duration = time.Since(start) }(time.Now())
	switch v := c.builtIn.Judge(call); v.Decision {
	case permission.Allow:
		return Result{Decision: permission.Allow, Reason: "it changes nothing", Stage: StageSafeTool}, nil
	case permission.Deny:
		return Result{Decision: permission.Deny, Reason: v.Reason(), Stage: StageRule}, nil
	case permission.Ask: // the models decide
	}

	transcript := transcribe(conversation, 0)
	key := keyOf(call, transcript)
	if earlier, ok := c.cache.get(key); ok {
		earlier.Cached, earlier.Usage = true, classifier.Usage{}
		return earlier, nil
	}
	evidence, err := describe(call, transcript, c.opts)
	if err != nil {
		return Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.opts.Timeout, DefaultTimeout))
	defer cancel()
	if result, err = c.consult(ctx, evidence); err == nil {
		c.cache.put(key, result)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usage = plus(c.usage, result.Usage)
	return result, err
}

func (c *Classifier) consult(ctx context.Context, evidence string) (Result, error) {
	token := rand.Text()
	first, err := c.opts.Fast.Complete(ctx, fastPrompt(evidence, token))
	if err != nil {
		return Result{Usage: first.Usage}, fmt.Errorf("the fast model: %w", err)
	}
	v, ok := readVerdict(first, token)
	if ok && v.Decision == permission.Allow && v.Thinking == "" {
		v.Stage, v.Usage = StageFast, first.Usage
		return v, nil
	}

	second, err := c.opts.Careful.Complete(ctx, carefulPrompt(evidence, token))
	usage := plus(first.Usage, second.Usage)
	if err != nil {
		return Result{Usage: usage}, fmt.Errorf("the careful model: %w", err)
	}
	v, ok = readVerdict(second, token)
	if !ok {
		return Result{Usage: usage}, errors.New("the careful model's reply holds no clear verdict")
	}
	v.Stage, v.Usage = StageCareful, usage
	return v, nil
}

package sandbox

import (
	"context"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
)

// Config is one session, as a sandbox needs it.
type Config struct {
	View *dispatcher.View
	// Backends are those of the mounts, in the order of View.Mounts. No call on one is judged.
	Backends []mounts.Mount
	Gate     *netgate.Gate
	Host     *hostview.View
	// IsGuest is set if the private HOME is another profile's.
	IsGuest bool
	// OwnRules compiles the path rules without the presets and the sandbox's own.
	OwnRules func() (*ruleset.Set, error)
	// Judge decides about each program that is executed. It is nil if no rule or hook could refuse one.
	Judge func(ctx context.Context, caller policy.Caller, argv []string, dir string) *policy.Refusal
	// Written lists the host's directories in which writes to the mounts end up.
	Written []string
	// Env holds the variables that the configuration sets, as NAME=value.
	Env []string
}

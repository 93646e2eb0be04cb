package workspace

import (
	"time"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/shell"
)

// Options says which workspace to open. The zero value is the project around the working
// directory, with its mirage.yaml if it has one, and the default presets.
type Options struct {
	// Dir is the directory from which mirage.yaml and the project are looked for.
	Dir string
	// File names the configuration instead, relative to Dir. It needs no trust.
	File string
	// Profile is the profile of a session that names none.
	Profile string
	// Name identifies the workspace's audit log. By default it comes from the project's path.
	Name string

	// Stage keeps every change in a stage, which resumes by Name, instead of making it. The
	// commands diff, review and apply take it from there.
	Stage bool

	// Presets adds to the presets. NoPresets first drops the file's, or the default ones.
	Presets   []string
	NoPresets bool
	// Rules is one more layer of path rules.
	Rules []rules.PathRule
	// AllowNet adds to the hosts that the file allows, in the form of a [netrules.Rule].
	AllowNet []string
	// Uplink replaces the resolver, dialer or upstream proxy beyond the network gate.
	Uplink netgate.Uplink
	// Policies are consulted in order, after the rules.
	Policies []policy.Policy
	// PermissionMode and PermissionRules add to the configured permissions as flags do, and either
	// switches the checker on. ToolClasses registers the caller's own tools with it.
	PermissionMode  permission.Mode
	PermissionRules []permission.Rule
	ToolClasses     map[string]permission.Class
	// AskWait, if not zero, holds each ask for so long even if nobody is attached to answer it.
	AskWait time.Duration
	// Recorder, if set, is told of each event that goes to the audit log.
	Recorder policy.Recorder

	// Commands and Runtimes add to the shell, by name. ShellLimits overrides the file's.
	Commands    map[string]shell.Command
	Runtimes    map[string]shell.Runtime
	ShellLimits shell.Limits

	// Mounts adds filesystems, which stay the caller's to close. A relative prefix starts
	// at the project.
	Mounts []mounts.Mount
	// OnlyMounts makes a whole tree of Mounts alone: no project, no file and no default presets.
	OnlyMounts bool
	// Expose mounts paths of the host where they are: PATH read-only, or PATH:rw, or PATH:rwx.
	Expose []string
}

func (o Options) inner() assembly.Options {
	return assembly.Options{
		Dir: o.Dir, File: o.File, Profile: o.Profile, Name: o.Name, Stage: o.Stage,
		Presets: o.Presets, NoPresets: o.NoPresets, Rules: o.Rules, AllowNet: o.AllowNet, Uplink: o.Uplink,
		Policies: o.Policies, AskWait: o.AskWait, Recorder: o.Recorder,
		PermissionMode: o.PermissionMode, PermissionRules: o.PermissionRules, ToolClasses: o.ToolClasses,
		Commands: o.Commands, Runtimes: o.Runtimes, ShellLimits: o.ShellLimits,
		Mounts: o.Mounts, OnlyMounts: o.OnlyMounts, Expose: o.Expose, Home: true,
	}
}

// SessionOptions says what kind of session to start. The zero value takes the defaults.
type SessionOptions struct {
	// ID names the session to hooks and in the audit log. By default it is the file's
	// default_session_id, or else random.
	ID string
	// Profile is by default that of [Options], or else the one that the file chooses.
	Profile string
}

package script

import (
	"context"
	"slices"

	"go.starlark.net/starlark"

	"github.com/mirage-mount/mirage-mount/policy"
)

// A question is one firing of a hook, as a script sees it.
type question struct {
	hook   policy.Hook
	fields starlark.StringDict
	// scope is nil for PreWorkspace, which has no session.
	scope *policy.Scope
}

// scripted is a policy whose hooks are all answered by one function.
type scripted struct {
	name  string
	hooks []policy.Hook
	// calls is nil for all.
	calls []policy.Call
	// requests is set if its network hooks must see those of real programs.
	requests bool
	answer   func(context.Context, question) ([]policy.Action, error)
}

var _ interface {
	policy.HookFilter
	policy.CallFilter
	policy.RequestReader
	policy.PreExecuteHook
	policy.PostExecuteHook
	policy.PreCommandHook
	policy.PostCommandHook
	policy.PreVFSHook
	policy.PostVFSHook
	policy.PreNetworkHook
	policy.PostNetworkHook
	policy.PreSessionHook
	policy.PostSessionHook
	policy.PreWorkspaceHook
} = (*scripted)(nil)

func (s *scripted) Name() string                    { return s.name }
func (s *scripted) ReadsRequests() bool             { return s.requests }
func (s *scripted) TakesHook(hook policy.Hook) bool { return slices.Contains(s.hooks, hook) }
func (s *scripted) TakesCall(call policy.Call) bool {
	return s.calls == nil || slices.Contains(s.calls, call)
}

func (s *scripted) ask(ctx context.Context, hook policy.Hook, scope policy.Scope, fields starlark.StringDict) ([]policy.Action, error) {
	fields["session_id"], fields["caller"] = starlark.String(scope.SessionID), callerValue(scope.Caller)
	return s.answer(ctx, question{hook, fields, &scope})
}

func (s *scripted) PreExecute(ctx context.Context, in policy.ExecuteContext) ([]policy.Action, error) {
	return s.ask(ctx, policy.PreExecute, in.Scope, lineFields(in))
}

func (s *scripted) PostExecute(ctx context.Context, in policy.ExecuteResultContext) ([]policy.Action, error) {
	return s.ask(ctx, policy.PostExecute, in.Scope, lineResultFields(in))
}

func (s *scripted) PreCommand(ctx context.Context, in policy.CommandContext) ([]policy.Action, error) {
	return s.ask(ctx, policy.PreCommand, in.Scope, commandFields(in))
}

func (s *scripted) PostCommand(ctx context.Context, in policy.CommandResultContext) ([]policy.Action, error) {
	return s.ask(ctx, policy.PostCommand, in.Scope, commandResultFields(in))
}

func (s *scripted) PreVFS(ctx context.Context, in policy.VFSContext) ([]policy.Action, error) {
	return s.ask(ctx, policy.PreVFS, in.Scope, callFields(in))
}

func (s *scripted) PostVFS(ctx context.Context, in policy.VFSResultContext) ([]policy.Action, error) {
	return s.ask(ctx, policy.PostVFS, in.Scope, callResultFields(in))
}

func (s *scripted) PreNetwork(ctx context.Context, in policy.NetworkContext) ([]policy.Action, error) {
	return s.ask(ctx, policy.PreNetwork, in.Scope, requestFields(in))
}

func (s *scripted) PostNetwork(ctx context.Context, in policy.NetworkResultContext) ([]policy.Action, error) {
	return s.ask(ctx, policy.PostNetwork, in.Scope, requestResultFields(in))
}

func (s *scripted) PreSession(ctx context.Context, in policy.SessionContext) ([]policy.Action, error) {
	return s.ask(ctx, policy.PreSession, in.Scope, variableFields(in))
}

func (s *scripted) PostSession(ctx context.Context, in policy.SessionResultContext) ([]policy.Action, error) {
	return s.ask(ctx, policy.PostSession, in.Scope, variableResultFields(in))
}

func (s *scripted) PreWorkspace(ctx context.Context, in policy.WorkspaceContext) ([]policy.Action, error) {
	fields, err := workspaceFields(in)
	if err != nil {
		return nil, err
	}
	return s.answer(ctx, question{hook: policy.PreWorkspace, fields: fields})
}

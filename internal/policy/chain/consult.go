package chain

import (
	"context"

	"github.com/mirage-mount/mirage-mount/policy"
)

// PreExecute consults every [PreExecuteHook].
func (c *Chain) PreExecute(ctx context.Context, in policy.ExecuteContext) Verdict {
	return consult(ctx, c, slot{hook: policy.PreExecute}, policy.PreExecuteHook.PreExecute, in)
}

// PostExecute consults every [PostExecuteHook].
func (c *Chain) PostExecute(ctx context.Context, in policy.ExecuteResultContext) Verdict {
	return consult(ctx, c, slot{hook: policy.PostExecute}, policy.PostExecuteHook.PostExecute, in)
}

// PreCommand consults every [PreCommandHook].
func (c *Chain) PreCommand(ctx context.Context, in policy.CommandContext) Verdict {
	return consult(ctx, c, slot{hook: policy.PreCommand}, policy.PreCommandHook.PreCommand, in)
}

// PostCommand consults every [PostCommandHook].
func (c *Chain) PostCommand(ctx context.Context, in policy.CommandResultContext) Verdict {
	return consult(ctx, c, slot{hook: policy.PostCommand}, policy.PostCommandHook.PostCommand, in)
}

// PreVFS consults every [PreVFSHook].
func (c *Chain) PreVFS(ctx context.Context, in policy.VFSContext) Verdict {
	return consult(ctx, c, slot{hook: policy.PreVFS, call: in.Call}, policy.PreVFSHook.PreVFS, in)
}

// PostVFS consults every [PostVFSHook].
func (c *Chain) PostVFS(ctx context.Context, in policy.VFSResultContext) Verdict {
	return consult(ctx, c, slot{hook: policy.PostVFS, call: in.Call}, policy.PostVFSHook.PostVFS, in)
}

// PreNetwork consults every [PreNetworkHook].
func (c *Chain) PreNetwork(ctx context.Context, in policy.NetworkContext) Verdict {
	return consult(ctx, c, slot{hook: policy.PreNetwork}, policy.PreNetworkHook.PreNetwork, in)
}

// PostNetwork consults every [PostNetworkHook].
func (c *Chain) PostNetwork(ctx context.Context, in policy.NetworkResultContext) Verdict {
	return consult(ctx, c, slot{hook: policy.PostNetwork}, policy.PostNetworkHook.PostNetwork, in)
}

// PreSession consults every [PreSessionHook].
func (c *Chain) PreSession(ctx context.Context, in policy.SessionContext) Verdict {
	return consult(ctx, c, slot{hook: policy.PreSession}, policy.PreSessionHook.PreSession, in)
}

// PostSession consults every [PostSessionHook].
func (c *Chain) PostSession(ctx context.Context, in policy.SessionResultContext) Verdict {
	return consult(ctx, c, slot{hook: policy.PostSession}, policy.PostSessionHook.PostSession, in)
}

// PreWorkspace consults every [PreWorkspaceHook].
func (c *Chain) PreWorkspace(ctx context.Context, in policy.WorkspaceContext) Verdict {
	return consult(ctx, c, slot{hook: policy.PreWorkspace}, policy.PreWorkspaceHook.PreWorkspace, in)
}

// implementedBy returns the hooks for which p has a method.
func implementedBy(p policy.Policy) map[policy.Hook]bool {
	return map[policy.Hook]bool{
		policy.PreExecute:   is[policy.PreExecuteHook](p),
		policy.PostExecute:  is[policy.PostExecuteHook](p),
		policy.PreCommand:   is[policy.PreCommandHook](p),
		policy.PostCommand:  is[policy.PostCommandHook](p),
		policy.PreVFS:       is[policy.PreVFSHook](p),
		policy.PostVFS:      is[policy.PostVFSHook](p),
		policy.PreNetwork:   is[policy.PreNetworkHook](p),
		policy.PostNetwork:  is[policy.PostNetworkHook](p),
		policy.PreSession:   is[policy.PreSessionHook](p),
		policy.PostSession:  is[policy.PostSessionHook](p),
		policy.PreWorkspace: is[policy.PreWorkspaceHook](p),
	}
}

func is[T any](p policy.Policy) bool {
	_, ok := p.(T)
	return ok
}

package policy

import "context"

// PreExecute consults every [PreExecuteHook].
func (c *Chain) PreExecute(ctx context.Context, in ExecuteContext) Verdict {
	return consult(ctx, c, slot{hook: PreExecute}, PreExecuteHook.PreExecute, in)
}

// PostExecute consults every [PostExecuteHook].
func (c *Chain) PostExecute(ctx context.Context, in ExecuteResultContext) Verdict {
	return consult(ctx, c, slot{hook: PostExecute}, PostExecuteHook.PostExecute, in)
}

// PreCommand consults every [PreCommandHook].
func (c *Chain) PreCommand(ctx context.Context, in CommandContext) Verdict {
	return consult(ctx, c, slot{hook: PreCommand}, PreCommandHook.PreCommand, in)
}

// PostCommand consults every [PostCommandHook].
func (c *Chain) PostCommand(ctx context.Context, in CommandResultContext) Verdict {
	return consult(ctx, c, slot{hook: PostCommand}, PostCommandHook.PostCommand, in)
}

// PreVFS consults every [PreVFSHook].
func (c *Chain) PreVFS(ctx context.Context, in VFSContext) Verdict {
	return consult(ctx, c, slot{hook: PreVFS, call: in.Call}, PreVFSHook.PreVFS, in)
}

// PostVFS consults every [PostVFSHook].
func (c *Chain) PostVFS(ctx context.Context, in VFSResultContext) Verdict {
	return consult(ctx, c, slot{hook: PostVFS, call: in.Call}, PostVFSHook.PostVFS, in)
}

// PreNetwork consults every [PreNetworkHook].
func (c *Chain) PreNetwork(ctx context.Context, in NetworkContext) Verdict {
	return consult(ctx, c, slot{hook: PreNetwork}, PreNetworkHook.PreNetwork, in)
}

// PostNetwork consults every [PostNetworkHook].
func (c *Chain) PostNetwork(ctx context.Context, in NetworkResultContext) Verdict {
	return consult(ctx, c, slot{hook: PostNetwork}, PostNetworkHook.PostNetwork, in)
}

// PreSession consults every [PreSessionHook].
func (c *Chain) PreSession(ctx context.Context, in SessionContext) Verdict {
	return consult(ctx, c, slot{hook: PreSession}, PreSessionHook.PreSession, in)
}

// PostSession consults every [PostSessionHook].
func (c *Chain) PostSession(ctx context.Context, in SessionResultContext) Verdict {
	return consult(ctx, c, slot{hook: PostSession}, PostSessionHook.PostSession, in)
}

// PreWorkspace consults every [PreWorkspaceHook].
func (c *Chain) PreWorkspace(ctx context.Context, in WorkspaceContext) Verdict {
	return consult(ctx, c, slot{hook: PreWorkspace}, PreWorkspaceHook.PreWorkspace, in)
}

// implementedBy returns the hooks for which p has a method.
func implementedBy(p Policy) map[Hook]bool {
	return map[Hook]bool{
		PreExecute:   is[PreExecuteHook](p),
		PostExecute:  is[PostExecuteHook](p),
		PreCommand:   is[PreCommandHook](p),
		PostCommand:  is[PostCommandHook](p),
		PreVFS:       is[PreVFSHook](p),
		PostVFS:      is[PostVFSHook](p),
		PreNetwork:   is[PreNetworkHook](p),
		PostNetwork:  is[PostNetworkHook](p),
		PreSession:   is[PreSessionHook](p),
		PostSession:  is[PostSessionHook](p),
		PreWorkspace: is[PreWorkspaceHook](p),
	}
}

func is[T any](p Policy) bool {
	_, ok := p.(T)
	return ok
}

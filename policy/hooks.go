package policy

import "context"

// A Policy is one concern's answers. It implements at least one hook interface.
type Policy interface {
	// Name identifies the policy in refusals and in the audit log.
	Name() string
}

// A Hook names one of the eleven points at which policies are consulted.
type Hook string

// The hooks, spelled as in scripts and logs.
const (
	PreExecute   Hook = "pre_execute"
	PostExecute  Hook = "post_execute"
	PreCommand   Hook = "pre_command"
	PostCommand  Hook = "post_command"
	PreVFS       Hook = "pre_vfs"
	PostVFS      Hook = "post_vfs"
	PreNetwork   Hook = "pre_network"
	PostNetwork  Hook = "post_network"
	PreSession   Hook = "pre_session"
	PostSession  Hook = "post_session"
	PreWorkspace Hook = "pre_workspace"
)

// PreExecuteHook judges a typed line once, before any of it runs. It may Deny, Ask or
// Route. A nested line keeps the runtime of the line that ran it.
type PreExecuteHook interface {
	PreExecute(context.Context, ExecuteContext) ([]Action, error)
}

// PostExecuteHook judges a finished line. It may Deny or Ask, which drop the output,
// or Limit.
type PostExecuteHook interface {
	PostExecute(context.Context, ExecuteResultContext) ([]Action, error)
}

// PreCommandHook judges each command once it is expanded, before its redirections
// open. It may Deny or Ask.
type PreCommandHook interface {
	PreCommand(context.Context, CommandContext) ([]Action, error)
}

// PostCommandHook judges a command that has ended. Deny or Ask turn its status into
// 126; output already sent stays sent.
type PostCommandHook interface {
	PostCommand(context.Context, CommandResultContext) ([]Action, error)
}

// PreVFSHook judges a file call from any caller, before any content is read or
// changed. It may Deny or Ask. See also [CallFilter].
type PreVFSHook interface {
	PreVFS(context.Context, VFSContext) ([]Action, error)
}

// PostVFSHook judges a file call that succeeded. Deny or Ask withhold the result;
// the call is not undone. See also [CallFilter].
type PostVFSHook interface {
	PostVFS(context.Context, VFSResultContext) ([]Action, error)
}

// PreNetworkHook judges a request before any name is resolved or connection opened.
// Deny and Ask both refuse it as a closed port would.
type PreNetworkHook interface {
	PreNetwork(context.Context, NetworkContext) ([]Action, error)
}

// PostNetworkHook judges a request exactly once, however it ended. A refusal fails it
// as a broken transfer.
type PostNetworkHook interface {
	PostNetwork(context.Context, NetworkResultContext) ([]Action, error)
}

// PreSessionHook judges a write to a session variable before it lands. It may Deny or
// Ask.
type PreSessionHook interface {
	PreSession(context.Context, SessionContext) ([]Action, error)
}

// PostSessionHook judges a write that has landed. Deny or Ask put the old value back.
type PostSessionHook interface {
	PostSession(context.Context, SessionResultContext) ([]Action, error)
}

// PreWorkspaceHook judges a workspace that a server is about to build, before any
// mount exists or secret is read. It may only Deny.
type PreWorkspaceHook interface {
	PreWorkspace(context.Context, WorkspaceContext) ([]Action, error)
}

// A HookFilter is a policy that answers fewer hooks than its type implements,
// as a wrapper around a script does. It is asked once, at registration.
type HookFilter interface {
	TakesHook(Hook) bool
}

// A CallFilter is a policy whose file hooks take only some calls; without it they
// take all. It is asked once, at registration. A FUSE mount serves reads from the
// kernel's cache only while no policy takes them.
type CallFilter interface {
	TakesCall(Call) bool
}

// A RequestReader is a policy whose network hooks must see the method and URL of real programs'
// requests too. If it says so, the gate opens TLS to every host. It is asked once, at registration.
type RequestReader interface {
	ReadsRequests() bool
}

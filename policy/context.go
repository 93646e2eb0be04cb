package policy

import (
	"io/fs"
	"time"

	"github.com/spf13/afero"
)

// A Door is the way by which a caller reached the workspace.
type Door string

// The doors.
const (
	DoorGo    Door = "go"
	DoorFUSE  Door = "fuse"
	DoorShell Door = "shell"
	DoorExec  Door = "exec" // a real program started in the sandbox
	DoorProxy Door = "proxy"
	DoorHTTP  Door = "http"
	DoorMCP   Door = "mcp"
	DoorHook  Door = "hook" // an agent's own tool
)

// Caller says who makes a call.
type Caller struct {
	Door Door `json:"door"`
	// PID is the calling thread as the caller's own namespace numbers it, or 0.
	PID int `json:"pid,omitempty"`
	// Program is the calling process's name where it is known. The process chooses
	// it, so it informs and proves nothing.
	Program string `json:"program,omitempty"`
	// Argv is the built-in command that makes the call, if one does.
	Argv []string `json:"-"`
	// Approved lists the asks that a person approved for that command. Its calls
	// do not raise them again.
	Approved []Question `json:"-"`
}

// Session is the read-only state of the session that a hook judges.
type Session interface {
	// Profile is the name of the session's profile, or "".
	Profile() string
	// Dir is the working directory.
	Dir() string
	// Lookup returns a variable. A hidden one reads as unset.
	Lookup(name string) (value string, ok bool)
}

// Scope is the part that the contexts of all hooks but PreWorkspace share.
type Scope struct {
	SessionID string
	Caller    Caller
	Session   Session
	// VFS is the session's files, read-only. It keeps the hides and skips the hooks.
	VFS afero.Fs
}

// ExecuteContext describes a typed line.
type ExecuteContext struct {
	Scope
	Line string
	Dir  string
	// Commands holds the words of each simple command in the line, in order. A word
	// that is only known at run time is given as it was typed.
	Commands [][]string
	// DryRun is set if the line is only being explained, so that the hook should remember nothing.
	DryRun bool
}

// ExecuteResultContext describes a finished line.
type ExecuteResultContext struct {
	ExecuteContext
	ExitCode int
	Stdout   []byte
	Stderr   []byte
	Results  []CommandResult
}

// CommandResult is how one command of a line ended.
type CommandResult struct {
	Argv     []string
	ExitCode int
}

// CommandContext describes one expanded command.
type CommandContext struct {
	Scope
	Line string
	// Command is the name of the command, without a directory.
	Command string
	Argv    []string
	Dir     string
	// Paths holds the absolute paths among its operands, option values and redirections.
	Paths []string
	// Walks is set if it descends into directories, Write if it may change one of Paths.
	Walks bool
	Write bool
}

// CommandResultContext describes a command that has ended.
type CommandResultContext struct {
	CommandContext
	ExitCode int
	// Stderr is the start of what it wrote to standard error.
	Stderr []byte
}

// VFSContext describes a file call.
type VFSContext struct {
	Scope
	Call Call
	// Path is absolute in the workspace, with symbolic links resolved.
	Path string
	// Target is the new name of a rename or link, or the text of a new symbolic link.
	Target string
	// Write is set if the call changes something, or opens a file in order to.
	Write bool
	// Creates is set if the call makes a new name.
	Creates bool
	// Subtree is set if the call affects all that lies beneath Path.
	Subtree bool
	// Prefix and Mode describe the mount that holds Path. Mode is read, write or exec.
	Prefix string
	Mode   string
	// Offset and Data place a write. For a read, Data is nil until the post hook.
	// Data is valid only until the hook returns, and must not be changed.
	Offset int64
	Data   []byte
}

// VFSResultContext describes a file call that succeeded. Data holds the bytes of
// a read, a link's text or an extended attribute's value.
type VFSResultContext struct {
	VFSContext
	// Info is the result of a stat.
	Info fs.FileInfo
	// Names is the result of a readdir or a listxattr.
	Names []string
}

// NetworkContext describes a request or connection.
type NetworkContext struct {
	Scope
	// Host is a normalised name or address.
	Host string
	Port int
	// Method and URL are set for HTTP that we can read. URL has no credentials or query.
	Method string
	URL    string
	// Line is the line that makes the request, if one does; the command is Caller.Argv.
	Line string
	// Mount is the prefix of the remote mount that connects, if one does.
	Mount string
}

// NetworkResultContext describes a transfer that has ended.
type NetworkResultContext struct {
	NetworkContext
	// Address is the address that was dialled, if it came to that.
	Address       string
	BytesSent     int64
	BytesReceived int64
	Duration      time.Duration
	// Err is why the transfer broke off, or nil if it completed.
	Err error
}

// A Verb is a kind of write to a session variable.
type Verb string

// The verbs.
const (
	VerbSet   Verb = "set"
	VerbUnset Verb = "unset"
	VerbMark  Verb = "mark" // a change of attributes, as by export or readonly
)

// SessionContext describes a write to a session variable.
type SessionContext struct {
	Scope
	Verb  Verb
	Key   string
	Value string
}

// SessionResultContext describes a write that has landed.
type SessionResultContext struct {
	SessionContext
	Old    string
	WasSet bool
}

// WorkspaceContext describes a workspace that a server is about to build.
type WorkspaceContext struct {
	Caller Caller
	// Origin is create, clone or load.
	Origin string
	ID     string
	// Config is the requested configuration, as JSON.
	Config []byte
}

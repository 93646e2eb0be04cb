package wire

import (
	"io/fs"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
	"github.com/mirage-mount/mirage-mount/policy"
)

// Gates says what the parent wants to be asked. All else costs no round trip.
type Gates struct {
	// All, Programs, Reads and Writes choose the commands to admit: every one, those with
	// these names, and those that name a file to read or to write.
	All           bool
	Programs      []string
	Reads, Writes bool
	// Plan asks for the plan of every line, and not only of one with a command to admit.
	Plan bool
	// Results asks to be told of every command, and Finish to judge each as it ends.
	Results, Finish     bool
	BeforeVar, AfterVar bool
}

func codeGates(c *Codec, g *Gates) {
	c.texts(&g.Programs)
	c.flags(&g.All, &g.Reads, &g.Writes, &g.Plan, &g.Results, &g.Finish, &g.BeforeVar, &g.AfterVar)
}

// TakeAny reports whether there is any command that the gates take.
func (g *Gates) TakeAny() bool { return g.All || g.Reads || g.Writes || len(g.Programs) > 0 }

// Take reports whether the command needs the parent's leave to run.
func (g *Gates) Take(cmd *Command) bool {
	if !cmd.Function && (g.All || g.runsAProgram(cmd.Args)) {
		return true
	}
	return slices.ContainsFunc(cmd.Operands, func(o Operand) bool { return g.Reads || g.Writes && o.Write })
}

// runsAProgram reports whether argv is, or may run, one of Programs.
func (g *Gates) runsAProgram(argv []string) bool {
	if len(g.Programs) == 0 {
		return false
	}
	runs := cmdmatch.Runs(argv)
	return len(runs) > cmdmatch.MaxRuns || slices.ContainsFunc(runs, func(argv []string) bool { return slices.Contains(g.Programs, cmdmatch.Program(argv[0])) })
}

// A Command is a simple command, and the files that it names.
type Command struct {
	// Ticket stands for the command in later messages. It is never 0, which is the shell.
	Ticket uint32
	// Args is never empty.
	Args []string
	// Dir is empty in a Plan that cannot tell where the command will run.
	Dir      string
	Operands []Operand
	Walks    bool
	// Function is set for a call of a shell function, of which only the files are judged.
	Function bool
	// Place and Nested are those of the interpreter's Call.
	Place  int
	Nested bool
	// Partial is set in a Plan if some of Args are as typed, being known only at run time.
	Partial bool
}

// An Operand is a file that a command names.
type Operand struct {
	// Path is as typed.
	Path  string
	Write bool
	// NoFollow is set if the command acts on a final symbolic link itself, as rm does.
	NoFollow bool
	// Subtree is set if the command removes or moves all that lies beneath Path.
	Subtree  bool
	Redirect bool
	// Loose is set if the word may not be a file at all, or if the command only looks at
	// the file's metadata. Only rules that name the command then judge it in advance.
	Loose bool
}

// Code implements [Message].
func (m *Command) Code(c *Codec) {
	number(c, &m.Ticket)
	c.texts(&m.Args)
	if c.decoding && len(m.Args) == 0 {
		c.fail()
	}
	c.text(&m.Dir)
	list(c, &m.Operands, func(c *Codec, o *Operand) {
		c.text(&o.Path)
		c.flags(&o.Write, &o.NoFollow, &o.Subtree, &o.Redirect, &o.Loose)
	})
	number(c, &m.Place)
	c.flags(&m.Walks, &m.Function, &m.Nested, &m.Partial)
}

// A Plan lists the simple commands that stand in a line, before any of them runs.
type Plan struct{ Commands []Command }

// Code implements [Message].
func (m *Plan) Code(c *Codec) {
	list(c, &m.Commands, func(c *Codec, cmd *Command) { cmd.Code(c) })
}

// An Admission is the parent's word on a line, a command or a variable write.
type Admission struct {
	Refused bool
	// Message is the line for standard error if Refused is set, and otherwise why a program did
	// not start. Status is that of a refusal, or of a command that the parent ran.
	Message string
	Status  int
	// Placement, for a Plan, replaces that of the Line.
	Placement Placement
	// Limit caps the lines and bytes that a command adds to the line's output.
	Limit policy.Limit
}

// Code implements [Message].
func (m *Admission) Code(c *Codec) {
	c.flags(&m.Refused, &m.Limit.Fail)
	codePlacement(c, &m.Placement)
	c.text(&m.Message)
	number(c, &m.Status)
	number(c, &m.Limit.MaxLines)
	number(c, &m.Limit.MaxBytes)
}

// An Ending says that a command has ended.
type Ending struct {
	Ticket uint32
	Status int
	Stderr []byte
}

// Code implements [Message].
func (m *Ending) Code(c *Codec) {
	number(c, &m.Ticket)
	number(c, &m.Status)
	c.bytes(&m.Stderr)
}

// Exec asks the parent to run the command of a ticket.
type Exec struct {
	Ticket   uint32
	Env      []string
	Umask    fs.FileMode
	Terminal [3]bool
	// Merged is set if standard output and standard error are one stream.
	Merged bool
	// Inputs and Outputs number the further streams that the command's words name, as
	// process substitutions do.
	Inputs, Outputs []int
}

// Code implements [Message].
func (m *Exec) Code(c *Codec) {
	number(c, &m.Ticket)
	c.texts(&m.Env)
	number(c, &m.Umask)
	c.flags(&m.Terminal[0], &m.Terminal[1], &m.Terminal[2], &m.Merged)
	list(c, &m.Inputs, number[int])
	list(c, &m.Outputs, number[int])
}

// Lookup asks where a program is. In the reply, Name is its path or empty.
type Lookup struct{ Name, SearchPath string }

// Code implements [Message].
func (m *Lookup) Code(c *Codec) {
	c.text(&m.Name)
	c.text(&m.SearchPath)
}

package wire

import (
	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
)

// An Op says what a frame is for.
type Op uint8

// The ops, with the message and the reply of each.
const (
	// Notices from the worker.
	OpOutput  Op = iota // Chunk
	OpDeclare           // Command: one that no gate takes
	OpRelease           // Ending

	// Calls from the worker.
	OpPlan     // Plan, Admission
	OpAdmit    // Command, Admission
	OpFinish   // Ending, Admission
	OpVariable // Variable, Admission
	OpExec     // Exec, Admission
	OpLookup   // Lookup, Lookup
	OpInput    // Chunk, Chunk
	OpFile     // FileCall, FileResult
	OpFetch    // Fetch, FetchResult
	OpFetchEnd // FetchEnd, Failure

	// Calls from the parent. All but the first serve a command during OpExec or OpFetch.
	OpRun    // Line, Outcome
	OpRead   // Chunk, Chunk
	OpUnread // Chunk, Chunk
	OpWrite  // Chunk, Chunk
)

func (op Op) isNotice() bool { return op <= OpRelease }

// Nothing is the empty message.
type Nothing struct{}

// Code implements [Message].
func (Nothing) Code(*Codec) {}

// A Line is text for the worker to run.
type Line struct {
	// Setup is nil if the worker ran the session's last line.
	Setup      *Setup
	Text, File string
	Placement  Placement
	Gates      Gates
	// PlanOnly asks for the Plan, and for nothing to run.
	PlanOnly bool
	Final    bool
	HasInput bool
	Terminal [3]bool
}

// Code implements [Message].
func (m *Line) Code(c *Codec) {
	optional(c, &m.Setup, codeSetup)
	c.text(&m.Text)
	c.text(&m.File)
	codePlacement(c, &m.Placement)
	codeGates(c, &m.Gates)
	c.flags(&m.PlanOnly, &m.Final, &m.HasInput, &m.Terminal[0], &m.Terminal[1], &m.Terminal[2])
}

// A Placement says which programs run in the worker: the built-in commands if Builtins is
// set, but for those in Except. The parent runs all others.
type Placement struct {
	Builtins bool
	Except   []string
}

func codePlacement(c *Codec, m *Placement) {
	c.flags(&m.Builtins)
	c.texts(&m.Except)
}

// Setup is all that a worker needs to take up a session.
type Setup struct {
	State      State
	HiddenVars []string
	Limits     interp.Limits
	// MaxState bounds the encoded State that a line may leave.
	MaxState int
	// MaxBody bounds what one response may deliver.
	MaxBody int64
}

func codeSetup(c *Codec, m *Setup) {
	m.State.Code(c)
	c.texts(&m.HiddenVars)
	number(c, &m.Limits.Depth)
	number(c, &m.Limits.Jobs)
	number(c, &m.Limits.ValueSize)
	number(c, &m.MaxState)
	number(c, &m.MaxBody)
}

// State is a session's state as a message.
type State interp.State

// Code implements [Message].
func (m *State) Code(c *Codec) {
	c.flags(&m.Started)
	c.text(&m.Dir)
	table(c, &m.Vars, func(c *Codec, v *interp.Variable) {
		number(c, &v.Attrs)
		c.text(&v.Value)
		c.texts(&v.Keys)
		c.texts(&v.Values)
	})
	table(c, &m.Funcs, (*Codec).text)
	c.texts(&m.ExportedFuncs)
	c.texts(&m.Options)
	table(c, &m.Aliases, (*Codec).text)
	table(c, &m.Traps, (*Codec).text)
	number(c, &m.Umask)
	c.texts(&m.DirStack)
	c.text(&m.Name)
	c.texts(&m.Params)
	number(c, &m.Status)
}

// An Outcome is how a line ended.
type Outcome struct {
	Status int
	Exited bool
	// Refused is set if none of the line ran.
	Refused bool
	// Spoiled is set if the line was cut short, after which the worker is of no more use.
	Spoiled bool
	// Overflow is set if the state was left out for its size.
	Overflow bool
	// State is an encoded [State], or empty if the session keeps the one that it has.
	State []byte
}

// Code implements [Message].
func (m *Outcome) Code(c *Codec) {
	number(c, &m.Status)
	c.flags(&m.Exited, &m.Refused, &m.Spoiled, &m.Overflow)
	c.bytes(&m.State)
}

// The streams.
const (
	Stdout = 1
	Stderr = 2
)

// A Chunk asks for Size bytes of a stream, or carries them. A reply to a read that has
// neither Data nor Err is the end of the input.
type Chunk struct {
	Ticket uint32
	Stream int
	Size   int
	Data   []byte
	Err    Error
}

// Code implements [Message].
func (m *Chunk) Code(c *Codec) {
	number(c, &m.Ticket)
	number(c, &m.Stream)
	number(c, &m.Size)
	c.bytes(&m.Data)
	codeError(c, &m.Err)
}

// A Variable is a write to be judged, before it lands or After.
type Variable struct {
	interp.VarWrite
	After bool
}

// Code implements [Message].
func (m *Variable) Code(c *Codec) {
	c.text((*string)(&m.Verb))
	c.text(&m.Name)
	c.text(&m.Value)
	c.text(&m.Old)
	c.flags(&m.WasSet, &m.After)
}

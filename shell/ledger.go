package shell

import (
	"slices"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// What a worker can make this process hold for one line.
const (
	maxLedgerBytes = 256 << 20
	maxOpenFiles   = 1024
)

// A ledger is what a line has open and what it has been granted. The run's mutex guards it.
type ledger struct {
	tickets    map[uint32]*ticket
	files      map[uint32]*dispatcher.File
	lastHandle uint32
	grants     []grant
	results    []policy.CommandResult
	// longestWalk is the most entries that any one command has listed.
	longestWalk int64
	bytes       int
}

// A ticket is a command that is running.
type ticket struct {
	cmd    *wire.Command
	caller policy.Caller
	view   *dispatcher.View
	// about is what PreCommand was shown, if the command was judged.
	about     policy.CommandContext
	walkLimit int64
	walked    atomic.Int64
}

// A grant is the asks that were approved for one command at one place in the line.
type grant struct {
	cmd       *wire.Command
	questions []policy.Question
}

// charge counts a command that is kept, or with a sign of -1 one that no longer is.
func (r *run) charge(cmd *wire.Command, sign int) {
	const perCommand, perWord = 512, 64
	bytes := perCommand + len(cmd.Dir)
	for _, word := range cmd.Args {
		bytes += perWord + len(word)
	}
	for _, o := range cmd.Operands {
		bytes += perWord + len(o.Path)
	}
	if r.bytes += sign * bytes; r.bytes > maxLedgerBytes {
		r.stop(overLimit("the line's commands are over the limit of %s", size(maxLedgerBytes)))
	}
}

func (r *run) callerFor(cmd *wire.Command) policy.Caller {
	caller := r.line.Caller
	caller.Argv, caller.Approved = cmd.Args, r.approvedFor(cmd)
	return caller
}

// approvedFor returns what was approved for this very command at this place, or for one
// that is running there and showed it to the person: "timeout 5 rm x" covers its rm.
func (r *run) approvedFor(cmd *wire.Command) []policy.Question {
	r.mu.Lock()
	defer r.mu.Unlock()
	approved := slices.Clip(r.line.Caller.Approved)
	if len(r.grants) == 0 {
		return approved
	}
	for _, g := range r.grants {
		if g.cmd.Place == cmd.Place && g.cmd.Dir == cmd.Dir && slices.Equal(g.cmd.Args, cmd.Args) && sameFiles(g.cmd, cmd) {
			approved = append(approved, g.questions...)
		}
	}
	same := func(argv []string) bool { return argv[0] == cmd.Args[0] }
	for _, outer := range r.tickets {
		if cmd.Nested && outer.cmd.Place == cmd.Place && slices.ContainsFunc(cmdmatch.Runs(outer.cmd.Args)[1:], same) {
			approved = append(approved, outer.caller.Approved...)
		}
	}
	return approved
}

// sameFiles tells apart two runs of "echo x > $f", whose words are the same.
func sameFiles(a, b *wire.Command) bool { return slices.Equal(a.Operands, b.Operands) }

// grant remembers the questions as approved for the command, and adds them to its caller.
func (r *run) grant(cmd *wire.Command, caller *policy.Caller, questions []policy.Question) {
	fresh := slices.DeleteFunc(slices.Clone(questions), func(q policy.Question) bool { return slices.Contains(caller.Approved, q) })
	if len(fresh) == 0 {
		return
	}
	caller.Approved = slices.Concat(caller.Approved, fresh)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.grants = append(r.grants, grant{cmd, fresh})
	r.charge(cmd, 1)
}

func (r *run) issue(t *ticket) {
	t.view = r.opts.View.As(r.ctx, t.caller)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tickets == nil {
		r.tickets = map[uint32]*ticket{}
	}
	r.tickets[t.cmd.Ticket] = t
	r.charge(t.cmd, 1)
}

// ticket returns the command with that number, or nil.
func (r *run) ticket(id uint32) *ticket {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tickets[id]
}

// redeem forgets a command that has ended.
func (r *run) redeem(t *ticket, status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tickets[t.cmd.Ticket] != t {
		return
	}
	delete(r.tickets, t.cmd.Ticket)
	r.longestWalk = max(r.longestWalk, t.walked.Load())
	if r.gates.Results && !t.cmd.Function {
		r.results = append(r.results, policy.CommandResult{Argv: t.cmd.Args, ExitCode: status})
	} else {
		r.charge(t.cmd, -1)
	}
}

// keepFile returns a handle for an open file, or 0 if the line has too many.
func (r *run) keepFile(file *dispatcher.File) uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.files == nil {
		r.files = map[uint32]*dispatcher.File{}
	}
	if len(r.files) >= maxOpenFiles {
		return 0
	}
	for r.lastHandle++; r.lastHandle == 0 || r.files[r.lastHandle] != nil; {
		r.lastHandle++
	}
	r.files[r.lastHandle] = file
	return r.lastHandle
}

// file returns the open file with that handle, or nil, and forgets it if asked to.
func (r *run) file(handle uint32, forget bool) *dispatcher.File {
	r.mu.Lock()
	defer r.mu.Unlock()
	file := r.files[handle]
	if forget {
		delete(r.files, handle)
	}
	return file
}

func (r *run) closeFiles() {
	r.mu.Lock()
	files := r.files
	r.files = nil
	r.mu.Unlock()
	for _, file := range files {
		_ = file.Close() // only a line that was cut short leaves any
	}
}

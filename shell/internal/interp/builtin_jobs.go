package interp

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// findJob returns the job that a process id or a %spec names, or nil.
func (sh *shell) findJob(text string) *job {
	spec, isSpec := strings.CutPrefix(text, "%")
	jobs := sh.jobs
	if isSpec {
		jobs = sh.numberedJobs()
	}
	for i, j := range slices.Backward(jobs) {
		switch n, err := strconv.Atoi(spec); {
		case !isSpec && n == j.pid, isSpec && n == j.number:
			return j
		case !isSpec || err == nil:
		case spec == "" || spec == "%" || spec == "+", spec == "-" && i == max(len(jobs)-2, 0):
			return j
		case strings.HasPrefix(j.chain.String(), spec), spec[0] == '?' && strings.Contains(j.chain.String(), spec[1:]):
			return j
		}
	}
	return nil
}

func (sh *shell) forgetJob(j *job) {
	sh.jobs = slices.DeleteFunc(sh.jobs, func(other *job) bool { return other == j })
}

// awaitAny waits for one of the jobs to end. If a trapped signal comes first, it returns
// nil and the status for that.
func (sh *shell) awaitAny(jobs ...*job) (ended *job, status int) {
	for {
		if i := slices.IndexFunc(jobs, (*job).ended); i >= 0 {
			return jobs[i], jobs[i].status
		}
		if pending := sh.process.pending.Load(); pending != 0 {
			return nil, signal(bits.TrailingZeros32(pending)).status()
		}
		select {
		case <-sh.process.wake:
		case <-sh.ctx.Done():
			sh.poll()
		}
	}
}

// ownJobs returns the numbered jobs that this shell started, which it alone can wait for.
func (sh *shell) ownJobs() []*job {
	return slices.DeleteFunc(sh.numberedJobs(), func(j *job) bool { return j.parent != sh })
}

func builtinWait(c *builtinCall) (status int) {
	args, ok := c.options("n f p=")
	if !ok {
		return 2
	}
	sh := c.sh
	var jobs []*job
	for _, operand := range args.Operands {
		if _, err := strconv.Atoi(operand); err != nil && !strings.HasPrefix(operand, "%") {
			return c.fail("`%s': not a pid or valid job spec", operand)
		}
		if j := sh.findJob(operand); j != nil && j.parent == sh {
			jobs, status = append(jobs, j), 0
		} else {
			c.fail("%s: no such job, or not a child of this shell", operand)
			status = 127
		}
	}
	if len(args.Operands) == 0 {
		if jobs = sh.ownJobs(); !args.Has("n") {
			return c.awaitAll(jobs)
		}
	}
	if len(jobs) == 0 {
		return 127
	}
	ended, endStatus := sh.awaitListed(jobs, args.Has("n"))
	if name, ok := args.Value("p"); ok && ended != nil {
		if err := sh.assignName(name, strconv.Itoa(ended.pid)); err != nil {
			return c.failure(err)
		}
	}
	return max(status, endStatus)
}

// awaitListed waits for the first of the jobs to end, or for each in turn.
func (sh *shell) awaitListed(jobs []*job, first bool) (ended *job, status int) {
	for i := range jobs {
		candidates := jobs[i : i+1]
		if first {
			candidates = jobs
		}
		if ended, status = sh.awaitAny(candidates...); ended == nil {
			break
		}
		// Its status stays known by its process id.
		retired := *ended
		retired.number = 0
		sh.forgetJob(ended)
		if sh.jobs = append(sh.jobs, &retired); first {
			break
		}
	}
	return ended, status
}

func (c *builtinCall) awaitAll(jobs []*job) int {
	if last := c.sh.findJob(strconv.Itoa(c.sh.lastJob)); last != nil && last.parent == c.sh {
		jobs = append(jobs, last)
	}
	for _, j := range jobs {
		if ended, status := c.sh.awaitAny(j); ended == nil {
			return status
		}
		c.sh.forgetJob(j)
	}
	return 0
}

func builtinJobs(c *builtinCall) int {
	args, ok := c.options("l p r s")
	if !ok {
		return 2
	}
	all := c.sh.numberedJobs()
	jobs, status := c.selectJobs(args.Operands, all)
	var out strings.Builder
	for _, j := range jobs {
		switch {
		case args.Has("s") || args.Has("r") && j.ended():
		case args.Has("p"):
			fmt.Fprintln(&out, j.pid)
		default:
			out.WriteString(j.describe(len(all)-1-slices.Index(all, j), args.Has("l")))
		}
	}
	return max(status, c.print(out.String()))
}

// selectJobs returns the jobs that operands name, or with no operands the fallback.
func (c *builtinCall) selectJobs(operands []string, fallback []*job) (jobs []*job, status int) {
	if len(operands) == 0 {
		return fallback, 0
	}
	for _, operand := range operands {
		if j := c.sh.findJob(operand); j != nil && j.number != 0 {
			jobs = append(jobs, j)
		} else {
			status = c.fail("%s: no such job", operand)
		}
	}
	return jobs, status
}

// describe returns a job's line. age counts the jobs that are newer.
func (j *job) describe(age int, withPID bool) string {
	state, text, pid := "Running", j.chain.String()+" &", " "
	if j.ended() {
		if state, text = "Done", j.chain.String(); j.status != 0 {
			state = "Exit " + strconv.Itoa(j.status)
		}
	}
	if withPID {
		pid = fmt.Sprintf("%5d ", j.pid)
	}
	return fmt.Sprintf("[%d]%c %s%-24s%s\n", j.number, "+- "[min(age, 2)], pid, state, text)
}

func builtinDisown(c *builtinCall) int {
	args, ok := c.options("a h r")
	if !ok {
		return 2
	}
	if len(args.Operands) == 0 && !args.Has("a", "r") {
		args.Operands = []string{"%+"}
	}
	jobs, status := c.selectJobs(args.Operands, c.sh.numberedJobs())
	for _, j := range jobs {
		if !args.Has("h") {
			c.sh.forgetJob(j)
		}
	}
	return status
}

func builtinKill(c *builtinCall) (status int) {
	args, name := c.args, "TERM"
	switch {
	case len(args) > 0 && (args[0] == "-l" || args[0] == "-L"):
		return c.listSignals(args[1:])
	case len(args) > 1 && (args[0] == "-s" || args[0] == "-n"):
		name, args = args[1], args[2:]
	case len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && args[0] != "--":
		name, args = args[0][1:], args[1:]
	}
	s, ok := parseSignal(name)
	if c.args = args; !ok {
		return c.fail("%s: invalid signal specification", name)
	}
	if listed("STOP TSTP TTIN TTOU", s.name()) {
		return c.fail("SIG%s: stopping a job is not supported", s.name())
	}
	if len(c.operands()) == 0 {
		return c.usage("usage: kill [-s sigspec | -sigspec] pid | jobspec ... or kill -l [sigspec]")
	}
	for _, operand := range c.operands() {
		pid, err := strconv.Atoi(operand)
		if j := c.sh.findJob(operand); j != nil {
			pid, err = j.pid, nil
		}
		if operand == "0" {
			c.sh.line.signalAll(s)
		} else if target, ok := c.sh.line.processes.Load(pid); ok && err == nil {
			target.(*process).send(s)
		} else {
			status = c.fail("(%s) - No such process", operand)
		}
	}
	return status
}

func (l *line) signalAll(s signal) {
	for _, target := range l.processes.Range {
		target.(*process).send(s)
	}
}

// builtinPs lists the shell and its jobs. With arguments, it is the real program's task.
func builtinPs(c *builtinCall) int {
	if len(c.args) > 0 {
		return c.delegate(slices.Concat([]string{c.name}, c.args), onlyPrograms)
	}
	out := fmt.Sprintf("%7s CMD\n%7d %s\n", "PID", c.sh.rootPID, c.sh.name)
	for _, j := range c.sh.numberedJobs() {
		if !j.ended() {
			out += fmt.Sprintf("%7d %s\n", j.pid, j.chain)
		}
	}
	return c.print(out)
}

func (c *builtinCall) listSignals(operands []string) (status int) {
	if len(operands) == 0 {
		return c.print(signalTable())
	}
	for _, operand := range operands {
		n, err := strconv.Atoi(operand)
		if err == nil && n > 128 {
			operand = strconv.Itoa(n - 128)
		}
		switch s, ok := parseSignal(operand); {
		case !ok:
			status = c.fail("%s: invalid signal specification", operand)
		case err == nil:
			status = max(status, c.print(s.name()+"\n"))
		default:
			status = max(status, c.print(strconv.Itoa(int(s))+"\n"))
		}
	}
	return status
}

func signalTable() string {
	const perRow = 5
	var out strings.Builder
	for i, name := range strings.Fields(signalNames)[1:] {
		separator := "\t"
		if (i+1)%perRow == 0 {
			separator = "\n"
		}
		fmt.Fprintf(&out, "%2d) SIG%s%s", i+1, name, separator)
	}
	return out.String() + "\n"
}

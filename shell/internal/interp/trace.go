package interp

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/format"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// traceText prints one line for set -x.
func (sh *shell) traceText(text string) {
	if !sh.opts.xtrace {
		return
	}
	prefix := sh.tracePrefix()
	_, size := utf8.DecodeRuneInString(prefix)
	fd, err := strconv.Atoi(sh.text("BASH_XTRACEFD"))
	if err != nil || sh.fds.get(fd) == nil {
		fd = 2
	}
	_, _ = io.WriteString(sh.fds.lend(sh.ctx, fd), strings.Repeat(prefix[:size], sh.traceDepth)+prefix+text+"\n")
}

// tracePrefix expands PS4. A failure to do so is reported, and stops nothing.
func (sh *shell) tracePrefix() (prefix string) {
	status, substStatus := sh.status, sh.substStatus
	sh.opts.xtrace, prefix = false, sh.text("PS4")
	defer func() { sh.opts.xtrace = true }()
	func() {
		defer sh.stopAbandoning(sh.nesting)
		prefix = sh.expandPrompt(prefix)
	}()
	sh.status, sh.substStatus = status, substStatus
	return prefix
}

func (sh *shell) traceCommand(args []string) {
	if !sh.opts.xtrace {
		return
	}
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = format.IfNeeded(arg)
	}
	sh.traceText(strings.Join(quoted, " "))
}

func (sh *shell) traceAssignment(a *tree.Assign, value string) {
	if !sh.opts.xtrace || a.Value == nil {
		return
	}
	if value != "" {
		value = format.IfNeeded(value)
	}
	sh.traceText(a.Raw[:len(a.Raw)-len(a.Value.Raw)] + value)
}

// describeCommand returns BASH_COMMAND.
func describeCommand(c *tree.Command) string {
	if c == nil {
		return ""
	}
	text := c.String()
	if _, simple := c.Node.(*tree.Simple); !simple {
		text, _, _ = strings.Cut(text, "\n")
	}
	return strings.TrimSuffix(text, ";")
}

// reportTime prints what time does. Commands share one process, so their processor time
// is not known, and shows as zero.
func (sh *shell) reportTime(start time.Time, posix bool) {
	elapsed := time.Since(start)
	layout, ok := sh.vars["TIMEFORMAT"].get(zeroKey)
	switch {
	case posix:
		layout = "real %2R\nuser %2U\nsys %2S"
	case !ok:
		layout = "\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS"
	case layout == "":
		return
	}
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(layout, "%")
		if out.WriteString(plain); !found {
			break
		}
		layout = strings.TrimLeft(rest, "0123456789l")
		switch verb := layout[:min(1, len(layout))]; verb {
		case "R":
			out.WriteString(formatSeconds(elapsed, rest[:len(rest)-len(layout)]))
		case "U", "S":
			out.WriteString(formatSeconds(0, rest[:len(rest)-len(layout)]))
		case "P":
			out.WriteString("0.00")
		case "%", "":
			out.WriteByte('%')
		default:
			sh.errorf("TIMEFORMAT: `%s': invalid format character", verb)
			return
		}
		layout = layout[min(1, len(layout)):]
	}
	fmt.Fprintln(sh.stderr(), out.String())
}

// formatSeconds applies the optional precision and "l" of TIMEFORMAT.
func formatSeconds(d time.Duration, modifiers string) string {
	digits, long := strings.CutSuffix(modifiers, "l")
	precision, err := strconv.Atoi(digits)
	if err != nil || precision > 3 {
		precision = 3
	}
	if long {
		return fmt.Sprintf("%dm%.*fs", int(d.Minutes()), precision, (d % time.Minute).Seconds())
	}
	return fmt.Sprintf("%.*f", precision, d.Seconds())
}

func (sh *shell) formatTime(layout string, t time.Time) string {
	zone := datetime.Zone(&command.Proc{Env: sh.environment(), Host: sh.runner.config.Machine})
	return datetime.Format(layout, t.In(zone))
}

func (sh *shell) formatNow(layout string) string { return sh.formatTime(layout, time.Now()) }

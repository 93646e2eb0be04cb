package integration

import (
	"bytes"
	"os"
	"testing"

	"github.com/creack/pty"
)

// A console is an interactive bash on a terminal of the test's.
type console struct {
	t      *testing.T
	master *os.File
	unread []byte
}

const consolePrompt = "host> "

func (d *developer) console() *console {
	d.t.Helper()
	cmd := d.program("env", "PS1="+consolePrompt, "TERM=dumb", "bash", "--norc", "--noediting", "-i")
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	must(d.t, err)
	d.t.Cleanup(func() {
		master.Close()
		_ = cmd.Process.Kill() // It may have ended.
		_ = cmd.Wait()
	})
	c := &console{t: d.t, master: master}
	c.await(consolePrompt)
	return c
}

// press types keys, and reads on until each of the texts has appeared.
func (c *console) press(keys string, texts ...string) {
	c.t.Helper()
	_, err := c.master.WriteString(keys)
	must(c.t, err)
	for _, text := range texts {
		c.await(text)
	}
}

func (c *console) await(text string) {
	c.t.Helper()
	for buffer := make([]byte, 4096); !bytes.Contains(c.unread, []byte(text)); {
		n, err := c.master.Read(buffer) // It fails when the shell's time is up.
		if c.unread = append(c.unread, buffer[:n]...); err != nil {
			c.t.Fatalf("the terminal shows %q, want %q: %v", c.unread, text, err)
		}
	}
	_, c.unread, _ = bytes.Cut(c.unread, []byte(text))
}

// sizePrinter is in Perl, so that no timeout of a shell's read comes between a signal and its trap.
const sizePrinter = `$| = 1; $SIG{WINCH} = sub { print "size ", qx(stty size) }; $SIG{CONT} = sub { print "continued\n" };
print "started ", qx(stty size); while (1) { print "got $line" if select($ready = "\1", undef, undef, 0.05) > 0 && sysread STDIN, $line, 99 }`

func TestRunBehavesOnATerminalAsOutside(t *testing.T) {
	asEachUser(t, map[string]string{"printer": sizePrinter}, func(d *developer) {
		for _, launcher := range []string{"", "mirage-mount run -- "} {
			c := d.console()
			c.press("stty -g >mode; "+launcher+"perl printer\n", "started 24 80\r\n")
			must(d.t, pty.Setsize(c.master, &pty.Winsize{Rows: 30, Cols: 100}))
			c.await("size 30 100\r\n")
			c.press("typo\x7f\x7f\x7fext\n", "got text\r\n")
			c.press("\x1a", "Stopped", consolePrompt)
			c.press("echo status $?\n", "status 148", consolePrompt)
			c.press("fg\n", "continued")
			c.press("again\n", "got again\r\n")
			c.press("\x03", consolePrompt)
			c.press("echo status $?; stty -g | cmp - mode; echo mode $?\n", "status 130", "mode 0", consolePrompt)

			// In a pipeline the terminal keeps its mode, and its signals still arrive.
			c.press(launcher+"perl printer | cat\n", "started 30 100\r\n")
			c.press("line\n", "got line\r\n")
			c.press("\x1a", "Stopped", consolePrompt)
			c.press("fg\n", "continued")
			c.press("\x03", consolePrompt)
			c.press(launcher+"wc -l | tr 2 X\n1\n2\n\x04", "X\r\n", consolePrompt)
			c.press(launcher+"sh -c 'test -t 1 && echo back$((1+1))' & wait\n", "back2", consolePrompt)
		}
	})
}

func TestAProgramWritesTheClipboardOnlyAfterAKey(t *testing.T) {
	t.Parallel()
	const script = `copy() { printf '<\e]52;c;aGk=\a\e]52;c;?\a\e[21t\e[1m>%s\n' $1; }
		stty raw -echo; copy unasked; read -rd c; copy answered; read -rn 1; copy pressed`
	d := newDeveloper(t, map[string]string{"copy.sh": script, "off.yaml": "terminal: {clipboard: false}"})
	for flags, afterKey := range map[string]string{"": "\x1b]52;c;aGk=\a", "-f off.yaml": ""} {
		c := d.console()
		c.press("mirage-mount run "+flags+" -- bash copy.sh\n", "<\x1b[1m>unasked")
		c.press("\x1b[?62;4c", "<\x1b[1m>answered") // as a terminal answers a query
		c.press("y", "<"+afterKey+"\x1b[1m>pressed", consolePrompt)
	}
}

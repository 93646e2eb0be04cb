package interp

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

// runTest returns the status of [[ ]].
func (sh *shell) runTest(test *tree.Test) (status int) {
	switch test.Op {
	case "(":
		return sh.runTest(test.Tests[0])
	case "!":
		return statusOf(sh.runTest(test.Tests[0]) != 0)
	case "&&", "||":
		for _, operand := range test.Tests {
			if status = sh.runTest(operand); (status == 0) == (test.Op == "||") {
				break
			}
		}
		return status
	}
	purpose := asText
	if test.Op == "-v" {
		purpose = asArithmetic
	}
	left := sh.expandAs(test.Words[0], purpose)
	if len(test.Words) == 1 {
		sh.traceTest(test.Op, left)
		return statusOf(sh.unaryTest(sh.files(), test.Op, left))
	}
	return sh.runComparison(left, test.Op, test.Words[1])
}

func (sh *shell) traceTest(words ...string) {
	if sh.opts.xtrace {
		for i, word := range words {
			words[i] = cmp.Or(word, "''")
		}
		sh.traceText("[[ " + strings.Join(words, " ") + " ]]")
	}
}

func (sh *shell) runComparison(left, op string, word *tree.Word) int {
	switch op {
	case "=", "==", "!=":
		right := sh.expandAs(word, asPattern)
		sh.traceTest(left, op, right)
		return statusOf(sh.compile(right, true, sh.opts.nocasematch).Match(left) == (op != "!="))
	case "=~":
		right := sh.expandAs(word, asRegex)
		sh.traceTest(left, op, right)
		return sh.matchRegex(left, right)
	}
	right := sh.expandText(word)
	sh.traceTest(left, op, right)
	holds, err := binaryTest(sh.files(), left, op, right, sh.evaluate)
	if err != nil {
		sh.report(fmt.Errorf("[[: %w", err))
	}
	return statusOf(holds)
}

// A cachedRegex is the last regular expression that was used.
type cachedRegex struct {
	text     string
	options  regex.Options
	compiled *regex.Regexp
}

func (sh *shell) matchRegex(text, expr string) int {
	options := regex.Options{Syntax: regex.Extended, IgnoreCase: sh.opts.nocasematch, Bytes: sh.bytewise(), Ctx: sh.ctx}
	if sh.regex.text != expr || sh.regex.options != options {
		compiled, err := regex.Compile(expr, options)
		if err != nil {
			return 2
		}
		sh.regex = cachedRegex{expr, options, compiled}
	}
	spans, err := sh.regex.compiled.SubmatchString(text, 0)
	if sh.poll(); err != nil {
		sh.errorf("[[: %v", err)
		return 2
	}
	groups := make([]string, len(spans)/2)
	for i := range groups {
		if spans[2*i] >= 0 {
			groups[i] = text[spans[2*i]:spans[2*i+1]]
		}
	}
	const name = "BASH_REMATCH"
	if !sh.isHidden(name) {
		_ = sh.within(name, 0, func() error { sh.bind(name, list(0, groups...)); return nil })
	}
	return statusOf(spans != nil)
}

func isUnaryTest(op string) bool {
	return len(op) == 2 && op[0] == '-' && strings.IndexByte("abcdefghknoprstuvwxzGLNORS", op[1]) >= 0
}

func (sh *shell) unaryTest(files command.FS, op, operand string) bool {
	switch op {
	case "-n":
		return operand != ""
	case "-z":
		return operand == ""
	case "-v":
		return sh.isSet(operand)
	case "-R":
		return sh.vars[operand].is(NameRef) && sh.vars[operand].isSet()
	case "-o":
		return listed(setOptionNames, operand) && sh.opts.on(operand)
	case "-t":
		fd, err := strconv.Atoi(operand)
		return err == nil && sh.fds.open(fd).Terminal
	case "-r":
		return files.Access(operand, command.Read) == nil
	case "-w":
		return files.Access(operand, command.Write) == nil
	case "-x":
		return files.Access(operand, command.Execute) == nil
	case "-h", "-L":
		attr, err := files.Lstat(operand)
		return err == nil && attr.Mode&fs.ModeSymlink != 0
	}
	return sh.fileTest(files, op[1], operand)
}

func (sh *shell) fileTest(files command.FS, letter byte, name string) bool {
	attr, err := files.Stat(name)
	if err != nil {
		return false
	}
	switch letter {
	case 'f':
		return attr.Mode.IsRegular()
	case 'b':
		return attr.Mode.Type() == fs.ModeDevice
	case 's':
		return attr.Size > 0
	case 'O':
		return int(attr.UID) == sh.runner.config.UID
	case 'G':
		return int(attr.GID) == sh.runner.config.GID
	case 'N':
		return attr.Mtime.After(attr.Atime)
	case 'a', 'e':
		return true
	}
	bits := [...]fs.FileMode{fs.ModeDir, fs.ModeCharDevice, fs.ModeNamedPipe, fs.ModeSocket, fs.ModeSetuid, fs.ModeSetgid, fs.ModeSticky}
	return attr.Mode&bits[strings.IndexByte("dcpSugk", letter)] != 0
}

func (sh *shell) isSet(text string) bool {
	if n, err := strconv.Atoi(text); err == nil {
		return 0 <= n && n <= len(sh.params)
	}
	name, subscript, ok := sh.cutSubscript(text)
	if ok && sh.vars[name].is(Associative) && (subscript == "@" || subscript == "*") {
		text = name + `[\` + subscript + "]"
	}
	return ok && sh.named(text).set
}

func isBinaryTest(op string) bool {
	switch op {
	case "=", "==", "!=", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef":
		return true
	}
	return false
}

func binaryTest(files command.FS, left, op, right string, integer func(string) (int64, error)) (bool, error) {
	switch op {
	case "=", "==":
		return left == right, nil
	case "!=":
		return left != right, nil
	case "<":
		return left < right, nil
	case ">":
		return left > right, nil
	case "-ot":
		return binaryTest(files, right, "-nt", left, nil)
	case "-nt", "-ef":
		x, leftErr := files.Stat(left)
		y, rightErr := files.Stat(right)
		if op == "-ef" {
			return leftErr == nil && rightErr == nil && x.SameFile(y), nil
		}
		return leftErr == nil && (rightErr != nil || x.Mtime.After(y.Mtime)), nil
	}
	x, err := integer(left)
	if err != nil {
		return false, err
	}
	y, err := integer(right)
	holds := x == y && (op == "-eq" || op == "-le" || op == "-ge") ||
		x < y && (op == "-ne" || op == "-le" || op == "-lt") ||
		x > y && (op == "-ne" || op == "-ge" || op == "-gt")
	return holds && err == nil, err
}

func parseInteger(text string) (int64, error) {
	n, err := strconv.ParseInt(strings.Trim(text, " \t\n"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: integer expression expected", text)
	}
	return n, nil
}

func builtinTest(c *builtinCall) int {
	args := c.args
	if c.name == "[" {
		if len(args) == 0 || args[len(args)-1] != "]" {
			return c.usage("missing `]'")
		}
		args = args[:len(args)-1]
	}
	t := tester{call: c}
	holds := t.byCount(args)
	if t.err != nil {
		return c.usage("%v", t.err)
	}
	return statusOf(holds)
}

// A tester evaluates the arguments of test.
type tester struct {
	call *builtinCall
	rest []string
	// err is the first error.
	err error
}

func (t *tester) fail(err error) bool {
	t.err, t.rest = cmp.Or(t.err, err), nil
	return false
}

// byCount applies POSIX's rules for up to four arguments, and the grammar for more.
func (t *tester) byCount(args []string) bool {
	switch count := len(args); {
	case count <= 1:
		return count == 1 && args[0] != ""
	case count == 3 && isBinaryTest(args[1]):
		return t.binary(args)
	case count == 3 && args[1] == "-a":
		return args[0] != "" && args[2] != ""
	case count == 3 && args[1] == "-o":
		return args[0] != "" || args[2] != ""
	case count <= 4 && args[0] == "!":
		return !t.byCount(args[1:])
	case count == 2 && isUnaryTest(args[0]):
		return t.call.sh.unaryTest(t.call.files, args[0], args[1])
	case count == 2:
		return t.fail(fmt.Errorf("%s: unary operator expected", args[0]))
	case count <= 4 && args[0] == "(" && args[count-1] == ")":
		return t.byCount(args[1 : count-1])
	case count == 3:
		return t.fail(fmt.Errorf("%s: binary operator expected", args[1]))
	}
	t.rest = args
	holds := t.either()
	if len(t.rest) > 0 {
		return t.fail(errors.New("too many arguments"))
	}
	return holds
}

func (t *tester) binary(args []string) bool {
	holds, err := binaryTest(t.call.files, args[0], args[1], args[2], parseInteger)
	if err != nil {
		return t.fail(err)
	}
	return holds
}

func (t *tester) take(word string) bool {
	if len(t.rest) == 0 || t.rest[0] != word {
		return false
	}
	t.rest = t.rest[1:]
	return true
}

func (t *tester) either() bool {
	holds := t.both()
	for t.take("-o") {
		holds = t.both() || holds
	}
	return holds
}

func (t *tester) both() bool {
	holds := t.term()
	for t.take("-a") {
		holds = t.term() && holds
	}
	return holds
}

func (t *tester) term() bool {
	t.call.sh.nest()
	defer t.call.sh.unnest()
	switch args := t.rest; {
	case len(args) == 0:
		return t.fail(errors.New("argument expected"))
	case t.take("!"):
		return !t.term()
	case t.take("("):
		if holds := t.either(); t.take(")") {
			return holds
		}
		return t.fail(errors.New("`)' expected"))
	case len(args) >= 3 && isBinaryTest(args[1]):
		t.rest = args[3:]
		return t.binary(args)
	case len(args) >= 2 && isUnaryTest(args[0]):
		t.rest = args[2:]
		return t.byCount(args[:2])
	default:
		t.rest = args[1:]
		return args[0] != ""
	}
}

package interp

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/array"
)

const (
	bashVersion = "5.2.15(1)-release"
	defaultIFS  = " \t\n"
)

func number(attrs Attrs, n int) *variable { return &variable{attrs: attrs, value: strconv.Itoa(n)} }

func list(attrs Attrs, values ...string) *variable {
	return &variable{attrs: attrs | Indexed, array: array.Of(values...)}
}

// special returns one of the variables that are worked out when they are read, or nil.
func (sh *shell) special(name string) *variable {
	if name == "" || name[0] >= 'a' || sh.unspecial[name] {
		return nil
	}
	v := cmp.Or(sh.specialScalar(name), sh.specialArray(name))
	if v != nil && sh.isHidden(name) {
		return nil
	}
	return v
}

func (sh *shell) specialScalar(name string) *variable {
	switch name {
	case "_":
		return &variable{value: sh.lastArg}
	case "RANDOM":
		return number(Integer, sh.random.next())
	case "SRANDOM":
		return number(Integer, int(rand.Uint32()))
	case "SECONDS":
		return number(Integer, int(time.Since(sh.started).Seconds()))
	case "EPOCHSECONDS":
		return number(0, int(time.Now().Unix()))
	case "EPOCHREALTIME":
		now := time.Now().UnixMicro()
		return &variable{value: fmt.Sprintf("%d.%06d", now/1e6, now%1e6)}
	case "LINENO":
		return number(0, sh.lineNo)
	case "BASHPID":
		return number(Integer, sh.process.pid)
	case "BASH_SUBSHELL":
		return number(0, sh.subshells)
	case "BASH_COMMAND":
		return &variable{value: describeCommand(sh.command)}
	case "UID", "EUID":
		return number(Integer|ReadOnly, sh.runner.config.UID)
	case "PPID":
		return number(Integer|ReadOnly, 1)
	case "SHELLOPTS":
		return &variable{attrs: ReadOnly, value: strings.Join(sh.opts.enabled(setOptionNames), ":")}
	case "BASHOPTS":
		return &variable{attrs: ReadOnly, value: strings.Join(sh.opts.enabled(shoptNames), ":")}
	}
	return nil
}

func (sh *shell) specialArray(name string) *variable {
	switch name {
	case "PIPESTATUS":
		statuses := make([]string, len(sh.pipeStatus))
		for i, status := range sh.pipeStatus {
			statuses[i] = strconv.Itoa(status)
		}
		return list(0, statuses...)
	case "FUNCNAME":
		if sh.functionLevel() > 0 {
			return sh.callStack(func(f frame) string { return f.name })
		}
	case "BASH_SOURCE":
		return sh.callStack(func(f frame) string { return cmp.Or(f.file, "environment") })
	case "BASH_LINENO":
		return sh.callStack(func(f frame) string { return strconv.Itoa(f.callLine) })
	case "DIRSTACK":
		return list(0, sh.directories()...)
	case "GROUPS":
		return list(0, strconv.Itoa(sh.runner.config.GID))
	case "BASH_VERSINFO":
		return list(ReadOnly, "5", "2", "15", "1", "release", sh.machineType())
	}
	return nil
}

func (sh *shell) machineType() string { return sh.runner.config.Machine.Machine + "-pc-linux-gnu" }

// callStack lists something about each frame, innermost first.
func (sh *shell) callStack(describe func(frame) string) *variable {
	var values []string
	for _, f := range slices.Backward(sh.frames) {
		values = append(values, describe(f))
	}
	return list(0, values...)
}

// setSpecial acts on a write to a special variable. Most ignore it.
func (sh *shell) setSpecial(name, value string) {
	n, _ := strconv.Atoi(value)
	switch name {
	case "RANDOM":
		sh.random = random{seed: uint32(n)}
	case "SECONDS":
		sh.started = time.Now().Add(-time.Duration(n) * time.Second)
	}
}

// noticeWrite acts on a change to a variable that steers the shell.
func (sh *shell) noticeWrite(name string) {
	switch name {
	case "OPTIND":
		sh.optionPos = 0
	case "PATH":
		sh.hashed = nil
		sh.runner.absentDirs.Clear()
	case "GLOBIGNORE":
		sh.opts.dotglob = sh.text(name) != ""
	}
}

// random is the generator behind RANDOM, which gives bash's numbers for a given seed.
type random struct {
	seed uint32
	last int
}

func (r *random) next() int {
	const multiplier, modulus, firstSeed = 16807, 1<<31 - 1, 123459876
	for previous := r.last; r.last == previous; {
		r.seed = uint32(uint64(cmp.Or(r.seed, firstSeed)) * multiplier % modulus)
		r.last = int(r.seed>>16^r.seed&0xffff) & 0x7fff
	}
	return r.last
}

// bytewise reports whether the locale makes each byte a character.
func (sh *shell) bytewise() bool {
	locale := cmp.Or(sh.text("LC_ALL"), sh.text("LC_CTYPE"), sh.text("LANG"))
	return locale == "C" || locale == "POSIX"
}

func (sh *shell) ifs() string {
	if ifs, ok := sh.vars["IFS"].get(zeroKey); ok {
		return ifs
	}
	return defaultIFS
}

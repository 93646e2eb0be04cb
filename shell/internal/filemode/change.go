package filemode

import (
	"cmp"
	"errors"
	"io/fs"
	"strconv"
	"strings"
)

// A Change is a mode as chmod takes it: 644, u+x or go=u-w,+t.
type Change []action

type action struct {
	operator byte // '+', '-' or '='
	who      Bits // 0 if unsaid: the umask then applies
	bits     Bits
	copyFrom Bits // the class whose bits are copied, as in g=u
	ifAnyX   bool // X
	// exact is set for a number that also speaks of a directory's set-id bits.
	exact bool
}

var errInvalid = errors.New("invalid mode")

// Parse reads a numeric or symbolic mode.
func Parse(text string) (Change, error) {
	if n, err := strconv.ParseUint(text, 8, 12); err == nil {
		return Change{{operator: '=', who: all, bits: Bits(n), exact: len(text) > 4}}, nil
	}
	var change Change
	for clause := range strings.SplitSeq(text, ",") {
		rest := strings.TrimLeft(clause, "ugoa")
		who := union(clause[:len(clause)-len(rest)], "ugoa", setuid|0o700, setgid|0o070, sticky|0o007, all)
		if strings.IndexAny(rest, "+-=") != 0 {
			return nil, errInvalid
		}
		for rest != "" {
			end := len(rest)
			if next := strings.IndexAny(rest[1:], "+-="); next >= 0 {
				end = next + 1
			}
			a, ok := parseAction(rest[0], who, rest[1:end])
			if !ok {
				return nil, errInvalid
			}
			change, rest = append(change, a), rest[end:]
		}
	}
	return change, nil
}

func parseAction(operator byte, who Bits, letters string) (action, bool) {
	a := action{operator: operator, who: who}
	if n, err := strconv.ParseUint(letters, 8, 12); err == nil {
		a.who, a.bits, a.exact = all, Bits(n), true
		return a, who == 0
	}
	if len(letters) == 1 && strings.ContainsAny(letters, "ugo") {
		a.copyFrom = union(letters, "ugo", 0o700, 0o070, 0o007)
		return a, true
	}
	a.bits = union(letters, "rwxst", 0o444, 0o222, 0o111, setuid|setgid, sticky)
	a.ifAnyX = strings.Contains(letters, "X")
	return a, strings.Trim(letters, "rwxXst") == ""
}

// union joins the values of those letters of the alphabet that occur in text.
func union(text, alphabet string, values ...Bits) Bits {
	var bits Bits
	for i, value := range values {
		if strings.IndexByte(text, alphabet[i]) >= 0 {
			bits |= value
		}
	}
	return bits
}

// Apply returns what the change makes of a file's mode.
func (c Change) Apply(mode, umask fs.FileMode) Bits {
	now := Of(mode)
	for _, a := range c {
		bits := a.bits
		for _, column := range [...]Bits{0o444, 0o222, 0o111} {
			if now&a.copyFrom&column != 0 {
				bits |= column
			}
		}
		if a.ifAnyX && (mode.IsDir() || now&0o111 != 0) {
			bits |= 0o111
		}
		bits &= cmp.Or(a.who, all&^Of(umask))
		switch a.operator {
		case '+':
			now |= bits
		case '-':
			now &^= bits
		default:
			cleared := cmp.Or(a.who, all)
			if mode.IsDir() && !a.exact {
				cleared &^= setuid | setgid
			}
			now = now&^cleared | bits
		}
	}
	return now
}

package sed

import "github.com/mirage-mount/mirage-mount/shell/internal/regex"

// An instruction is one command of a script, with its addresses.
type instruction struct {
	name     byte
	from, to *address
	negated  bool

	text     string // of a, i, c and e; the label of :, b, t and T
	file     string // of r, R, w, W and s///w
	number   int    // of l, q and Q; -1 if none was given
	target   int    // of b, t, T and {
	subst    *substitution
	mapping  map[string]string // of y
	ascii    *[256]byte        // of y, if it maps single bytes to single bytes
	prepends bool              // 0r

	span    spanState
	lastRow int // where a range that ends in +N or ~N is to end
	output  *output
}

func (in *instruction) writes() bool { return in.file != "" && in.name != 'r' && in.name != 'R' }

type spanState uint8

const (
	spanAhead spanState = iota
	spanOpen
	spanClosed
)

type addressKind uint8

const (
	atLine     addressKind = iota // N
	atEvery                       // N~M
	atLast                        // $
	atMatch                       // /re/
	atOffset                      // +N
	atMultiple                    // ~N
)

type address struct {
	kind       addressKind
	line, step int
	re         *regex.Regexp // nil stands for the last one used
}

type substitution struct {
	re          *regex.Regexp // nil stands for the last one used
	replacement []piece
	occurrence  int
	usesGroups  bool
	changesCase bool

	global, print, printFirst, evaluate bool
}

// A piece of a replacement is a change of case if letter is set, or else a group if
// group is not negative, or else text.
type piece struct {
	text   string
	group  int
	letter byte // L, U, E, l or u
}

package text

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const splitOptions getopt.Spec = "# a|suffix-length= additional-suffix= b|bytes= C|line-bytes= d numeric-suffixes? " +
	"x hex-suffixes? e|elide-empty-files l|lines= n|number= t|separator= u|unbuffered verbose"

// pieceNames makes xaa, xab and so on.
type pieceNames struct {
	prefix, suffix string
	alphabet       string
	number, length int
	// grows is set if names lengthen before they run out: xyz is followed by xzaaa.
	grows bool
}

func newPieceNames(args getopt.Args) (*pieceNames, error) {
	n := &pieceNames{prefix: "x", alphabet: "abcdefghijklmnopqrstuvwxyz", length: 2, grows: !args.Has("a", "n")}
	if len(args.Operands) > 1 {
		n.prefix = args.Operands[1]
	}
	if n.suffix, _ = args.Value("additional-suffix"); strings.Contains(n.suffix, "/") {
		return nil, job.Usagef("invalid suffix %s, contains directory separator", job.Curly(n.suffix))
	}
	kind := args.Last("d", "numeric-suffixes", "x", "hex-suffixes")
	switch kind {
	case "d", "numeric-suffixes":
		n.alphabet = "0123456789"
	case "x", "hex-suffixes":
		n.alphabet = "0123456789abcdef"
	}
	if text, _ := args.Value(kind); text != "" {
		start, err := strconv.ParseUint(text, len(n.alphabet), 31)
		if err != nil {
			return nil, job.Usagef("%s: invalid start value for numerical suffix", job.Curly(text))
		}
		n.number, n.grows = int(start), false
	}
	if text, given := args.Value("a"); given {
		length, err := strconv.ParseUint(text, 10, 8)
		if err != nil {
			return nil, job.Fatalf("invalid suffix length: %s", job.Curly(text))
		}
		n.length = cmp.Or(int(length), n.length)
	}
	return n, nil
}

// spell writes a number in the alphabet, and reports whether it fits.
func (n *pieceNames) spell(number int) (string, bool) {
	digits := make([]byte, n.length)
	for i := range slices.Backward(digits) {
		digits[i], number = n.alphabet[number%len(n.alphabet)], number/len(n.alphabet)
	}
	return string(digits), number == 0
}

func (n *pieceNames) next() (string, error) {
	digits, fits := n.spell(n.number)
	if n.grows && digits[0] == n.alphabet[len(n.alphabet)-1] {
		n.prefix, n.length, n.number = n.prefix+digits[:1], n.length+1, 0
		return n.next()
	}
	if n.number++; !fits {
		return "", job.Fatalf("output file suffixes exhausted")
	}
	return n.prefix + digits + n.suffix, nil
}

type splitter struct {
	*job.Job
	in    *job.Input
	names *pieceNames
	end   byte
}

func split(j *job.Job) error {
	names, err := newPieceNames(j.Flags)
	if err = cmp.Or(err, j.WantOperands(0, 2)); err != nil {
		return err
	}
	ways := slices.DeleteFunc([]string{"#", "l", "b", "C", "n"}, func(way string) bool { return !j.Flags.Has(way) })
	if len(ways) > 1 {
		return job.Usagef("cannot split in more than one way")
	}
	separator := strings.Replace(j.ValueOr("t", "\n"), `\0`, "\x00", 1)
	if len(separator) != 1 {
		return job.Fatalf("multi-character separator %s", job.Curly(separator))
	}
	name := job.OrStdin(j.Operands)[0]
	in, err := j.Open(name)
	if err != nil {
		return cannotOpen(name, err)
	}
	defer in.Close()
	s := splitter{j, in, names, separator[0]}
	if way := cmp.Or(append(ways, "l")...); way == "n" {
		err = s.inChunks(j.ValueOr("n", ""))
	} else {
		err = s.bySize(way)
	}
	return cmp.Or(err, readError(in))
}

// piece writes the output of produce to the next file.
func (s *splitter) piece(produce func()) error {
	name, err := s.names.next()
	if err != nil {
		return err
	}
	if _, input, ok := s.in.Regular(); ok {
		if attr, err := s.FS.Stat(name); err == nil && attr.SameFile(input) {
			return job.Fatalf("%s would overwrite input; aborting", command.Quote(name))
		}
	}
	if s.Flags.Has("verbose") {
		s.Printf("creating file %s\n", command.Quote(name))
	}
	return s.Redirect(name, produce)
}

func (s *splitter) bySize(way string) error {
	unit, text := "lines", s.ValueOr(way, "1000")
	if way == "b" || way == "C" {
		unit = "bytes"
	}
	size, ok := job.ParseCount(text, 10)
	if !ok {
		return job.Fatalf("invalid number of %s: %s", unit, job.Curly(text))
	}
	if size == 0 {
		return job.Fatalf("invalid number of %s: %s: Numerical result out of range", unit, job.Curly(text))
	}
	var held []byte
	produce := func() { portion{count: size, bytes: way == "b", end: s.end}.consumeFirst(s.in, s.Put) }
	if way == "C" {
		produce = func() { held = s.fillWithLines(held, int(size)) }
	}
	for len(held) > 0 || len(s.in.Peek()) > 0 {
		if err := s.piece(produce); err != nil {
			return err
		}
	}
	return nil
}

// fillWithLines writes held and the whole lines that fit, and returns what is left over.
func (s *splitter) fillWithLines(held []byte, size int) []byte {
	if len(held) == 0 {
		held = s.in.RawLine(s.end)
	}
	if len(held) > size {
		s.Put(held[:size])
		return held[size:]
	}
	for len(held) > 0 && len(held) <= size {
		s.Put(held)
		size -= len(held)
		held = s.in.RawLine(s.end)
	}
	return held
}

// inChunks serves -n N, K/N, l/N and l/K/N.
func (s *splitter) inChunks(spec string) error {
	if strings.HasPrefix(spec, "r/") {
		return command.Lacksf("-n r/N is not supported")
	}
	spec, wholeLines := strings.CutPrefix(spec, "l/")
	chosenText, countText, hasChoice := strings.Cut(spec, "/")
	if !hasChoice {
		countText = chosenText
	}
	count, _ := strconv.Atoi(countText)
	chosen, _ := strconv.Atoi(chosenText)
	_, attr, regular := s.in.Regular()
	switch {
	case countText == "0":
		return job.Fatalf("invalid number of chunks: ‘0’: Numerical result out of range")
	case count < 1:
		return job.Fatalf("invalid number of chunks: %s", job.Curly(countText))
	case chosen < 1 || chosen > count:
		return job.Fatalf("invalid chunk number: %s", job.Curly(chosenText))
	case !regular:
		return job.Fatalf("%s: cannot determine file size", command.QuoteIfNeeded(s.in.Name))
	}
	for _, fits := s.names.spell(count - 1); !fits && !s.Flags.Has("a"); _, fits = s.names.spell(count - 1) {
		s.names.length++
	}
	var done int64
	for k := 1; k <= count && !s.Stopped(); k++ {
		limit := min(attr.Size, int64(k)*max(1, attr.Size/int64(count)))
		if k == count {
			limit = attr.Size
		}
		switch {
		case hasChoice && k == chosen:
			s.chunk(limit-done, wholeLines, s.Put)
			return nil
		case hasChoice:
			done += s.chunk(limit-done, wholeLines, func([]byte) {})
		case limit > done || !s.Flags.Has("e"):
			if err := s.piece(func() { done += s.chunk(limit-done, wholeLines, s.Put) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// chunk passes size bytes to use, then the rest of the line if asked, and returns how many.
func (s *splitter) chunk(size int64, wholeLines bool, use func([]byte)) (total int64) {
	last := s.end
	counted := func(data []byte) {
		use(data)
		total, last = total+int64(len(data)), data[len(data)-1]
	}
	portion{count: size, bytes: true}.consumeFirst(s.in, counted)
	if wholeLines && last != s.end {
		portion{count: 1, end: s.end}.consumeFirst(s.in, counted)
	}
	return total
}

package text

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const seqOptions getopt.Spec = "+ f|format= s|separator= w|equal-width"

// parseSeq ends the options at a negative number.
func parseSeq(args []string) (getopt.Args, error) {
	for i, arg := range args {
		if len(arg) < 2 || arg[0] != '-' || !isDigit(arg[1]) && arg[1] != '.' {
			continue
		}
		if parsed, err := seqOptions.Parse(args[:i]); err == nil {
			parsed.Operands = append(parsed.Operands, args[i:]...)
			return parsed, nil
		}
	}
	return seqOptions.Parse(args)
}

// A seqNumber is held exactly, so that steps of 0.1 land on the last number.
type seqNumber struct {
	value    *big.Rat
	infinite int // the sign of an infinity, for which value is 0
	decimals int
	// digits is the width of the whole part as it was typed.
	digits int
}

func parseSeqNumber(text string) (seqNumber, error) {
	plain := strings.ToLower(strings.TrimLeft(text, " \t+"))
	n := seqNumber{value: new(big.Rat)}
	approximate, ok := parseFloat(plain)
	mantissa, exponent, scaled := strings.Cut(plain, "e")
	switch {
	case !ok:
		return n, job.Usagef("invalid floating point argument: %s", job.Curly(text))
	case math.IsNaN(approximate):
		return n, job.Usagef("invalid ‘not-a-number’ argument: %s", job.Curly(text))
	case math.IsInf(approximate, 0):
		n.infinite = int(math.Copysign(1, approximate))
	case strings.Contains(plain, "x"):
		n.value.SetFloat64(approximate)
	default:
		whole, fraction, _ := strings.Cut(mantissa, ".")
		shift, _ := strconv.Atoi(exponent)
		if _, ok := n.value.SetString(plain); !ok || shift < -400 {
			return n, job.Usagef("invalid floating point argument: %s", job.Curly(text))
		}
		if n.decimals = max(0, len(fraction)-shift); !scaled {
			n.digits = len(whole)
		}
	}
	return n, nil
}

func seq(j *job.Job) error {
	if err := j.WantOperands(1, 3); err != nil {
		return err
	}
	texts := []string{"1", "1", j.Operands[len(j.Operands)-1]}
	copy(texts, j.Operands[:len(j.Operands)-1])
	var numbers [3]seqNumber
	for i, text := range texts {
		var err error
		if numbers[i], err = parseSeqNumber(text); err != nil {
			return err
		}
	}
	first, step, last := numbers[0], numbers[1], numbers[2]
	switch {
	case first.infinite != 0 || step.infinite != 0:
		return job.Fatalf("only the last number may be infinite")
	case step.value.Sign() == 0:
		return job.Usagef("invalid Zero increment value: %s", job.Curly(texts[1]))
	case j.Flags.Has("f") && j.Flags.Has("w"):
		return job.Usagef("format string may not be specified when printing equal width strings")
	}
	show, err := seqPrinter(j, first, step, last)
	if err != nil {
		return err
	}
	count, separator := seqLength(first, step, last), j.ValueOr("s", "\n")
	for i := int64(0); i < count && (i%1024 != 0 || !j.Stopped()); i++ {
		if i > 0 {
			j.Print(separator)
		}
		show(i)
	}
	if count > 0 {
		j.PutByte('\n')
	}
	return nil
}

func seqLength(first, step, last seqNumber) int64 {
	if last.infinite != 0 {
		return math.MaxInt64 * int64(max(0, last.infinite*step.value.Sign()))
	}
	steps := new(big.Rat).Sub(last.value, first.value)
	if steps.Quo(steps, step.value).Sign() < 0 {
		return 0
	}
	whole := new(big.Int).Quo(steps.Num(), steps.Denom())
	if whole.BitLen() > 62 {
		return math.MaxInt64
	}
	return whole.Int64() + 1
}

// seqPrinter returns a function that prints the number at an index.
func seqPrinter(j *job.Job, first, step, last seqNumber) (func(int64), error) {
	at := func(i int64) *big.Rat {
		value := big.NewRat(i, 1)
		return value.Add(first.value, value.Mul(value, step.value))
	}
	if text, given := j.Flags.Value("f"); given {
		format, err := floatFormat(text)
		return func(i int64) {
			value, _ := at(i).Float64()
			j.Printf(format, value)
		}, err
	}
	decimals, width := max(first.decimals, step.decimals), 0
	if j.Flags.Has("w") {
		for _, n := range []seqNumber{first, last} {
			width = max(width, len(n.value.FloatString(decimals)), n.digits+decimals+min(decimals, 1))
		}
	}
	small := func(n seqNumber) bool { return n.value.IsInt() && n.value.Num().BitLen() < 62 }
	if decimals+width == 0 && small(first) && small(step) && small(last) {
		from, by := first.value.Num().Int64(), step.value.Num().Int64()
		return func(i int64) { j.Put(strconv.AppendInt(j.Out.AvailableBuffer(), from+i*by, 10)) }, nil
	}
	return func(i int64) {
		text := at(i).FloatString(decimals)
		digits := strings.TrimPrefix(text, "-")
		j.Print(text[:len(text)-len(digits)])
		j.Pad('0', width-len(text))
		j.Print(digits)
	}, nil
}

// floatFormat checks a printf format with one floating-point directive, and spells it for fmt.
func floatFormat(format string) (string, error) {
	masked := strings.ReplaceAll(format, "%%", "  ")
	start := strings.IndexByte(masked, '%')
	if start < 0 {
		return "", job.Fatalf("format %s has no %% directive", job.Curly(format))
	}
	rest := strings.TrimLeft(format[start+1:], "-+#0 '123456789.")
	directive := strings.ReplaceAll(format[start:len(format)-len(rest)], "'", "")
	rest = strings.TrimPrefix(rest, "L")
	switch {
	case rest == "":
		return "", job.Fatalf("format %s ends in %%", job.Curly(format))
	case !strings.ContainsAny(rest[:1], "efgEFG"):
		return "", job.Fatalf("format %s has unknown %%%c directive", job.Curly(format), rest[0])
	case strings.Count(masked, "%") > 1:
		return "", job.Fatalf("format %s has too many %% directives", job.Curly(format))
	case !strings.Contains(directive, "."):
		directive += ".6"
	}
	return format[:start] + directive + rest, nil
}

package text

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const shufOptions getopt.Spec = "e|echo i|input-range= n|head-count= o|output= r|repeat z|zero-terminated"

// A deck is what shuf draws from. A range of numbers is never spelled out.
type deck struct {
	size int
	card func(int) string
}

func shuf(j *job.Job) error {
	count, err := j.Number("n", math.MaxInt, 0, "invalid line count")
	if err != nil {
		return err
	}
	d, err := shufDeck(j, count)
	if err != nil {
		return err
	}
	repeat, end := j.Flags.Has("r"), j.Terminator("z")
	if !repeat {
		count = min(count, d.size)
	} else if d.size == 0 && count > 0 {
		return job.Fatalf("no lines to repeat")
	}
	return j.Redirect(j.ValueOr("o", "-"), func() {
		// This is a Fisher-Yates shuffle that records only the places it has changed.
		moved := map[int]int{}
		at := func(place int) int { return cmp.Or(moved[place], place+1) - 1 }
		for drawn := 0; drawn < count && !j.Stopped(); drawn++ {
			if repeat {
				j.Print(d.card(rand.IntN(d.size)), end)
				continue
			}
			place := drawn + rand.IntN(d.size-drawn)
			j.Print(d.card(at(place)), end)
			moved[place] = at(drawn) + 1
			delete(moved, drawn)
		}
	})
}

func shufDeck(j *job.Job, count int) (deck, error) {
	lines := j.Operands
	switch text, isRange := j.Flags.Value("i"); {
	case isRange && j.Flags.Has("e"):
		return deck{}, job.Usagef("cannot combine -e and -i options")
	case isRange:
		lowText, highText, _ := strings.Cut(text, "-")
		low, lowErr := strconv.ParseUint(lowText, 10, 62)
		high, highErr := strconv.ParseUint(highText, 10, 62)
		if lowErr != nil || highErr != nil || high+1 < low {
			return deck{}, job.Fatalf("invalid input range: %s", job.Curly(text))
		}
		return deck{int(high + 1 - low), func(i int) string { return strconv.Itoa(int(low) + i) }}, j.WantOperands(0, 0)
	case !j.Flags.Has("e"):
		if j.Flags.Has("r") {
			count = math.MaxInt
		}
		err := j.WantOperands(0, 1)
		if err == nil {
			err = withInputs(j, job.OrStdin(j.Operands), func(in []*job.Input) { lines = sample(in[0], lineEnd(j), count) })
		}
		if err != nil {
			return deck{}, err
		}
	}
	return deck{len(lines), func(i int) string { return lines[i] }}, nil
}

// sample returns up to count lines, each as likely as any other, and holds no more.
func sample(in *job.Input, end byte, count int) []string {
	var kept []string
	seen := 0
	for line := range in.Lines(end) {
		if seen++; len(kept) < count {
			kept = append(kept, string(line))
		} else if place := rand.IntN(seen); place < count {
			kept[place] = string(line)
		}
	}
	return kept
}

package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const pasteOptions getopt.Spec = "d|delimiters= s|serial z|zero-terminated"

func paste(j *job.Job) error {
	delimiters, err := parseDelimiters(j.ValueOr("d", "\t"))
	if err != nil {
		return err
	}
	end := lineEnd(j)
	if !j.Flags.Has("s") {
		return withInputs(j, job.OrStdin(j.Operands), func(inputs []*job.Input) {
			pasteAcross(j, inputs, delimiters, end)
		})
	}
	j.EachInput(j.Operands, func(in *job.Input) error {
		count := 0
		for line := range in.Lines(end) {
			if count > 0 {
				j.Print(delimiters[(count-1)%len(delimiters)])
			}
			j.Put(line)
			count++
		}
		j.PutByte(end)
		return in.Err()
	})
	return nil
}

func parseDelimiters(list string) ([]string, error) {
	var delimiters []string
	for rest := cmp.Or(list, `\0`); rest != ""; {
		if after, empty := strings.CutPrefix(rest, `\0`); empty {
			delimiters, rest = append(delimiters, ""), after
			continue
		}
		if rest == `\` {
			return nil, job.Fatalf("delimiter list ends with an unescaped backslash: %s", list)
		}
		var c byte
		c, rest = cutByte(rest)
		delimiters = append(delimiters, string([]byte{c}))
	}
	return delimiters, nil
}

// withInputs opens all inputs at once. Every "-" is the same input.
func withInputs(j *job.Job, names []string, use func([]*job.Input)) error {
	inputs := make([]*job.Input, len(names))
	for i, name := range names {
		if first := slices.Index(names, "-"); name == "-" && first < i {
			inputs[i] = inputs[first]
			continue
		}
		in, err := j.Open(name)
		if err != nil {
			return job.FileError(name, err)
		}
		defer in.Close()
		inputs[i] = in
	}
	use(inputs)
	for _, in := range inputs {
		if err := readError(in); err != nil {
			return err
		}
	}
	return nil
}

func pasteAcross(j *job.Job, inputs []*job.Input, delimiters []string, end byte) {
	var row []byte
	for {
		row = row[:0]
		filled := false
		for i, in := range inputs {
			if i > 0 {
				row = append(row, delimiters[(i-1)%len(delimiters)]...)
			}
			line, ok := in.Line(end)
			row, filled = append(row, line...), filled || ok
		}
		if !filled {
			return
		}
		j.PutLine(row, end)
	}
}

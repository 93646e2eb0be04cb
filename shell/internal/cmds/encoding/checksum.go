package encoding

import (
	"encoding/hex"
	"hash"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const checksumOptions getopt.Spec = "b|binary c|check tag t|text z|zero ignore-missing quiet status strict w|warn"

// A checksum is one of md5sum and its kin.
type checksum struct {
	tag string
	new func() hash.Hash
}

func (c checksum) definition() job.Definition {
	return job.Definition{Name: strings.ToLower(c.tag) + "sum", Options: checksumOptions, Run: c.run}
}

func (c checksum) run(j *job.Job) error {
	if j.Flags.Has("c") {
		if j.Flags.Has("tag") {
			return job.Usagef("the --tag option is meaningless when verifying checksums")
		}
		j.EachInput(j.Operands, func(in *job.Input) error { return c.verify(j, in) })
		return nil
	}
	if option := j.Flags.Last("ignore-missing", "quiet", "status", "strict", "w"); option != "" {
		return job.Usagef("the --%s option is meaningful only when verifying checksums", strings.Replace(option, "w", "warn", 1))
	}
	j.EachInput(j.Operands, func(in *job.Input) error {
		sum, err := c.digest(in)
		if err == nil {
			c.print(j, sum, in.Name)
		}
		return err
	})
	return nil
}

func (c checksum) digest(in *job.Input) (string, error) {
	h := c.new()
	for chunk := range in.Chunks() {
		h.Write(chunk)
	}
	return hex.EncodeToString(h.Sum(nil)), in.Err()
}

// escapeName returns a name on one line, and the backslash that then starts that line.
func escapeName(name string) (mark, escaped string) {
	if !strings.ContainsAny(name, "\\\n\r") {
		return "", name
	}
	return `\`, strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`).Replace(name)
}

func (c checksum) print(j *job.Job, sum, name string) {
	var mark string
	if !j.Flags.Has("z") {
		mark, name = escapeName(name)
	}
	switch {
	case j.Flags.Has("tag"):
		j.Print(mark, c.tag, " (", name, ") = ", sum)
	case j.Flags.Last("b", "t") == "b":
		j.Print(mark, sum, " *", name)
	default:
		j.Print(mark, sum, "  ", name)
	}
	j.Print(j.Terminator("z"))
}

// parseLine reads a line in either of the forms that print writes.
func (c checksum) parseLine(line string) (sum, name string, ok bool) {
	line, escaped := strings.CutPrefix(strings.TrimLeft(line, " \t"), `\`)
	if rest, tagged := strings.CutPrefix(line, c.tag); tagged {
		rest, opened := strings.CutPrefix(strings.TrimPrefix(rest, " "), "(")
		if end := strings.LastIndexByte(rest, ')'); opened && end >= 0 {
			name, sum = rest[:end], strings.TrimLeft(rest[end+1:], " \t=")
		}
	} else if end := strings.IndexAny(line, " \t"); end >= 0 {
		if sum, name = line[:end], line[end+1:]; strings.IndexAny(name, " *") == 0 {
			name = name[1:]
		}
	}
	if escaped {
		name = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r").Replace(name)
	}
	raw, err := hex.DecodeString(sum)
	return strings.ToLower(sum), name, err == nil && len(raw) == c.new().Size() && name != ""
}

type tally struct{ wellFormed, malformed, unread, wrong, right int }

func (c checksum) verify(j *job.Job, list *job.Input) error {
	listName := command.QuoteIfNeeded(list.Name)
	if list.Name == "-" {
		listName = "'standard input'"
	}
	verbosity := j.Flags.Last("quiet", "status", "w")
	var t tally
	number := 0
	for raw := range list.Lines('\n') {
		number++
		line := strings.TrimSuffix(string(raw), "\r")
		switch want, name, ok := c.parseLine(line); {
		case line == "" || line[0] == '#':
		case ok:
			t.wellFormed++
			if result := c.verifyFile(j, name, want, &t); result != "" && verbosity != "status" && (result != "OK" || verbosity != "quiet") {
				printResult(j, name, result)
			}
		default:
			if t.malformed++; verbosity == "w" {
				j.Warnf("%s: %d: improperly formatted %s checksum line", listName, number, c.tag)
			}
		}
	}
	if list.Err() == nil {
		t.report(j, listName, verbosity == "status")
	}
	return list.Err()
}

func printResult(j *job.Job, name, result string) {
	var mark string
	if strings.Contains(name, "\n") {
		mark, name = escapeName(name)
	}
	j.Print(mark, name, ": ", result, "\n")
}

func (c checksum) verifyFile(j *job.Job, name, want string, t *tally) (result string) {
	var got string
	in, err := j.Open(name)
	if err == nil {
		defer in.Close()
		got, err = c.digest(in)
	}
	switch {
	case job.Is(err, syscall.ENOENT) && j.Flags.Has("ignore-missing"):
		return ""
	case err != nil:
		j.FailFile(name, err)
		t.unread++
		return "FAILED open or read"
	case got != want:
		t.wrong++
		return "FAILED"
	}
	t.right++
	return "OK"
}

func (t tally) report(j *job.Job, list string, silent bool) {
	if t.wellFormed == 0 {
		j.Failf("%s: no properly formatted checksum lines found", list)
		return
	}
	if t.right == 0 || t.wrong > 0 || t.malformed > 0 && j.Flags.Has("strict") {
		j.Status = 1
	}
	if silent {
		return
	}
	warn := func(count int, one, several, problem string) {
		if count == 1 {
			j.Warnf("WARNING: 1 %s %s", one, problem)
		} else if count > 1 {
			j.Warnf("WARNING: %d %s %s", count, several, problem)
		}
	}
	warn(t.malformed, "line is", "lines are", "improperly formatted")
	warn(t.unread, "listed file", "listed files", "could not be read")
	warn(t.wrong, "computed checksum", "computed checksums", "did NOT match")
	if t.right == 0 && j.Flags.Has("ignore-missing") {
		j.Warnf("%s: no file was verified", list)
	}
}

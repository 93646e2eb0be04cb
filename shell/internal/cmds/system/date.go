package system

import (
	"bufio"
	"cmp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
)

func dateCommand() command.Command {
	return job.Definition{
		Name: "date", Options: "d|date= f|file= I|iso-8601? R|rfc-email|rfc-822|rfc-2822 rfc-3339= r|reference= s|set= u|utc|universal",
		Run: date,
	}.Command()
}

func date(j *job.Job) error {
	format, err := dateFormat(j)
	if err != nil {
		return err
	}
	now := time.Now().In(datetime.Zone(j.Proc))
	if j.Flags.Has("u") {
		now = now.UTC()
	}
	source := j.Flags.Last("d", "f", "r", "s")
	if slices.ContainsFunc([]string{"d", "f", "r"}, func(other string) bool { return other != source && j.Flags.Has(other) }) {
		return job.Usagef("the options to specify dates for printing are mutually exclusive")
	}
	switch value, _ := j.Flags.Value(source); source {
	case "d":
		printParsed(j, format, value, now)
		return nil
	case "f":
		return printEachLine(j, format, value, now)
	case "s":
		return job.Fatalf("cannot set date: %s", command.Describe(syscall.EPERM))
	case "r":
		attr, err := j.FS.Stat(value)
		if err != nil {
			return job.Fatalf("%s: %s", command.QuoteIfNeeded(value), command.Describe(err))
		}
		now = attr.Mtime.In(now.Location())
	}
	j.Print(datetime.Format(format, now), "\n")
	return nil
}

func printParsed(j *job.Job, format, text string, now time.Time) {
	if t, err := datetime.Parse(text, now); err != nil {
		j.Failf("invalid date %s", job.Curly(text))
	} else {
		j.Print(datetime.Format(format, t), "\n")
	}
}

func printEachLine(j *job.Job, format, name string, now time.Time) error {
	in, err := j.OpenInput(name)
	if err == nil {
		defer in.Close()
		lines := bufio.NewScanner(in)
		for !j.Stopped() && lines.Scan() {
			printParsed(j, format, lines.Text(), now)
		}
		err = lines.Err()
	}
	if err != nil {
		return job.Fatalf("%s: %s", command.QuoteIfNeeded(name), command.Describe(err))
	}
	return nil
}

func dateFormat(j *job.Job) (string, error) {
	if err := j.WantOperands(0, 1); err != nil {
		return "", err
	}
	var formats []string
	for _, o := range j.Flags.Options {
		format, err := standardFormat(o)
		if err != nil {
			return "", err
		}
		if format != "" {
			formats = append(formats, format)
		}
	}
	for _, operand := range j.Operands {
		format, ok := strings.CutPrefix(operand, "+")
		switch {
		case !ok && j.Flags.Has("d", "f", "r"):
			return "", job.Usagef("the argument %s lacks a leading '+';\nwhen using an option to specify date(s), any non-option\n"+
				"argument must be a format string beginning with '+'", job.Curly(operand))
		case !ok:
			return "", job.Fatalf("invalid date %s", job.Curly(operand))
		}
		formats = append(formats, format)
	}
	if len(formats) > 1 {
		return "", job.Fatalf("multiple output formats specified")
	}
	return append(formats, "%a %b %e %T %Z %Y")[0], nil
}

// standardFormat returns the format that an option asks for, or "".
func standardFormat(o getopt.Option) (string, error) {
	switch o.Name {
	case "R":
		return "%a, %d %b %Y %T %z", nil
	case "I":
		precision, err := job.Choose("--iso-8601", cmp.Or(o.Value, "date"), "hours minutes date seconds ns")
		return "%F" + map[string]string{"hours": "T%H%:z", "minutes": "T%R%:z", "seconds": "T%T%:z", "ns": "T%T,%N%:z"}[precision], err
	case "rfc-3339":
		precision, err := job.Choose("--rfc-3339", o.Value, "date seconds ns")
		return "%F" + map[string]string{"seconds": " %T%:z", "ns": " %T.%N%:z"}[precision], err
	}
	return "", nil
}

package text

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const catOptions getopt.Spec = "A|show-all b|number-nonblank e E|show-ends n|number s|squeeze-blank " +
	"t T|show-tabs u v|show-nonprinting"

// A decorator is cat with options. Its state carries over from one file to the next.
type decorator struct {
	*job.Job
	number, numberBlank, squeeze bool
	ends, tabs, nonprinting      bool

	line               int
	midLine, lastBlank bool
	// heldReturn is a carriage return, which -E shows as ^M if a newline follows.
	heldReturn bool
}

func cat(j *job.Job) error {
	has := j.Flags.Has
	d := decorator{
		Job: j, number: has("n", "b"), numberBlank: has("n") && !has("b"), squeeze: has("s"),
		ends: has("A", "e", "E"), tabs: has("A", "t", "T"), nonprinting: has("A", "e", "t", "v"),
	}
	write := j.Put
	if len(j.Flags.Options) > 0 {
		write = d.write
	}
	output := filledOutput(j)
	j.EachInput(j.Operands, func(in *job.Input) error {
		if output().Size > 0 && output().SameFile(inputAttr(j, in)) {
			return errors.New("input file is output file")
		}
		for chunk := range in.Chunks() {
			write(chunk)
		}
		return in.Err()
	})
	if d.heldReturn {
		j.PutByte('\r')
	}
	return nil
}

// filledOutput returns a function that describes standard output, if that is a file, with
// the size that it has once the output so far is written.
func filledOutput(j *job.Job) func() mounts.Attr {
	var attr mounts.Attr
	if file, ok := j.Stdout.(command.File); ok {
		attr, _ = file.Attr() // what cannot be described is the same as no file
	}
	return func() mounts.Attr {
		attr.Size = max(attr.Size, int64(j.Out.Buffered()))
		return attr
	}
}

func inputAttr(j *job.Job, in *job.Input) mounts.Attr {
	if _, attr, ok := in.Regular(); ok || in.Name == "-" {
		return attr
	}
	attr, _ := j.FS.Stat(in.Name) // as in filledOutput
	return attr
}

func (d *decorator) write(chunk []byte) {
	for piece := range bytes.Lines(chunk) {
		text, ended := bytes.CutSuffix(piece, []byte("\n"))
		if !d.midLine && !d.startLine(len(text) == 0) {
			continue
		}
		d.writeText(text)
		if d.midLine = !ended; !ended {
			continue
		}
		if d.heldReturn {
			d.Print("^M")
			d.heldReturn = false
		}
		if d.ends {
			d.PutByte('$')
		}
		d.PutByte('\n')
	}
}

// startLine reports whether the line is to be shown.
func (d *decorator) startLine(blank bool) bool {
	if blank && d.lastBlank && d.squeeze {
		return false
	}
	d.lastBlank = blank
	if d.numberBlank || d.number && !blank {
		d.line++
		putNumber(d.Job, d.line, 6)
		d.PutByte('\t')
	}
	return true
}

// putNumber is Printf("%*d") without the cost.
func putNumber(j *job.Job, n, width int) {
	for rest := n; rest > 9; rest /= 10 {
		width--
	}
	j.Pad(' ', width-1)
	j.Put(strconv.AppendInt(j.Out.AvailableBuffer(), int64(n), 10))
}

func (d *decorator) writeText(text []byte) {
	if !d.ends && !d.tabs && !d.nonprinting {
		d.Put(text)
		return
	}
	for _, c := range text {
		if d.heldReturn {
			d.PutByte('\r')
			d.heldReturn = false
		}
		switch {
		case c == '\t' && d.tabs || c != '\t' && d.nonprinting && (c < ' ' || c > '~'):
			d.Print(job.Visible(c))
		case c == '\r' && d.ends:
			d.heldReturn = true
		default:
			d.PutByte(c)
		}
	}
}

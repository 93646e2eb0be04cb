package encoding

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const odOptions getopt.Spec = "A|address-radix= endian= j|skip-bytes= N|read-bytes= t|format= " +
	"v|output-duplicates w|width? a b c d f h i l o s x"

// maxLineBytes bounds the bytes that od shows on one line.
const maxLineBytes = 1 << 20

type dumper struct {
	*job.Job
	formats   []odFormat
	bigEndian bool
	// address formats an offset, and is empty if none is shown.
	address   string
	lineBytes int
	// lineWidth is that of the widest format, to which the others are spread.
	lineWidth int

	offset   int64
	previous []byte
	starred  bool
}

func od(j *job.Job) error {
	d, err := newDumper(j)
	skip, skipErr := odCount(j, "j", 0)
	left, leftErr := odCount(j, "N", math.MaxInt64)
	if err = cmp.Or(err, skipErr, leftErr); err != nil {
		return err
	}
	d.offset = skip
	var line []byte
	opened := false
	j.EachInput(j.Operands, func(in *job.Input) error {
		opened = true
		for skip -= in.Skip(skip); left > 0; {
			piece := in.Block(int(min(left, int64(d.lineBytes-len(line)))))
			left -= int64(len(piece))
			if line = append(line, piece...); len(line) < d.lineBytes {
				break
			}
			d.line(line)
			line = line[:0]
		}
		in.GiveBack()
		return in.Err()
	})
	if skip > 0 && opened {
		return job.Fatalf("cannot skip past end of combined input")
	}
	if len(line) > 0 {
		d.line(line)
	}
	if d.address != "" && opened {
		j.Printf(d.address+"\n", d.offset)
	}
	return nil
}

func odCount(j *job.Job, option string, fallback int64) (int64, error) {
	text, given := j.Flags.Value(option)
	if !given {
		return fallback, nil
	}
	count, ok := job.ParseCount(text, 0)
	if !ok {
		return 0, job.Fatalf("invalid -%s argument '%s'", option, text)
	}
	return count, nil
}

func newDumper(j *job.Job) (*dumper, error) {
	d := &dumper{Job: j}
	radix := (j.ValueOr("A", "o") + " ")[:1]
	var known bool
	if d.address, known = map[string]string{"o": "%07o", "d": "%07d", "x": "%06x", "n": ""}[radix]; !known {
		return nil, job.Fatalf("invalid output address radix '%s'; it must be one character from [doxn]", radix)
	}
	endian, err := job.Choose("--endian", j.ValueOr("endian", "little"), "little big")
	if err != nil {
		return nil, err
	}
	d.bigEndian = endian == "big"
	if d.formats, err = odFormats(j.Flags); err != nil {
		return nil, err
	}
	width := int64(16)
	if text, given := j.Flags.Value("w"); given {
		if width, known = job.ParseCount(cmp.Or(text, "32"), 10); !known || width > maxLineBytes {
			return nil, job.Fatalf("invalid -w argument '%s'", text)
		}
	}
	unit := slices.MaxFunc(d.formats, func(a, b odFormat) int { return a.size - b.size }).size
	if d.lineBytes = int(width); width == 0 || d.lineBytes%unit != 0 {
		j.Warnf("warning: invalid width %d; using %d instead", width, unit)
		d.lineBytes = unit
	}
	for _, f := range d.formats {
		d.lineWidth = max(d.lineWidth, (f.width+1)*(d.lineBytes/f.size))
	}
	return d, nil
}

func (d *dumper) line(data []byte) {
	offset := d.offset
	d.offset += int64(len(data))
	if bytes.Equal(data, d.previous) && !d.Flags.Has("v") {
		if !d.starred {
			d.Print("*\n")
		}
		d.starred = true
		return
	}
	d.previous, d.starred = append(d.previous[:0], data...), false
	var address string
	if d.address != "" {
		address = fmt.Sprintf(d.address, offset)
	}
	for _, f := range d.formats {
		d.Print(address)
		if used := d.fields(f, data); f.showsText {
			d.Pad(' ', d.lineWidth-used)
			d.Print("  >")
			putShown(d.Job, data)
			d.PutByte('<')
		}
		d.PutByte('\n')
		address = strings.Repeat(" ", len(address))
	}
}

// fields returns the width that it has used.
func (d *dumper) fields(f odFormat, data []byte) (used int) {
	count := d.lineBytes / f.size
	left := count
	for unit := range slices.Chunk(data, f.size) {
		var raw [8]byte
		if copy(raw[:], unit); d.bigEndian {
			slices.Reverse(raw[:f.size])
		}
		text := f.spell(binary.LittleEndian.Uint64(raw[:]))
		left--
		end := d.lineWidth - d.lineWidth*left/count
		d.Pad(' ', end-used-len(text))
		d.Print(text)
		used = end
	}
	return used
}

package encoding

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const (
	xxdOptions getopt.Spec = "+ b|bits c|cols= C|capitalize d e g|groupsize= i|include l|len= n|name= o|offset= " +
		"p|ps|plain|postscript r|revert s|seek= u"

	xxdNoInput  = 2
	xxdNoSeek   = 5
	maxXxdWidth = 256
)

// parseXxd also takes long options with one dash, as in -ps and -len.
func parseXxd(args []string) (getopt.Args, error) {
	args = slices.Clone(args)
	for i, arg := range args {
		if len(arg) > 2 && arg[0] == '-' && strings.Trim(arg[1:], "abcdefghijklmnopqrstuvwxyz") == "" {
			args[i] = "-" + arg
		}
	}
	return xxdOptions.Parse(args)
}

type hexDumper struct {
	*job.Job
	in             *job.Input
	digits         string
	columns, group int
	// seek is where the dump starts, shift what is added to its offsets, and left its length.
	seek, shift, left int64
}

func xxd(j *job.Job) error {
	d, err := newHexDumper(j)
	if err = cmp.Or(err, j.WantOperands(0, 2)); err != nil {
		return err
	}
	names := append(slices.Clone(j.Operands), "-", "-")
	if d.in, err = j.Open(names[0]); err == nil {
		defer d.in.Close()
		if err := d.run(names[1]); err != nil {
			return err
		}
		err = d.in.Err()
	}
	if err != nil {
		j.FailFile(names[0], err)
		j.Status = xxdNoInput
	}
	return nil
}

func newHexDumper(j *job.Job) (*hexDumper, error) {
	columns, group := int64(16), int64(2)
	switch j.Flags.Last("b", "e", "i", "p") {
	case "b":
		columns, group = 6, 1
	case "e":
		group = 4
	case "i":
		columns = 12
	case "p":
		columns = 30
	}
	d := &hexDumper{Job: j, digits: "0123456789abcdef", left: math.MaxInt64}
	if j.Flags.Has("u") {
		d.digits = strings.ToUpper(d.digits)
	}
	usual := columns
	targets := map[string]*int64{"c": &columns, "g": &group, "l": &d.left, "o": &d.shift, "s": &d.seek}
	for _, option := range j.Flags.Options {
		if target := targets[option.Name]; target != nil {
			var err error
			if *target, err = strconv.ParseInt(option.Value, 0, 64); err != nil {
				return nil, job.Fatalf("invalid number for -%s: %s", option.Name, job.Curly(option.Value))
			}
		}
	}
	if columns < 0 || columns > maxXxdWidth && !j.Flags.Has("p", "i") {
		return nil, job.Fatalf("invalid number of columns (max. %d).", maxXxdWidth)
	}
	if j.Flags.Has("p") {
		usual = math.MaxInt
	}
	d.columns = int(cmp.Or(columns, usual))
	d.group = min(cmp.Or(int(max(group, 0)), d.columns), d.columns)
	return d, nil
}

func (d *hexDumper) run(output string) error {
	style := d.Flags.Last("b", "e", "i", "p")
	if d.Flags.Has("r") {
		if style != "" && style != "p" {
			return job.Fatalf("Sorry, cannot revert this type of hexdump")
		}
		return d.revert(output, style == "p")
	}
	if d.seek < 0 {
		_, attr, regular := d.in.Regular()
		if d.seek += attr.Size; !regular || d.seek < 0 {
			return job.Fatalf("Sorry, cannot seek.")
		}
	}
	d.in.Skip(d.seek)
	return d.Redirect(output, func() {
		switch style {
		case "p":
			d.plain()
		case "i":
			d.include()
		default:
			d.table(style)
		}
	})
}

func (d *hexDumper) next(count int) []byte {
	data := d.in.Block(int(max(0, min(d.left, int64(count)))))
	d.left -= int64(len(data))
	return data
}

func (d *hexDumper) appendHex(text []byte, c byte) []byte {
	return append(text, d.digits[c>>4], d.digits[c&15])
}

func (d *hexDumper) plain() {
	column := 0
	for data := d.next(1); len(data) > 0; data = d.next(1) {
		d.Put(d.appendHex(d.Out.AvailableBuffer(), data[0]))
		if column++; column == d.columns {
			d.PutByte('\n')
			column = 0
		}
	}
	if column > 0 {
		d.PutByte('\n')
	}
}

func (d *hexDumper) include() {
	name, lengthSuffix := cName(d.ValueOr("n", d.in.Name)), "_len"
	if d.Flags.Has("C") {
		name, lengthSuffix = strings.ToUpper(name), "_LEN"
	}
	named := d.in.Name != "-" || d.Flags.Has("n")
	if named {
		d.Printf("unsigned char %s[] = {\n", name)
	}
	format, count := "0x%02x", 0
	if d.Flags.Has("u") {
		format = "0X%02X"
	}
	for data := d.next(1); len(data) > 0; data, count = d.next(1), count+1 {
		switch {
		case count == 0:
			d.Print("  ")
		case count%d.columns == 0:
			d.Print(",\n  ")
		default:
			d.Print(", ")
		}
		d.Printf(format, data[0])
	}
	if d.Pad('\n', min(count, 1)); named {
		d.Printf("};\nunsigned int %s%s = %d;\n", name, lengthSuffix, count)
	}
}

func cName(name string) string {
	if strings.IndexAny(name, "0123456789") == 0 {
		name = "__" + name
	}
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, name)
}

func (d *hexDumper) table(style string) {
	address, cell := "%08x: ", 2
	if d.Flags.Has("d") {
		address = "%08d: "
	}
	if style == "b" {
		cell = 8
	}
	width := d.columns*cell + (d.columns+d.group-1)/d.group + 1
	var text []byte
	offset := d.seek + d.shift
	for data := d.next(d.columns); len(data) > 0; data = d.next(d.columns) {
		text = text[:0]
		for group := range slices.Chunk(data, d.group) {
			text = append(d.appendGroup(text, group, style), ' ')
		}
		d.Printf(address, offset)
		d.Put(text)
		d.Pad(' ', width-len(text))
		putShown(d.Job, data)
		d.PutByte('\n')
		offset += int64(len(data))
	}
}

func (d *hexDumper) appendGroup(text, group []byte, style string) []byte {
	if style == "e" {
		text = append(text, strings.Repeat("  ", d.group-len(group))...)
		group = bytes.Clone(group)
		slices.Reverse(group)
	}
	for _, c := range group {
		if style == "b" {
			text = fmt.Appendf(text, "%08b", c)
		} else {
			text = d.appendHex(text, c)
		}
	}
	return text
}

// revert turns a dump back into bytes. It patches an output file in place.
func (d *hexDumper) revert(output string, plain bool) error {
	var file command.File
	var at int64
	produce := func() {
		if plain {
			if d.moveTo(file, &at, d.seek) {
				d.revertPlain()
			}
			return
		}
		for line := range d.in.Lines('\n') {
			if offset, data := parseDumpLine(string(line), d.columns); len(data) > 0 {
				if !d.moveTo(file, &at, offset+d.seek) {
					return
				}
				d.Put(data)
				at += int64(len(data))
			}
		}
	}
	if output == "-" {
		produce()
		return nil
	}
	file, err := d.Create(output, 0)
	if err != nil {
		return job.FileError(output, err)
	}
	return d.WriteTo(file, output, produce)
}

func (d *hexDumper) moveTo(file command.File, at *int64, offset int64) bool {
	var err error
	switch {
	case offset == *at:
	case file != nil:
		d.Flush()
		_, err = file.Seek(offset, io.SeekStart)
	case offset > *at:
		d.Pad(0, int(offset-*at))
	default:
		err = syscall.ESPIPE
	}
	if *at = offset; err != nil {
		d.Warnf("Sorry, cannot seek backwards.")
		d.Status = xxdNoSeek
	}
	return err == nil
}

func hexValue(c byte) int {
	if 'A' <= c && c <= 'F' {
		c += 'a' - 'A'
	}
	return strings.IndexByte("0123456789abcdef", c)
}

func (d *hexDumper) revertPlain() {
	high := -1
	for chunk := range d.in.Chunks() {
		for _, c := range chunk {
			switch low := hexValue(c); {
			case c == ' ' || c == '\t' || c == '\n' || c == '\r':
			case high >= 0 && low >= 0:
				d.PutByte(byte(high<<4 | low))
				high = -1
			default:
				high = low
			}
		}
	}
}

// parseDumpLine reads the offset and the bytes, which end at two spaces.
func parseDumpLine(line string, columns int) (offset int64, data []byte) {
	line = strings.TrimLeft(line, " \t")
	rest := strings.TrimLeft(line, "0123456789abcdefABCDEF")
	offset, err := strconv.ParseInt(line[:len(line)-len(rest)], 16, 62)
	if err != nil {
		return 0, nil
	}
	digits, _, _ := strings.Cut(strings.TrimLeft(rest, ": \t"), "  ")
	data, _ = hex.DecodeString(strings.ReplaceAll(digits, " ", "")) // the bytes end where the digits do
	return offset, data[:min(len(data), columns)]
}

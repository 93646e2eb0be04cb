package sed

import (
	"io"
	"os"

	"github.com/mirage-mount/mirage-mount/shell/internal/records"
)

// An output is a place that lines go to.
type output struct {
	records.Writer
	name string
	// unterminated is set after a line that had no newline, which more output supplies.
	unterminated bool
}

func (o *output) finishLine(terminator byte) {
	if o.unterminated {
		o.Buffer, o.unterminated = append(o.Buffer, terminator), false
	}
}

// An appendix is text, or a file, to write at the end of the cycle.
type appendix struct{ text, file string }

// sideFiles are those that the script names.
type sideFiles struct {
	outputs map[string]*output
	sources map[string]*records.Reader // of R; nil if unreadable
	writing []io.Closer
	reading []io.Closer
}

// openOutputs creates every file that the script may write.
func (m *machine) openOutputs() {
	f := &m.files
	f.outputs = map[string]*output{"/dev/stdout": &m.stdout, "/dev/stderr": {name: "stderr"}}
	f.outputs["/dev/stderr"].To = m.proc.Stderr
	for i := range m.script {
		in := &m.script[i]
		if !in.writes() {
			continue
		}
		if f.outputs[in.file] == nil {
			file, err := m.proc.FS.OpenFile(in.file, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666&^m.proc.Umask)
			if err != nil {
				m.fail(fatal(err, "couldn't open file %s", in.file))
				return
			}
			f.outputs[in.file], f.writing = &output{Writer: records.Writer{To: file}, name: in.file}, append(f.writing, file)
		}
		in.output = f.outputs[in.file]
	}
}

func (m *machine) closeSources() {
	for _, file := range m.files.reading {
		file.Close()
	}
	m.files.reading, m.files.sources = nil, nil
}

func (m *machine) closeFiles() {
	m.flush()
	m.closeSources()
	for _, file := range m.files.writing {
		if err := file.Close(); err != nil {
			m.fail(fatal(err, "couldn't close a file"))
		}
	}
}

func (m *machine) flush() {
	for _, o := range m.files.outputs {
		m.flushOutput(o)
	}
}

func (m *machine) flushOutput(o *output) {
	o.Flush()
	m.wrote(o)
}

// wrote follows each piece of output.
func (m *machine) wrote(o *output) {
	if o.Spill(); o.Err != nil {
		m.fail(fatal(o.Err, "couldn't write to %s", o.name))
	}
}

func (m *machine) print(o *output, line space) {
	o.finishLine(m.terminator)
	if o.Buffer, o.unterminated = append(o.Buffer, line.text...), line.unterminated; !line.unterminated {
		o.Buffer = append(o.Buffer, m.terminator)
	}
	m.wrote(o)
}

func (m *machine) writeText(text []byte) {
	m.out.finishLine(m.terminator)
	m.out.Buffer = append(m.out.Buffer, text...)
	m.wrote(m.out)
}

func (m *machine) writeAppended() {
	for _, a := range m.appended {
		if m.writeText([]byte(a.text)); a.file != "" {
			m.writeFile(a.file)
		}
	}
	m.appended = m.appended[:0]
}

// openSource opens the file of r or R. One that cannot be opened counts as empty.
func (m *machine) openSource(name string) io.ReadCloser {
	if name == "/dev/stdin" {
		return io.NopCloser(m.proc.Stdin)
	}
	if o := m.files.outputs[name]; o != nil {
		m.flushOutput(o)
	}
	file, err := m.proc.FS.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return nil
	}
	return file
}

func (m *machine) writeFile(name string) {
	file := m.openSource(name)
	if file == nil {
		return
	}
	defer file.Close()
	in := records.NewReader(m.proc.Ctx, file)
	for m.err == nil && in.Fill() {
		m.writeText(in.Data())
		in.Discard(len(in.Data()))
	}
	if err := in.Err(); err != nil {
		m.fail(fatal(err, "read error on %s", name))
	}
}

func (m *machine) appendLineOf(name string) {
	f := &m.files
	in, known := f.sources[name]
	if !known {
		if file := m.openSource(name); file != nil {
			in, f.reading = records.NewReader(m.proc.Ctx, file), append(f.reading, file)
		}
		if f.sources == nil {
			f.sources = map[string]*records.Reader{}
		}
		f.sources[name] = in
	}
	if in == nil {
		return
	}
	switch line, terminated, ok := in.Next(m.terminator); {
	case terminated:
		m.appended = append(m.appended, appendix{text: string(line) + string(rune(m.terminator))})
	case ok:
		m.appended = append(m.appended, appendix{text: string(line)})
	}
}

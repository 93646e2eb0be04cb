package sed

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
)

// input is the sequence of files to edit.
type input struct {
	names                          []string // not yet opened
	separate, inPlace, followLinks bool
	suffix                         string

	name   string // of the file that the last line came from
	row    int
	missed bool // a file could not be read

	opened string
	file   io.Closer // nil for standard input
	reader *records.Reader
	draft  *draft
}

// A draft is the new content of a file that is being edited in place.
type draft struct {
	output
	file   command.File
	target string
}

// readLine puts the next line in the pattern space, or after what is there.
func (m *machine) readLine(join bool) bool {
	m.writeAppended()
	in := &m.input
	if !m.findInput() {
		return false
	}
	line, terminated, _ := in.reader.Next(m.terminator)
	if join {
		m.pattern.text = append(m.pattern.text, m.terminator)
	} else {
		m.pattern.text = m.pattern.text[:0]
	}
	m.pattern.text, m.pattern.unterminated = append(m.pattern.text, line...), !terminated
	in.name, m.replaced = in.opened, false
	in.row++
	return true
}

func (m *machine) atLastLine() bool {
	if m.input.separate {
		return !m.input.reader.More()
	}
	return !m.findInput()
}

// findInput moves on through the files until one has something left, and reports whether one does.
func (m *machine) findInput() bool {
	in := &m.input
	for in.reader == nil || !in.reader.More() {
		if m.closeInput(); len(in.names) == 0 || m.err != nil {
			return false
		}
		in.opened, in.names = in.names[0], in.names[1:]
		m.openInput()
		if in.separate {
			in.row, m.hold.text = 0, m.hold.text[:0]
			m.resetRanges()
			m.closeSources()
		}
	}
	return true
}

func (m *machine) openInput() {
	in := &m.input
	source := m.proc.Stdin
	if in.opened != "-" || in.inPlace {
		file, err := m.proc.FS.OpenFile(in.opened, os.O_RDONLY, 0)
		if err != nil {
			m.flush()
			m.proc.Errorf("can't read %s: %s", in.opened, command.Describe(err))
			in.missed = true
			return
		}
		if in.file, source = file, file; in.inPlace {
			if err := m.startDraft(file); err != nil {
				m.fail(err)
				return
			}
		}
	}
	if m.unbuffered {
		source = byteByByte{source}
	}
	in.reader = records.NewReader(m.proc.Ctx, source)
	in.reader.Waiting = m.flush
}

// byteByByte keeps sed -u from taking more of a shared input than it uses.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }

func (m *machine) closeInput() {
	in := &m.input
	if in.reader != nil {
		if err := in.reader.Err(); err != nil {
			m.fail(fatal(err, "read error on %s", in.opened))
		}
		if in.file == nil {
			in.reader.GiveBack()
		}
	}
	if in.file != nil {
		in.file.Close()
	}
	if in.draft != nil {
		m.finishDraft(in.draft)
	}
	in.reader, in.file, in.draft, m.out = nil, nil, nil, &m.stdout
}

func (m *machine) startDraft(original command.File) error {
	files, target := m.proc.FS, m.input.opened
	attr, err := original.Attr()
	if err == nil && !attr.Mode.IsRegular() {
		return failure{statusPanic, "couldn't edit " + target + ": not a regular file"}
	}
	if err == nil && m.input.followLinks {
		target, err = files.Realpath(target)
	}
	if err != nil {
		return fatal(err, "couldn't edit %s", m.input.opened)
	}
	dir, _ := path.Split(target)
	d := &draft{target: target}
	d.name = dir + "sed" + rand.Text()[:8]
	if d.file, err = files.OpenFile(d.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return fatal(err, "couldn't open temporary file %s", d.name)
	}
	d.To, m.input.draft, m.out = d.file, d, &d.output
	err = files.Chmod(d.name, attr.Mode&(fs.ModePerm|fs.ModeSetuid|fs.ModeSetgid))
	if err != nil && !errors.Is(err, syscall.ENOTSUP) {
		return fatal(err, "couldn't keep the permissions of %s", target)
	}
	return nil
}

// finishDraft puts the draft in place if all went well, and else leaves the file as it was.
func (m *machine) finishDraft(d *draft) {
	m.flushOutput(&d.output)
	if err := d.file.Close(); err != nil {
		m.fail(fatal(err, "couldn't close %s", d.name))
	}
	if m.err == nil {
		m.fail(m.replace(d))
	}
	if m.err != nil {
		_ = m.proc.FS.Unlink(d.name) // the first error is the one to report
	}
}

func (m *machine) replace(d *draft) error {
	files := m.proc.FS
	backup := backupName(d.target, m.input.suffix)
	if backup != d.target {
		if err := files.Rename(d.target, backup, 0); err != nil {
			return fatal(err, "cannot rename %s", d.target)
		}
	}
	if err := files.Rename(d.name, d.target, 0); err != nil {
		if backup != d.target {
			_ = files.Rename(backup, d.target, 0) // failing that, the backup still has the content
		}
		return fatal(err, "cannot replace %s", d.target)
	}
	return nil
}

// backupName applies the suffix of -i, in which "*" stands for the file's name.
func backupName(file, suffix string) string {
	if strings.Contains(suffix, "*") {
		return strings.ReplaceAll(suffix, "*", file)
	}
	return file + suffix
}

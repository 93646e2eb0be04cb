package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// An unpacker lists or extracts an archive.
type unpacker struct {
	*tarJob
	strip int
	// sites holds the target directories, by the value of -C.
	sites map[string]*site
}

func (t *tarJob) unpack() error {
	u := &unpacker{tarJob: t, sites: map[string]*site{}}
	if err := u.readOptions(); err != nil {
		return err
	}
	name := archiveName(t.Flags)
	in, err := t.OpenInput(name)
	if err != nil {
		return unrecoverable(name, "Cannot open", err)
	}
	defer in.Close()
	err = u.readCompressed(bufio.NewReaderSize(in, bufferSize))
	for _, s := range u.sites {
		s.finish(func(name string, err error) { t.fail(name, "Cannot change mode or time", err) })
	}
	if err == nil && !t.Stopped() {
		u.reportMissing()
	}
	return err
}

func (u *unpacker) readOptions() error {
	if text, ok := u.Flags.Value("strip-components"); ok {
		count, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return job.Usagef("%s: Invalid number of elements", text)
		}
		u.strip = int(count)
	}
	switch {
	case u.Flags.Has("x") && u.Flags.Has("P"):
		return job.Fatalf("-P is not supported when extracting: an archive cannot write outside its target; use -C")
	case archiveName(u.Flags) == "-" && u.Terminal[0]:
		return job.Fatalf("Refusing to read archive contents from terminal (missing -f option?)")
	case u.Flags.Has("t"):
		u.verbosity++
	case u.Flags.Has("O"):
		u.listing = u.Stderr
	}
	return nil
}

// readCompressed goes by the archive's first bytes, unless -I names a program.
func (u *unpacker) readCompressed(in *bufio.Reader) error {
	head, _ := in.Peek(len("\xfd7zXZ")) // a failed read fails again later
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch asked := u.askedCompressor(); {
	case u.Flags.Has("I"):
		return u.decompressWith(asked, in, u.readMembers)
	case starts(gzipMagic):
		return u.readMembers(&gunzipper{in: in})
	case starts("BZh"):
		return u.readMembers(bzip2.NewReader(in))
	case starts("\xfd7zXZ"):
		return u.decompressWith("xz", in, u.readMembers)
	case starts("\x28\xb5\x2f\xfd"):
		return u.decompressWith("zstd", in, u.readMembers)
	case asked == gzipProgram:
		fmt.Fprint(u.Stderr, "\ngzip: stdin: not in gzip format\n")
		return childError(1)
	}
	return u.readMembers(in)
}

func (u *unpacker) readMembers(in io.Reader) error {
	reader := tar.NewReader(in)
	for first := true; !u.Stopped(); first = false {
		h, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			// Reading on checks the sum of a compressed archive, and spares a writer its SIGPIPE.
			readErr, _ := u.Copy(io.Discard, in, 0)
			return damaged(readErr)
		case first && (errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF)):
			u.failf("This does not look like a tar archive")
			return nil
		case err != nil:
			return damaged(err)
		}
		if asked := u.selecting(h.Name); asked != nil && h.Typeflag != tar.TypeXGlobalHeader {
			if err := u.handle(h, reader, asked.dir); err != nil {
				return err
			}
		}
	}
	return nil
}

func damaged(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return job.Fatalf("Unexpected EOF in archive\ntar: Error is not recoverable: exiting now")
	}
	return job.Fatalf("Cannot read: %s\ntar: Error is not recoverable: exiting now", command.Describe(err))
}

// selecting returns the first name that asks for a member, or nil.
func (u *unpacker) selecting(member string) (first *tarName) {
	member = job.TrimSlashes(member)
	if len(u.names) == 0 {
		first = &u.last
	}
	for _, n := range u.names {
		name := job.TrimSlashes(n.name)
		if member == name || !n.shallow && strings.HasPrefix(member, name+"/") || n.wildcards && fnmatch.Match(name, member, fnmatch.LeadingDir) {
			n.found, first = true, cmp.Or(first, n)
		}
	}
	if u.last.excludes(member) {
		return nil
	}
	return first
}

func (u *unpacker) reportMissing() {
	hinted := u.Flags.Has("wildcards", "no-wildcards")
	for _, n := range u.names {
		if n.found {
			continue
		}
		if !hinted && fnmatch.HasWildcard(n.name) {
			hinted = true
			u.Warnf("Pattern matching characters used in file names")
			u.Warnf("Use --wildcards to enable pattern matching, or --no-wildcards to suppress this warning")
		}
		u.failf("%s: Not found in archive", tarQuote(n.name))
	}
}

// localName returns the name that a member gets, which is empty if all of it is stripped.
func (u *unpacker) localName(name, kind string) (string, error) {
	name = u.relativeName(name, kind)
	for range min(u.strip, len(name)) {
		_, name, _ = strings.Cut(name, "/")
		name = strings.TrimLeft(name, "/")
	}
	if name == "" {
		return "", nil
	}
	return u.transformed(name)
}

func (u *unpacker) handle(h *tar.Header, content io.Reader, dir string) error {
	name, err := u.localName(h.Name, "member names")
	if err != nil {
		return err
	}
	shown := h.Name
	if u.Flags.Has("show-transformed-names") {
		shown = name
	}
	switch {
	case u.Flags.Has("t"):
		u.show(h, shown)
	case hasDotDot(h.Name):
		u.failf("%s: Member name contains '..'", tarQuote(h.Name))
	case name == "":
	case u.Flags.Has("O"):
		u.show(h, shown)
		readErr, _ := u.Copy(u.Out, content, max(h.Size, 1))
		return damaged(readErr)
	default:
		if u.sites[dir] == nil {
			if u.sites[dir], err = openSite(u.Job, dir); err != nil {
				return unrecoverable(dir, "Cannot open", err)
			}
		}
		u.show(h, shown)
		return u.extract(u.sites[dir], h, name, content)
	}
	return nil
}

func (u *unpacker) extract(s *site, h *tar.Header, name string, content io.Reader) error {
	m := member{name: job.TrimSlashes(name), mode: h.FileInfo().Mode().Perm(), size: h.Size}
	if u.Flags.Last("p", "no-same-permissions") != "p" {
		m.mode &^= u.Umask
	}
	if !u.Flags.Has("m") {
		m.mtime = h.ModTime
	}
	if u.keepsOld(s, h, m.name) {
		return nil
	}
	var readErr, err error
	doing := "Cannot open"
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		readErr, err = s.writeFile(m, content)
	case tar.TypeDir:
		doing, err = "Cannot mkdir", s.mkdir(m)
	case tar.TypeSymlink:
		doing, err = "Cannot create symlink to "+job.Curly(h.Linkname), s.symlink(m, h.Linkname)
	case tar.TypeLink:
		var to string
		if to, err = u.localName(h.Linkname, "hard link targets"); err == nil {
			doing, err = "Cannot hard link to "+job.Curly(to), s.link(m.name, to)
		}
	default:
		doing, err = "Cannot mknod", syscall.EPERM
	}
	if err != nil {
		u.fail(m.name, doing, err)
	}
	return damaged(readErr)
}

// keepsOld reports whether a file that is there already is to stay.
func (u *unpacker) keepsOld(s *site, h *tar.Header, name string) bool {
	policy := u.Flags.Last("k", "skip-old-files", "keep-newer-files")
	if policy == "" {
		return false
	}
	switch old, err := s.lstat(name); {
	case err != nil:
		return false
	case old.Mode.IsDir() && h.Typeflag == tar.TypeDir:
	case policy == "k":
		u.fail(name, "Cannot open", syscall.EEXIST)
	case policy == "keep-newer-files" && h.ModTime.After(old.Mtime):
		return false
	case policy == "keep-newer-files":
		u.Warnf("Current %s is newer or same age", job.Curly(name))
	}
	return true
}

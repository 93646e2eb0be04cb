package archive

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/filemode"
	"github.com/mirage-mount/mirage-mount/shell/internal/units"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const (
	tarBlock  = 512
	tarRecord = 20 * tarBlock
)

type packer struct {
	*tarJob
	writer *tar.Writer
	// overrides apply --owner and its kin.
	overrides []func(*tar.Header)
	format    tar.Format
	// self describes the archive, which is not to be packed into itself.
	self mounts.Attr
	// stored holds the times of the members that are there already, for -u.
	stored map[string]time.Time
	// linked holds the first name of each file that has several, by device and inode.
	linked map[[2]uint64]string
	// packed lists what --remove-files is to remove, once the archive is safe.
	packed []*walk.Node
	// broken is the error that makes the archive unusable.
	broken error
}

func (t *tarJob) pack() error {
	p := &packer{tarJob: t, format: tar.FormatGNU, stored: map[string]time.Time{}, linked: map[[2]uint64]string{}}
	name := archiveName(t.Flags)
	compressor, err := p.readOptions(name)
	if err != nil {
		return err
	}
	if name == "-" {
		t.listing = t.Stderr
		if file, ok := t.Stdout.(command.File); ok {
			p.self, _ = file.Attr() // without it, the archive is packed like any other file
		}
		out := io.Writer(t.Out)
		if isFilter(compressor) {
			out = t.Stdout // a filter writes while tar goes on, so it cannot share the buffer
		}
		if err = p.writeCompressed(out, 0, compressor); t.Stopped() {
			return nil
		}
	} else {
		file, start, openErr := p.openArchive(name)
		if openErr != nil {
			return unrecoverable(name, "Cannot open", openErr)
		}
		out := bufio.NewWriterSize(file, bufferSize)
		err = cmp.Or(p.writeCompressed(out, start, compressor), out.Flush(), file.Close())
	}
	if failed, ok := errors.AsType[childError](err); ok {
		return failed
	}
	if err != nil {
		return unrecoverable(name, "Cannot write", err)
	}
	p.removePacked()
	return nil
}

func (p *packer) readOptions(name string) (compressor string, err error) {
	if compressor = p.askedCompressor(); p.Flags.Has("a") {
		compressor = cmp.Or(compressorBySuffix(name), compressor)
	}
	switch appends := !p.Flags.Has("c"); {
	case !appends && len(p.names) == 0 && !p.Flags.Has("T"):
		return "", job.Usagef("Cowardly refusing to create an empty archive")
	case appends && name == "-":
		return "", job.Usagef("Options '-Aru' are incompatible with '-f -'")
	case appends && compressor != "":
		return "", job.Usagef("Cannot update compressed archives")
	case name == "-" && p.Terminal[1]:
		return "", job.Fatalf("Refusing to write archive contents to terminal (missing -f option?)")
	}
	for _, o := range p.Flags.Options {
		if err := p.set(o); err != nil {
			return "", err
		}
	}
	if isFilter(compressor) {
		err = p.findCompressor(compressor)
	}
	return compressor, err
}

func (p *packer) set(o getopt.Option) error {
	override := func(change func(*tar.Header)) { p.overrides = append(p.overrides, change) }
	switch o.Name {
	case "owner":
		name, id := parseOwner(o.Value, p.Host.UserNames, p.Host.UID)
		override(func(h *tar.Header) { h.Uname, h.Uid = name, id })
	case "group":
		name, id := parseOwner(o.Value, p.Host.GroupNames, p.Host.GID)
		override(func(h *tar.Header) { h.Gname, h.Gid = name, id })
	case "mtime":
		mtime, err := datetime.Parse(o.Value, time.Now().In(p.zone))
		if err != nil {
			return job.Fatalf("unknown date format %s", job.Curly(o.Value))
		}
		override(func(h *tar.Header) { h.ModTime = mtime })
	case "mode":
		change, err := filemode.Parse(o.Value)
		if err != nil {
			return job.Fatalf("Invalid mode given on option")
		}
		override(func(h *tar.Header) { h.Mode = int64(change.Apply(h.FileInfo().Mode(), p.Umask)) })
	case "H", "posix":
		formats := map[string]tar.Format{"gnu": tar.FormatGNU, "ustar": tar.FormatUSTAR, "pax": tar.FormatPAX, "posix": tar.FormatPAX}
		if p.format = formats[cmp.Or(o.Value, o.Name)]; p.format == tar.FormatUnknown {
			return job.Usagef("%s: Invalid archive format", o.Value)
		}
	}
	return nil
}

// parseOwner reads NAME, ID or NAME:ID.
func parseOwner(text string, names map[uint32]string, own uint32) (name string, id int) {
	name, number, _ := strings.Cut(text, ":")
	if id, err := strconv.ParseUint(cmp.Or(number, name), 10, 32); err == nil {
		if number == "" {
			name = names[uint32(id)]
		}
		return name, int(id)
	}
	for id, known := range names {
		if known == name {
			own = id
		}
	}
	return name, int(own)
}

// openArchive returns the file, placed where the next member belongs, and that place.
func (p *packer) openArchive(name string) (file command.File, start int64, err error) {
	if p.Flags.Has("c") {
		file, err = p.Create(name, os.O_TRUNC)
	} else {
		file, err = p.FS.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o666&^p.Umask)
	}
	if err != nil {
		return nil, 0, err
	}
	if p.self, err = file.Attr(); err == nil && !p.Flags.Has("c") {
		start, err = p.seekEnd(file)
	}
	if err != nil {
		file.Close()
	}
	return file, start, err
}

func (p *packer) seekEnd(file command.File) (int64, error) {
	read := &counter{w: io.Discard}
	reader := tar.NewReader(io.TeeReader(bufio.NewReaderSize(file, bufferSize), read))
	for {
		end := units.Blocks(read.n, tarBlock) * tarBlock
		h, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return file.Seek(end, io.SeekStart)
		}
		if err != nil {
			return 0, job.Fatalf("only a plain tar archive can be added to")
		}
		if p.stored[h.Name] = h.ModTime; h.Size > 0 {
			if err, _ := p.Copy(io.Discard, reader, h.Size); err != nil {
				return 0, err
			}
		}
	}
}

func (p *packer) writeCompressed(out io.Writer, start int64, compressor string) error {
	write := func(out io.Writer) error { return p.writeArchive(out, start) }
	switch compressor {
	case "":
		return write(out)
	case gzipProgram:
		zipped := gzip.NewWriter(out)
		zipped.ModTime = gzipTime(time.Time{})
		if err := write(zipped); err != nil {
			return err
		}
		return zipped.Close()
	}
	return p.compressWith(compressor, out, write)
}

func (p *packer) writeArchive(out io.Writer, start int64) error {
	written := &counter{out, start}
	p.writer = tar.NewWriter(written)
	for _, name := range p.names {
		p.addTree(name)
	}
	if err := cmp.Or(p.broken, p.Ctx.Err(), p.writer.Close()); err != nil {
		return err
	}
	_, err := out.Write(make([]byte, units.Blocks(written.n, tarRecord)*tarRecord-written.n))
	return err
}

func (p *packer) addTree(top *tarName) {
	root := beneath(top.dir, top.name)
	nameOf := func(n *walk.Node) string { return job.TrimSlashes(top.name + n.Path[len(root):]) }
	w := walk.Walker{}
	if p.Flags.Has("h") {
		w.Follow = walk.Always
	}
	w.Error = func(n *walk.Node, err error) {
		if n.Attr.Mode.IsDir() {
			p.unreadable(nameOf(n), "Cannot open", err)
		} else {
			p.unreadable(nameOf(n), "Cannot stat", err)
		}
	}
	w.Visit = func(n *walk.Node) walk.Step {
		if top.excludes(nameOf(n)) {
			return walk.Skip
		}
		switch p.broken = cmp.Or(p.broken, p.add(n, nameOf(n))); {
		case p.broken != nil:
			return walk.Stop
		case top.shallow || n.Parent != nil && n.Attr.Dev != n.Parent.Attr.Dev && p.Flags.Has("one-file-system"):
			return walk.Skip
		}
		return walk.Continue
	}
	w.Walk(p.Ctx, p.FS, root)
}

func (p *packer) unreadable(name, doing string, err error) {
	if p.Flags.Has("ignore-failed-read") {
		p.Warnf("%s: Warning: %s: %s", tarQuote(name), doing, command.Describe(err))
	} else {
		p.fail(name, doing, err)
	}
}

// add returns an error only if the archive is broken.
func (p *packer) add(n *walk.Node, name string) error {
	if n.Attr.SameFile(p.self) {
		p.Warnf("%s: file is the archive; not dumped", tarQuote(name))
		return nil
	}
	h, err := p.header(n, name)
	if err != nil {
		p.unreadable(name, "Cannot stat", err)
		return nil
	}
	if stored, ok := p.stored[h.Name]; ok && p.Flags.Has("u") && !h.ModTime.After(stored) {
		return nil
	}
	var content command.File
	if h.Typeflag == tar.TypeReg {
		if content, err = p.FS.OpenFile(n.Path, os.O_RDONLY, 0); err != nil {
			p.unreadable(name, "Cannot open", err)
			return nil
		}
		defer content.Close()
	}
	if err := p.writer.WriteHeader(h); err != nil {
		return err
	}
	if n.Attr.Mode.IsDir() {
		name = walk.Join(name, "")
	}
	if p.Flags.Has("show-transformed-names") {
		name = h.Name
	}
	if p.show(h, name); content != nil {
		if whole, err := p.addContent(name, content, h.Size); !whole {
			return err
		}
	}
	p.remember(n, h)
	return nil
}

func (p *packer) remember(n *walk.Node, h *tar.Header) {
	if h.Typeflag == tar.TypeReg && n.Attr.Nlink > 1 && n.Attr.Ino != 0 {
		p.linked[[2]uint64{n.Attr.Dev, n.Attr.Ino}] = h.Name
	}
	if p.Flags.Has("remove-files") {
		p.packed = append(p.packed, n)
	}
}

// addContent writes exactly size bytes, and reports whether they were all the file's own.
func (p *packer) addContent(name string, content io.Reader, size int64) (whole bool, err error) {
	written := &counter{w: p.writer}
	readErr, writeErr := p.Copy(written, io.LimitReader(content, size), max(size, 1))
	missing := size - written.n
	switch {
	case writeErr != nil || missing == 0:
		return writeErr == nil, writeErr
	case readErr != nil:
		p.fail(name, "Read error", readErr)
	default:
		p.Failf("%s: File shrank by %d bytes; padding with zeros", tarQuote(name), missing)
	}
	for zeros := make([]byte, bufferSize); missing > 0 && err == nil; missing -= bufferSize {
		_, err = p.writer.Write(zeros[:min(missing, bufferSize)])
		err = cmp.Or(err, p.Ctx.Err())
	}
	return false, err
}

func (p *packer) header(n *walk.Node, name string) (*tar.Header, error) {
	a := n.Attr
	name, err := p.transformed(p.relativeName(name, "member names"))
	if err != nil {
		return nil, err
	}
	h := &tar.Header{
		Name: name, Mode: int64(filemode.Of(a.Mode)), ModTime: a.Mtime.Truncate(time.Second), Format: p.format,
		Uid: int(a.UID), Gid: int(a.GID), Uname: p.Host.UserNames[a.UID], Gname: p.Host.GroupNames[a.GID],
	}
	switch first, seen := p.linked[[2]uint64{a.Dev, a.Ino}]; {
	case seen:
		h.Typeflag, h.Linkname = tar.TypeLink, first
	case a.Mode.IsRegular():
		h.Typeflag, h.Size = tar.TypeReg, a.Size
	case a.Mode.IsDir():
		h.Typeflag, h.Name = tar.TypeDir, walk.Join(name, "")
	case job.IsLink(a):
		h.Typeflag = tar.TypeSymlink
		h.Linkname, err = p.FS.Readlink(n.Path)
	case a.Mode&fs.ModeNamedPipe != 0:
		h.Typeflag = tar.TypeFifo
	default:
		err = syscall.ENOTSUP
	}
	for _, override := range p.overrides {
		override(h)
	}
	if p.Flags.Has("numeric-owner") {
		h.Uname, h.Gname = "", ""
	}
	return h, err
}

func (p *packer) removePacked() {
	if p.Flush(); p.Stopped() {
		return
	}
	for _, n := range slices.Backward(p.packed) {
		remove, doing := p.FS.Unlink, "Cannot unlink"
		if n.Attr.Mode.IsDir() && !n.Followed {
			remove, doing = p.FS.Rmdir, "Cannot rmdir"
		}
		if err := remove(n.Path); err != nil {
			p.fail(n.Path, doing, err)
		}
	}
}

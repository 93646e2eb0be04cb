package archive

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const gzipOptions getopt.Spec = "c|stdout|to-stdout d|decompress|uncompress f|force k|keep l|list n|no-name q|quiet|silent " +
	"r|recursive S|suffix= t|test v|verbose 1|fast 2 3 4 5 6 7 8 9|best"

// gzipWarning is the status if nothing worse happened.
const gzipWarning = 2

// gzipCommand returns gzip under a name that implies some options.
func gzipCommand(name string, implied ...string) command.Command {
	parse := func(args []string) (getopt.Args, error) {
		a, err := gzipOptions.Parse(args)
		for _, option := range implied {
			a.Options = append(a.Options, getopt.Option{Name: option})
		}
		return a, err
	}
	return job.Definition{Name: name, Parse: parse, Run: runGzip}.Command()
}

func gzipSuffix(a getopt.Args) string {
	if suffix, ok := a.Value("S"); ok {
		return suffix
	}
	return ".gz"
}

// plainName returns the name that a compressed file had, and whether it looks compressed.
func plainName(a getopt.Args, name string) (string, bool) {
	for _, suffix := range []string{gzipSuffix(a), ".gz", ".z", "-gz", "-z", "_z", ".tgz", ".taz"} {
		if cut := len(name) - len(suffix); cut > 0 && name[cut-1] != '/' && strings.EqualFold(name[cut:], suffix) {
			if suffix == ".tgz" || suffix == ".taz" {
				return name[:cut] + ".tar", true
			}
			return name[:cut], true
		}
	}
	return name, false
}

type gzipper struct {
	*job.Job
	expands, inPlace bool
	// These sum up a listing.
	listed int
	totals sizes
}

// sizes are those of a file's two forms. Overhead is the part of packed that is not data.
type sizes struct{ packed, plain, overhead int64 }

func (s sizes) ratio() string {
	if s.plain == 0 {
		return "  0.0%"
	}
	return fmt.Sprintf("%5.1f%%", 100*float64(s.plain-s.packed+s.overhead)/float64(s.plain))
}

func runGzip(j *job.Job) error {
	named := *j.Proc
	named.Args = []string{"gzip"} // the other two are scripts that run gzip
	j.Proc = &named
	if gzipSuffix(j.Flags) == "" {
		return job.Fatalf("invalid suffix ''")
	}
	g := &gzipper{Job: j, expands: j.Flags.Has("d", "t", "l"), inPlace: !j.Flags.Has("c", "t", "l")}
	if len(j.Operands) == 0 {
		j.Operands = []string{"-"}
	}
	w := walk.Walker{Visit: g.visit, Error: func(n *walk.Node, err error) { g.fail(n.Path, err) }}
	if j.Flags.Has("f") || !g.inPlace {
		w.Follow = walk.Always
	}
	for _, name := range j.Operands {
		if name == "-" {
			g.filter()
		} else {
			w.Walk(j.Ctx, j.FS, g.completed(name))
		}
	}
	if g.listed > 1 {
		g.list(g.totals, "(totals)")
	}
	return nil
}

// completed adds the suffix to the name of a compressed file, if it was left out.
func (g *gzipper) completed(name string) string {
	if _, suffixed := plainName(g.Flags, name); g.expands && !suffixed {
		if _, err := g.FS.Lstat(name); job.Is(err, syscall.ENOENT) {
			return name + gzipSuffix(g.Flags)
		}
	}
	return name
}

func (g *gzipper) fail(name string, err error) {
	g.Warnf("%s: %s", name, command.Describe(err))
	g.Status = 1
}

func (g *gzipper) warnf(format string, args ...any) {
	if g.Status = cmp.Or(g.Status, gzipWarning); !g.Flags.Has("q") {
		g.Warnf(format, args...)
	}
}

func (g *gzipper) filter() {
	switch {
	case g.Flags.Has("f"):
	case g.expands && g.Terminal[0]:
		g.Failf("compressed data not read from a terminal. Use -f to force decompression.")
		return
	case !g.expands && g.Terminal[1]:
		g.Failf("compressed data not written to a terminal. Use -f to force compression.")
		return
	}
	g.toOutput(g.Stdin, "stdin", gzip.Header{})
}

func (g *gzipper) visit(n *walk.Node) walk.Step {
	plain, suffixed := plainName(g.Flags, n.Path)
	switch strict := g.inPlace && !g.Flags.Has("f"); {
	case g.Stopped():
		return walk.Stop
	case n.Attr.Mode.IsDir() && g.Flags.Has("r"):
		return walk.Continue
	case n.Attr.Mode.IsDir():
		g.warnf("%s is a directory -- ignored", n.Path)
	case job.IsLink(n.Attr):
		g.fail(n.Path, syscall.ELOOP)
	case g.inPlace && !n.Attr.Mode.IsRegular():
		g.warnf("%s is not a directory or a regular file - ignored", n.Path)
	case strict && n.Attr.Nlink > 1:
		g.warnf("%s has %d other link%s -- file ignored", n.Path, n.Attr.Nlink-1, "s"[:min(1, n.Attr.Nlink-2)])
	case g.expands && g.inPlace && !suffixed:
		if !g.Flags.Has("r", "q") {
			g.warnf("%s: unknown suffix -- ignored", n.Path)
		}
	case !g.expands && strict && suffixed:
		if !g.Flags.Has("r", "q") {
			g.Warnf("%s already has %s suffix -- unchanged", n.Path, n.Path[len(strings.TrimSuffix(plain, ".tar")):])
		}
	default:
		g.convertFile(n)
	}
	return walk.Skip
}

func (g *gzipper) convertFile(n *walk.Node) {
	in, err := g.FS.OpenFile(n.Path, os.O_RDONLY, 0)
	if err != nil {
		g.fail(n.Path, err)
		return
	}
	defer in.Close()
	var header gzip.Header
	if !g.Flags.Has("n") {
		header.ModTime = n.Attr.Mtime
		for _, c := range []byte(n.Name) {
			header.Name += string(rune(c)) // package gzip writes Latin-1
		}
	}
	if g.inPlace {
		g.replace(n, in, header)
	} else {
		g.toOutput(in, n.Path, header)
	}
}

func (g *gzipper) toOutput(in io.Reader, name string, header gzip.Header) {
	var out io.Writer = g.Out
	if g.Flags.Has("t", "l") {
		out = io.Discard
	}
	switch s, ok := g.convert(out, in, name, header); {
	case !ok:
	case g.Flags.Has("l"):
		plain, _ := plainName(g.Flags, strings.Replace(name, "stdin", "stdout", 1))
		g.list(s, plain)
	case g.Flags.Has("v") && g.Flags.Has("t"):
		fmt.Fprintf(g.Stderr, "%s:\t OK\n", name)
	case g.Flags.Has("v"):
		fmt.Fprintf(g.Stderr, "%s:\t%s\n", name, s.ratio())
	}
}

func (g *gzipper) list(s sizes, name string) {
	if g.listed == 0 && !g.Flags.Has("q") {
		g.Printf("%19s %19s  ratio uncompressed_name\n", "compressed", "uncompressed")
	}
	g.Printf("%19d %19d %s %s\n", s.packed, s.plain, s.ratio(), name)
	g.listed, g.totals = g.listed+1, sizes{g.totals.packed + s.packed, g.totals.plain + s.plain, s.overhead}
}

// replace removes the input only when the output is whole.
func (g *gzipper) replace(n *walk.Node, in io.Reader, header gzip.Header) {
	name := n.Path + gzipSuffix(g.Flags)
	if g.expands {
		name, _ = plainName(g.Flags, n.Path)
		// A file that is not compressed must not cost the one that is there already.
		check := &gunzipper{in: bufio.NewReaderSize(in, bufferSize)}
		if head, _ := check.in.Peek(len(gzipMagic)); string(head) != gzipMagic {
			g.damaged(n.Path, check.start())
			return
		}
		in = check.in
	}
	file := g.createOutput(name, n.Attr.Mode.Perm())
	if file == nil {
		return
	}
	out := bufio.NewWriterSize(file, bufferSize)
	s, ok := g.convert(out, in, n.Path, header)
	if err := cmp.Or(out.Flush(), file.Close()); err != nil || !ok {
		if err = cmp.Or(err, g.FS.Unlink(name)); err != nil {
			g.fail(name, err)
		}
		return
	}
	_ = g.FS.Chtimes(name, n.Attr.Atime, n.Attr.Mtime) // not every backend has times
	outcome := "created"
	if !g.Flags.Has("k") {
		if err := g.FS.Unlink(n.Path); err != nil {
			g.fail(n.Path, err)
		}
		outcome = "replaced with"
	}
	if g.Flags.Has("v") {
		fmt.Fprintf(g.Stderr, "%s:\t%s -- %s %s\n", n.Path, s.ratio(), outcome, name)
	}
}

func (g *gzipper) createOutput(name string, mode fs.FileMode) command.File {
	const flag = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	file, err := g.FS.OpenFile(name, flag, mode)
	if job.Is(err, syscall.EEXIST) {
		if !g.Flags.Has("f") {
			g.Warnf("%s already exists;\tnot overwritten", name)
			g.Status = cmp.Or(g.Status, gzipWarning)
			return nil
		}
		if err = g.FS.Unlink(name); err == nil {
			file, err = g.FS.OpenFile(name, flag, mode)
		}
	}
	if err != nil {
		g.fail(name, err)
		return nil
	}
	return file
}

func (g *gzipper) damaged(name string, err error) {
	if g.Flush(); g.Ctx.Err() == nil {
		fmt.Fprintf(g.Stderr, "\ngzip: %s: %s\n", name, describeDamage(err))
	}
	g.Status = 1
}

// convert reports a failed read. A failed write is kept by out, for the caller to report.
func (g *gzipper) convert(out io.Writer, in io.Reader, name string, header gzip.Header) (s sizes, ok bool) {
	read, written := &counter{w: io.Discard}, &counter{w: out}
	in = io.TeeReader(in, read)
	var readErr, writeErr error
	if g.expands {
		header, readErr, writeErr = g.expand(written, in, name)
		s = sizes{packed: read.n, plain: written.n}
	} else {
		readErr, writeErr = g.compress(written, in, header)
		s = sizes{packed: written.n, plain: read.n}
	}
	const headerAndTrailer = 18
	if s.overhead = headerAndTrailer; header.Name != "" {
		s.overhead += int64(utf8.RuneCountInString(header.Name)) + 1
	}
	if readErr != nil {
		g.damaged(name, readErr)
	}
	return s, readErr == nil && writeErr == nil
}

func (g *gzipper) compress(out io.Writer, in io.Reader, header gzip.Header) (readErr, writeErr error) {
	const unix = 3
	zipped, err := gzip.NewWriterLevel(out, levelOption(g.Flags))
	if err != nil {
		return err, nil
	}
	zipped.Header, zipped.OS = header, unix
	zipped.ModTime = gzipTime(header.ModTime)
	if readErr, writeErr = g.Copy(zipped, in, 0); readErr != nil || writeErr != nil {
		return readErr, writeErr
	}
	return nil, zipped.Close()
}

// gzipTime turns a time that a header cannot hold into the one that means "none".
func gzipTime(t time.Time) time.Time {
	if t.Unix() < 0 || t.Unix() > math.MaxUint32 {
		return time.Unix(0, 0)
	}
	return t
}

func (g *gzipper) expand(out io.Writer, in io.Reader, name string) (header gzip.Header, readErr, writeErr error) {
	unzipped := &gunzipper{in: bufio.NewReaderSize(in, bufferSize)}
	var source io.Reader = unzipped
	if head, _ := unzipped.in.Peek(len(gzipMagic)); string(head) != gzipMagic && g.Flags.Has("f") && !g.Flags.Has("t", "l") {
		source = unzipped.in // as zcat -f passes plain text through
	}
	if readErr, writeErr = g.Copy(out, source, 0); unzipped.garbage {
		if g.Flush(); !g.Flags.Has("q") {
			fmt.Fprintln(g.Stderr)
		}
		g.warnf("%s: decompression OK, trailing garbage ignored", name)
	}
	return unzipped.stream.Header, readErr, writeErr
}

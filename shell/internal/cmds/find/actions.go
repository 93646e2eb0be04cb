package find

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

func (f *finder) action(t *term) (p predicate, err error) {
	switch t.name {
	case "-prune", "-quit":
		flag := map[string]*bool{"-prune": &f.pruned, "-quit": &f.quit}[t.name]
		return func(*walk.Node) bool {
			*flag = true
			return true
		}, nil
	case "-print", "-print0", "-printf", "-ls":
		p, err = f.printer(t.name[1:], f.Out, t.args)
	case "-fprint", "-fprint0", "-fprintf", "-fls":
		var out *bufio.Writer
		if out, err = f.openOutput(t.args[0]); err == nil {
			p, err = f.printer(t.name[2:], out, t.args[1:])
		}
	case "-delete":
		p, f.depthFirst = f.delete, true
	case "-exec", "-execdir", "-ok", "-okdir":
		p = f.executor(t)
	default:
		return nil, nil
	}
	f.acts = true
	return p, err
}

func (f *finder) printer(kind string, out *bufio.Writer, args []string) (predicate, error) {
	text := func(n *walk.Node) string { return f.forDisplay(n.Path) + "\n" }
	switch kind {
	case "print0":
		text = func(n *walk.Node) string { return n.Path + "\x00" }
	case "ls":
		text = f.listing
	case "printf":
		var err error
		if text, err = f.compileFormat(args[0]); err != nil {
			return nil, err
		}
	}
	return func(n *walk.Node) bool {
		_, _ = out.WriteString(text(n)) // the writer keeps the error
		return true
	}, nil
}

// An output is a file that actions write to. Several may share one.
type output struct {
	name   string
	file   command.File
	writer *bufio.Writer
}

func (f *finder) openOutput(name string) (*bufio.Writer, error) {
	if name == "/dev/stdout" {
		return f.Out, nil
	}
	if i := slices.IndexFunc(f.outputs, func(o *output) bool { return o.name == name }); i >= 0 {
		return f.outputs[i].writer, nil
	}
	file, err := f.Create(name, os.O_TRUNC)
	if err != nil {
		return nil, fileError(name, err)
	}
	o := &output{name, file, bufio.NewWriter(file)}
	f.outputs = append(f.outputs, o)
	return o.writer, nil
}

func (f *finder) closeOutputs() {
	for _, o := range f.outputs {
		if err := cmp.Or(o.writer.Flush(), o.file.Close()); err != nil {
			f.Failf("%v", fileError(o.name, err))
		}
	}
}

func (f *finder) delete(n *walk.Node) bool {
	if n.Path == "." {
		return true
	}
	remove := f.FS.Unlink
	if n.Attr.Mode.IsDir() && !n.Followed {
		remove = f.FS.Rmdir
	}
	err := remove(n.Path)
	if err != nil && (!f.ignoreVanished || !job.Is(err, syscall.ENOENT)) {
		f.Failf("cannot delete %v", fileError(n.Path, err))
		return false
	}
	return true
}

func (f *finder) executor(t *term) predicate {
	// locate returns where to run the command, and what to call the file there.
	locate := func(n *walk.Node) (dir, name string) { return f.Dir, n.Path }
	if strings.HasSuffix(t.name, "dir") {
		locate = f.locateBeside
	}
	if t.batched {
		b := &batch{finder: f, command: t.args[:len(t.args)-1]}
		f.batches = append(f.batches, b)
		return func(n *walk.Node) bool {
			b.add(locate(n))
			return true
		}
	}
	asks := strings.HasPrefix(t.name, "-ok")
	return func(n *walk.Node) bool {
		dir, name := locate(n)
		child := f.Child()
		for _, arg := range t.args {
			child.Args = append(child.Args, strings.ReplaceAll(arg, "{}", name))
		}
		if child.Dir = dir; asks {
			if answer, _ := f.Ask(fmt.Sprintf("< %s ... %s > ? ", t.args[0], n.Path)); !job.IsYes(answer) {
				return false
			}
			child.Stdin = strings.NewReader("")
		}
		return f.spawn(child)
	}
}

func (f *finder) locateBeside(n *walk.Node) (dir, name string) {
	if dir = job.Dirname(n.Path); !path.IsAbs(dir) {
		dir = walk.Join(f.Dir, dir)
	}
	if resolved, err := f.FS.Realpath(dir); err == nil {
		dir = resolved
	}
	if n.Name == "/" {
		return dir, n.Name
	}
	return dir, "./" + n.Name
}

func (f *finder) spawn(child command.Child) bool {
	if f.Flush(); f.Ctx.Err() != nil {
		return false
	}
	status := f.Spawn(child)
	if status == command.StatusBrokenPipe {
		f.Warnf("%s terminated by signal %d", job.Curly(child.Args[0]), int(syscall.SIGPIPE))
	}
	return status == 0
}

// maxCommandLine is the most bytes of arguments, each with its NUL, that go to one command.
const maxCommandLine = 128 << 10

func lineSize(args ...string) int {
	size := 0
	for _, arg := range args {
		size += len(arg) + 1
	}
	return size
}

// A batch gathers names for a command that ends in "{} +".
type batch struct {
	*finder
	command, names []string
	dir            string
	size           int
}

func (b *batch) add(dir, name string) {
	if dir != b.dir || b.size+lineSize(name) > maxCommandLine {
		b.run()
	}
	b.dir, b.names, b.size = dir, append(b.names, name), b.size+lineSize(name)
}

func (b *batch) run() {
	if len(b.names) > 0 {
		child := b.Child(slices.Concat(b.command, b.names)...)
		if child.Dir = b.dir; !b.spawn(child) {
			b.Status = 1
		}
	}
	b.names, b.size = nil, lineSize(b.command...)
}

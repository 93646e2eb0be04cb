package worker

import (
	"cmp"
	"context"
	"io/fs"
	"runtime"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// files sends file calls to the parent, in the name of a command or else of the shell.
type files struct {
	session   *session
	admission *admission
}

var _ command.FS = files{}

func (f files) line() *line {
	if f.admission != nil {
		return f.admission.line
	}
	return f.session.line.Load()
}

func (f files) do(call *wire.FileCall) (result *wire.FileResult, err error) {
	if f.admission != nil {
		if call.MayChange() {
			f.admission.ahead.stop()
		}
		if call.Ticket, err = f.admission.ticket(); err != nil {
			return &wire.FileResult{}, err
		}
	}
	return f.line().file(call)
}

func (l *line) file(call *wire.FileCall) (*wire.FileResult, error) {
	var result wire.FileResult
	err := l.call(context.Background(), wire.OpFile, call, &result)
	if err == nil {
		err = result.Err.Err()
	}
	return &result, err
}

func (f files) try(call *wire.FileCall) error {
	_, err := f.do(call)
	return err
}

func (f files) OpenFile(name string, flag int, perm fs.FileMode) (command.File, error) {
	result, err := f.do(&wire.FileCall{Method: wire.OpenFile, Name: name, Flags: flag, Mode: perm})
	switch l := f.line(); {
	case err != nil:
		return nil, err
	case result.File == nil:
		return remoteFile{l, result.Handle}, nil
	default:
		file := &handedFile{file: result.File, attr: result.Attr, line: l}
		l.handed.Store(file, nil)
		return file, nil
	}
}

// ReadFiles keeps several of the parent's threads busy with a long list.
func (f files) ReadFiles(names []string, opts command.ReadOptions) []command.Content {
	const minShare, maxThreads = 16, 4
	contents := make([]command.Content, len(names))
	share := max(minShare, len(names)/min(runtime.GOMAXPROCS(0), maxThreads)+1)
	var others sync.WaitGroup
	for start := share; start < len(names); start += share {
		end := min(start+share, len(names))
		others.Go(func() { f.readInto(contents[start:end], names[start:end], opts) })
	}
	f.readInto(contents, names[:min(share, len(names))], opts)
	others.Wait()
	return contents
}

// readInto asks again for the files that did not fit in one reply.
func (f files) readInto(contents []command.Content, names []string, opts command.ReadOptions) {
	const maxNames = 1024
	for len(names) > 0 {
		result, err := f.do(&wire.FileCall{Method: wire.ReadFiles, Names: names[:min(len(names), maxNames)], Size: opts.Limit, Listed: opts.Listed})
		if len(result.Contents) == 0 {
			result.Contents = []command.Content{{Err: cmp.Or(err, context.Canceled)}}
		}
		n := copy(contents, result.Contents)
		contents, names = contents[n:], names[n:]
	}
}

func (f files) Stat(name string) (mounts.Attr, error) {
	result, err := f.do(&wire.FileCall{Method: wire.Stat, Name: name})
	return result.Attr, err
}

func (f files) Lstat(name string) (mounts.Attr, error) {
	result, err := f.do(&wire.FileCall{Method: wire.Lstat, Name: name})
	return result.Attr, err
}

func (f files) ReadDir(name string) ([]command.Entry, error) {
	var ahead *lookahead
	if f.admission != nil {
		ahead = f.admission.ahead
	}
	entries, next, fetched := ahead.enter(name)
	if fetched {
		return entries, nil
	}
	result, err := f.do(&wire.FileCall{Method: wire.ReadDir, Name: name, Names: next})
	ahead.learn(name, result.Entries, next, result.Listings)
	return result.Entries, err
}

func (f files) Readlink(name string) (string, error) {
	result, err := f.do(&wire.FileCall{Method: wire.Readlink, Name: name})
	return result.Text, err
}

func (f files) Realpath(name string) (string, error) {
	result, err := f.do(&wire.FileCall{Method: wire.Realpath, Name: name})
	return result.Text, err
}

func (f files) Statfs(name string) (capability.Usage, string, error) {
	result, err := f.do(&wire.FileCall{Method: wire.Statfs, Name: name})
	if err != nil {
		return capability.Usage{}, "", err
	}
	return *result.Usage, result.Text, nil
}

func (f files) Access(name string, use command.Use) error {
	return f.try(&wire.FileCall{Method: wire.Access, Name: name, Flags: int(use)})
}

func (f files) Mkdir(name string, perm fs.FileMode) error {
	return f.try(&wire.FileCall{Method: wire.Mkdir, Name: name, Mode: perm})
}

func (f files) Symlink(text, name string) error {
	return f.try(&wire.FileCall{Method: wire.Symlink, Name: name, Other: text})
}

func (f files) Link(oldname, newname string) error {
	return f.try(&wire.FileCall{Method: wire.Link, Name: oldname, Other: newname})
}

func (f files) Unlink(name string) error {
	return f.try(&wire.FileCall{Method: wire.Unlink, Name: name})
}

func (f files) Rmdir(name string) error {
	return f.try(&wire.FileCall{Method: wire.Rmdir, Name: name})
}

func (f files) Rename(oldname, newname string, flags mounts.RenameFlags) error {
	return f.try(&wire.FileCall{Method: wire.Rename, Name: oldname, Other: newname, Flags: int(flags)})
}

func (f files) CheckRename(oldname, newname string) error {
	return f.try(&wire.FileCall{Method: wire.CheckRename, Name: oldname, Other: newname})
}

func (f files) Chmod(name string, mode fs.FileMode) error {
	return f.try(&wire.FileCall{Method: wire.Chmod, Name: name, Mode: mode})
}

func (f files) Chtimes(name string, atime, mtime time.Time) error {
	return f.try(&wire.FileCall{Method: wire.Chtimes, Name: name, Atime: atime, Mtime: mtime})
}

func (f files) Lchtimes(name string, atime, mtime time.Time) error {
	return f.try(&wire.FileCall{Method: wire.Lchtimes, Name: name, Atime: atime, Mtime: mtime})
}

package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// batchSize bounds the content in one reply to ReadFiles. Fresh memory costs more than round
// trips do, so batches are small and their buffers are used again.
const batchSize = 1 << 20

var batchBuffers = sync.Pool{New: func() any { return new([batchSize]byte) }}

func walkError(limit int64) error {
	return fmt.Errorf("the walk is over the limit of %d entries", limit)
}

// serveFile makes one file call for the worker.
func (r *run) serveFile(_ context.Context, call *wire.FileCall, reply func(wire.Message)) {
	var result wire.FileResult
	var err error
	switch t := r.ticket(call.Ticket); {
	case call.Method >= wire.FileRead:
		err = r.useHandle(call, &result)
	case t == nil && call.Ticket != 0:
		err = syscall.EBADF
	case call.Method == wire.OpenFile:
		var handed io.Closer
		if handed, err = r.open(r.filesOf(t), call, &result); handed != nil {
			defer handed.Close()
		}
	case call.Method == wire.ReadFiles:
		buffer := batchBuffers.Get().(*[batchSize]byte)
		defer batchBuffers.Put(buffer)
		result.Contents = r.readFiles(r.filesOf(t), call, buffer[:])
	case call.Method == wire.ReadDir:
		result.Entries, err = t.list(r.filesOf(t), call.Name)
		result.Listings = r.listAhead(t, call.Names)
	default:
		err = useName(r.filesOf(t), call, &result)
	}
	result.Err = wire.ErrorOf(r.noteError(err))
	reply(&result)
}

// filesOf returns the files of a command, or with nil those of the shell itself.
func (r *run) filesOf(t *ticket) viewFS {
	if t == nil {
		return viewFS{r.view(), "/"}
	}
	return viewFS{t.view, t.cmd.Dir}
}

// open hands the descriptor over if that skips no check, and then returns what to close once
// it is sent.
func (r *run) open(files viewFS, call *wire.FileCall, result *wire.FileResult) (io.Closer, error) {
	file, err := files.open(call.Name, call.Flags, call.Mode)
	if err != nil {
		return nil, err
	}
	if host := file.HostFile(); host != nil {
		if result.Attr, err = file.Attr(); err == nil {
			result.File = host
		}
		return file, err
	}
	if result.Handle = r.keepFile(file); result.Handle == 0 {
		return file, syscall.EMFILE
	}
	return nil, nil
}

// readFiles reads as many of the files as are sure to fit in the buffer, and at least one.
func (r *run) readFiles(files viewFS, call *wire.FileCall, buffer []byte) []command.Content {
	limit := max(0, min(call.Size, batchSize/2))
	var contents []command.Content
	for _, name := range call.Names {
		if int64(len(buffer)) <= limit || r.ctx.Err() != nil {
			break
		}
		content := files.readFile(name, call.Listed, buffer[:limit+1])
		content.Err = r.noteError(content.Err)
		contents, buffer = append(contents, content), buffer[len(content.Data):]
	}
	return contents
}

// list reads a directory, and counts its entries against the walk of a command, if t is one.
func (t *ticket) list(files viewFS, name string) ([]command.Entry, error) {
	if t == nil || !t.cmd.Walks {
		return files.ReadDir(name)
	}
	entries, err := files.ReadDir(name)
	walked := t.walked.Add(int64(len(entries)))
	if t.walkLimit > 0 && walked > t.walkLimit {
		return nil, walkError(t.walkLimit)
	}
	return entries, err
}

// listAhead lists directories that a walk has yet to reach, unless a hook or a limit would see it.
func (r *run) listAhead(t *ticket, names []string) (listings [][]command.Entry) {
	const maxEntries, minShare, maxThreads = 4096, 4, 4
	_, hooked := r.policy.Hooks.Taker(policy.CallReadDir)
	if hooked || t == nil || t.walkLimit > 0 || r.gates.Results {
		return nil
	}
	listings = make([][]command.Entry, len(names))
	var next, total atomic.Int64
	listSome := func() {
		for i := int(next.Add(1)) - 1; i < len(names) && r.ctx.Err() == nil; i = int(next.Add(1)) - 1 {
			entries, err := r.filesOf(t).ReadDir(names[i])
			listed := total.Add(int64(len(entries)) + 1)
			if err != nil || listed > maxEntries {
				next.Store(int64(len(names)))
				return
			}
			listings[i] = entries // never nil
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxThreads, len(names)/minShare) - 1 {
		others.Go(listSome)
	}
	listSome()
	others.Wait()
	if missing := slices.IndexFunc(listings, func(entries []command.Entry) bool { return entries == nil }); missing >= 0 {
		return listings[:missing]
	}
	return listings
}

func useName(files viewFS, call *wire.FileCall, result *wire.FileResult) (err error) {
	switch name := call.Name; call.Method {
	case wire.Stat:
		result.Attr, err = files.Stat(name)
	case wire.Lstat:
		result.Attr, err = files.Lstat(name)
	case wire.Readlink:
		result.Text, err = files.Readlink(name)
	case wire.Realpath:
		result.Text, err = files.Realpath(name)
	case wire.Statfs:
		result.Usage = new(capability.Usage)
		*result.Usage, result.Text, err = files.Statfs(name)
	case wire.Access:
		err = files.Access(name, command.Use(call.Flags))
	case wire.Mkdir:
		err = files.Mkdir(name, call.Mode)
	case wire.Symlink:
		err = files.Symlink(call.Other, name)
	case wire.Link:
		err = files.Link(name, call.Other)
	case wire.Unlink:
		err = files.Unlink(name)
	case wire.Rmdir:
		err = files.Rmdir(name)
	case wire.Rename:
		err = files.Rename(name, call.Other, mounts.RenameFlags(call.Flags))
	case wire.CheckRename:
		err = files.CheckRename(name, call.Other)
	case wire.Chmod:
		err = files.Chmod(name, call.Mode)
	case wire.Chtimes:
		err = files.Chtimes(name, call.Atime, call.Mtime)
	case wire.Lchtimes:
		err = files.Lchtimes(name, call.Atime, call.Mtime)
	default:
		err = syscall.ENOSYS
	}
	return err
}

func (r *run) useHandle(call *wire.FileCall, result *wire.FileResult) (err error) {
	file := r.file(call.Handle, call.Method == wire.FileClose)
	if file == nil {
		return syscall.EBADF
	}
	switch call.Method {
	case wire.FileRead, wire.FileReadAt:
		result.Data, err = readChunk(file, call)
	case wire.FileWrite:
		var n int
		n, err = file.Write(call.Data)
		result.Count = int64(n)
	case wire.FileSeek:
		result.Count, err = file.Seek(call.Offset, call.Flags)
	case wire.FileAttr:
		result.Attr, err = file.Attr()
	case wire.FileTruncate:
		err = file.Truncate(call.Size)
	case wire.FileClose:
		err = file.Close()
	default:
		err = syscall.ENOSYS
	}
	return err
}

func readChunk(file command.File, call *wire.FileCall) (data []byte, err error) {
	data = make([]byte, max(0, min(call.Size, wire.MaxChunk)))
	var n int
	if call.Method == wire.FileRead {
		n, err = file.Read(data)
	} else {
		n, err = file.ReadAt(data, call.Offset)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

package shell

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// What a real process can be given beyond its three streams.
const (
	maxExtraFiles = 16
	maxDescriptor = 255
)

// StdinFile returns standard input as a file for a real process. What the process leaves
// unread is given back for the next command, as it would be in bash. Call it at most once, and
// do not close the file.
func (call *Invocation) StdinFile() (*os.File, error) {
	if file, ok := call.Stdin.(*os.File); ok {
		return file, nil
	}
	return call.pipes.feed(0)
}

// ExtraFiles returns the pipes of the process substitutions among Args, as os/exec wants them:
// entry i is descriptor 3+i, or nil. Call it at most once, and do not close the files.
func (call *Invocation) ExtraFiles() ([]*os.File, error) {
	const first = wire.Stderr + 1
	p := call.pipes
	all := slices.Concat(p.inputs, p.outputs)
	if len(all) == 0 {
		return nil, nil
	}
	if len(all) > maxExtraFiles || slices.Min(all) < first || slices.Max(all) > maxDescriptor {
		return nil, fmt.Errorf("a real program can have %d process substitutions, on descriptors up to %d", maxExtraFiles, maxDescriptor)
	}
	files := make([]*os.File, slices.Max(all)+1-first)
	for i, fd := range all {
		open := p.feed
		if i >= len(p.inputs) {
			open = p.drain
		}
		var err error
		if files[fd-first], err = open(fd); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// pipes joins the streams of a command, which are in the worker, to pipes of the kernel.
type pipes struct {
	stream          func(fd int) *remoteStream
	inputs, outputs []int
	closers         []func()
}

func (p *pipes) close() {
	for _, closer := range p.closers {
		closer()
	}
}

// feed returns a pipe from which an input can be read.
func (p *pipes) feed(fd int) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	source := p.stream(fd)
	ctx, cancel := context.WithCancel(source.ctx)
	unsent := make(chan []byte, 1)
	go func() {
		defer writer.Close()
		unsent <- pump(ctx, writer, source)
	}()
	p.closers = append(p.closers, func() {
		defer reader.Close()
		cancel()
		writer.Close()
		last := <-unsent
		unread, _ := io.ReadAll(reader) // what cannot be read back is lost to the next command
		if rest := slices.Concat(unread, last); len(rest) > 0 {
			_, _ = source.call(context.Background(), wire.OpUnread, wire.Chunk{Data: rest}) // likewise
		}
	})
	return reader, nil
}

// pump copies until either side ends, and returns what it read but could not write.
func pump(ctx context.Context, to *os.File, from *remoteStream) (unsent []byte) {
	buffer := make([]byte, pipeSize)
	for {
		n, err := from.read(ctx, buffer)
		if err != nil {
			return nil
		}
		if written, err := to.Write(buffer[:n]); err != nil {
			return buffer[written:n]
		}
	}
}

// drain returns a pipe that leads to an output.
func (p *pipes) drain(fd int) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	sink := p.stream(fd)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer reader.Close()
		_, _ = io.Copy(sink, reader) // the process then meets a broken pipe
	}()
	p.closers = append(p.closers, func() {
		writer.Close()
		defer context.AfterFunc(sink.ctx, func() { reader.Close() })()
		<-done
	})
	return writer, nil
}

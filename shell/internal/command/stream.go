package command

import "context"

// A Lender is an input that can be offered to a real program, which may not read it:
// a read can be called off, and what was not used can be given back. An input that is
// a [File] needs neither, as it can seek.
type Lender interface {
	// ReadContext is Read, but consumes nothing and fails if ctx ends first.
	ReadContext(ctx context.Context, p []byte) (int, error)
	// Unread puts p in front of what is still to be read.
	Unread(p []byte)
}

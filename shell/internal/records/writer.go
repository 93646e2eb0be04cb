package records

import "io"

const spillSize = 64 << 10

// A Writer gathers output. Append to Buffer, and call Spill after each record.
type Writer struct {
	Buffer []byte
	To     io.Writer
	// Err is that of the first write that failed. Later output is dropped.
	Err error
}

// Spill writes the buffer if it is large.
func (w *Writer) Spill() {
	if len(w.Buffer) >= spillSize {
		w.Flush()
	}
}

// Flush writes the buffer.
func (w *Writer) Flush() {
	if len(w.Buffer) > 0 && w.Err == nil {
		_, w.Err = w.To.Write(w.Buffer)
	}
	w.Buffer = w.Buffer[:0]
}

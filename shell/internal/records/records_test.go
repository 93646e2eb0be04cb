package records

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestRecordsOfAnySize(t *testing.T) {
	want := []string{"", "a", strings.Repeat("b", firstSize), strings.Repeat("c", 3*fullSize), "last"}
	r := NewReader(t.Context(), iotest.HalfReader(strings.NewReader(strings.Join(want, "\n"))))
	for i, line := range want {
		got, terminated, ok := r.Next('\n')
		if !ok || string(got) != line || terminated != (i < len(want)-1) {
			t.Fatalf("record %d: got %d bytes, %v, %v", i, len(got), terminated, ok)
		}
	}
	if r.More() || r.Err() != nil {
		t.Errorf("input goes on: %v", r.Err())
	}
}

func TestMemoryIsBounded(t *testing.T) {
	r := NewReader(t.Context(), strings.NewReader(strings.Repeat("a line\n", fullSize)))
	for r.More() {
		r.Next('\n')
	}
	if len(r.buffer) > fullSize {
		t.Errorf("the buffer grew to %d", len(r.buffer))
	}
}

func TestGiveBack(t *testing.T) {
	source := strings.NewReader("a\nb\n")
	r := NewReader(t.Context(), source)
	r.Next('\n')
	r.GiveBack()
	if rest, _ := io.ReadAll(source); string(rest) != "b\n" {
		t.Errorf("left %q", rest)
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := NewReader(ctx, strings.NewReader("a")).All(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

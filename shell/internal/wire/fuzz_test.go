package wire

import (
	"context"
	"io"
	"reflect"
	"testing"
)

func FuzzDecode(f *testing.F) {
	for _, m := range filled(0) {
		f.Add(Encode(m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for i, m := range messages() {
			if Decode(data, m) != nil {
				continue
			}
			again := messages()[i]
			if err := Decode(Encode(m), again); err != nil || !reflect.DeepEqual(m, again) {
				t.Errorf("%+v crosses again as %+v, %v", m, again, err)
			}
		}
	})
}

// Whatever a worker sends, serving ends, hands on no more than was sent, and takes no notice for a call.
func FuzzFrames(f *testing.F) {
	for k := range kindNoReply + 1 {
		frame := []byte{1, 0, 0, 0, byte(k), byte(OpLookup), 1, 0, 0, 0, 'x'}
		f.Add(append(frame, frame...))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		near, far, err := Pair()
		if err != nil {
			t.Fatal(err)
		}
		defer far.Close()
		go io.Copy(io.Discard, far) //nolint:errcheck // It ends at Close.
		go func() {
			_, _ = far.Write(data) // the other side may hang up first
			NewConn(far).hangUp()
		}()
		received := 0
		err = NewConn(near).Serve(func(f Frame) (*Task, error) {
			if received += headerSize + len(f.data); f.Op.isNotice() != (f.kind == kindNotice) {
				t.Errorf("a frame of kind %d has the op %d", f.kind, f.Op)
			}
			if f.kind == kindNotice {
				return nil, nil
			}
			return &Task{Ctx: t.Context(), Run: func(_ context.Context, reply func(Message)) { reply(Nothing{}) }}, nil
		}, false)
		if err == nil || received > len(data) {
			t.Errorf("%d bytes came of %d, and serving ended with %v", received, len(data), err)
		}
	})
}

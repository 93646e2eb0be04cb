package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
)

func messages() []Message {
	return []Message{
		&Line{}, &State{}, &Outcome{}, &Chunk{}, &Variable{}, &Command{}, &Plan{}, &Admission{}, &Ending{}, &Exec{},
		&Lookup{}, &FileCall{}, &FileResult{},
	}
}

// fill gives every field a value other than zero, but flags one at random.
func fill(v reflect.Value, random *rand.Rand) {
	switch value := v.Addr().Interface().(type) {
	case *time.Time:
		*value = time.Unix(random.Int64N(1<<32), 7)
		return
	case *error:
		*value = errors.New("failed")
		return
	case **os.File, *detail.Links: // These stay in the parent.
		return
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(random.IntN(2) == 0)
	case reflect.String:
		v.SetString(strconv.Itoa(random.Int()))
	case reflect.Int, reflect.Int64:
		v.SetInt(1 + random.Int64N(200))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random)
	case reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		fill(element, random)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), element)
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			fill(v.Index(i), random)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), random)
		}
	default:
		v.SetUint(1 + random.Uint64N(200))
	}
}

func filled(seed uint64) []Message {
	all, random := messages(), rand.New(rand.NewPCG(seed, 0))
	for _, m := range all {
		fill(reflect.ValueOf(m).Elem(), random)
		if admission, ok := m.(*Admission); ok {
			admission.Limit.Timeout, admission.Limit.WalkLimit = 0, 0 // the parent applies these
		}
	}
	return all
}

// This also fails when a field is added to a message, or to the interpreter's state, and not coded.
func TestEveryFieldCrosses(t *testing.T) {
	for seed := range uint64(20) {
		for i, sent := range filled(seed) {
			data, got := Encode(sent), messages()[i]
			if err := Decode(data, got); err != nil || !reflect.DeepEqual(got, sent) {
				t.Fatalf("sent %+v\n got %+v (%v)", sent, got, err)
			}
			if Decode(data[:len(data)-1], messages()[i]) == nil || Decode(append(data, 0), messages()[i]) == nil {
				t.Fatalf("a %T of the wrong length is accepted", sent)
			}
		}
	}
}

func TestItemsAreBounded(t *testing.T) {
	if Decode(Encode(&Exec{Env: make([]string, maxItems+1)}), &Exec{}) == nil {
		t.Error("a list past the bound is accepted")
	}
}

// connect returns a connection whose calls are answered by serve.
func connect(t *testing.T, acceptFiles bool, serve func(context.Context) Message) *Conn {
	near, far, err := Pair()
	if err != nil {
		t.Fatal(err)
	}
	caller, callee := NewConn(near), NewConn(far)
	go caller.Serve(nil, acceptFiles)            //nolint:errcheck // It ends at Close.
	go callee.Serve(func(Frame) (*Task, error) { //nolint:errcheck // It ends when the caller hangs up.
		return &Task{Ctx: context.Background(), Run: func(ctx context.Context, reply func(Message)) { reply(serve(ctx)) }}, nil
	}, false)
	t.Cleanup(func() { caller.Close() })
	return caller
}

func TestCancelledCallStillGetsItsReply(t *testing.T) {
	conn := connect(t, false, func(ctx context.Context) Message {
		<-ctx.Done()
		return &Lookup{Name: "late"}
	})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var reply Lookup
	if err := conn.Call(ctx, OpLookup, Nothing{}, &reply); err != nil || reply.Name != "late" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestOversizeMessagesFailOnlyTheirCall(t *testing.T) {
	huge := &Exec{Env: make([]string, maxItems+1)}
	conn := connect(t, false, func(context.Context) Message { return huge })
	for _, request := range []Message{huge, Nothing{}} {
		if err := conn.Call(t.Context(), OpExec, request, &Exec{}); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v", err)
		}
	}
}

func TestDescriptorsCrossOnlyIfAccepted(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "f"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteAt([]byte("content"), 0); err != nil {
		t.Fatal(err)
	}
	serve := func(context.Context) Message { return &FileResult{File: file, Data: make([]byte, 4*MaxChunk)} }

	var refused, accepted FileResult
	if err := connect(t, false, serve).Call(t.Context(), OpFile, Nothing{}, &refused); err != nil || refused.File != nil {
		t.Errorf("got %v, %v", refused.File, err)
	}
	if err := connect(t, true, serve).Call(t.Context(), OpFile, Nothing{}, &accepted); err != nil {
		t.Fatal(err)
	}
	defer accepted.File.Close()
	if data, err := io.ReadAll(accepted.File); err != nil || !bytes.Equal(data, []byte("content")) {
		t.Errorf("got %q, %v", data, err)
	}
}

package dispatcher

import (
	"reflect"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
)

// A tripwire lifts the rules of its layer, and notes that it was consulted.
type tripwire struct{ tripped bool }

func (w *tripwire) Waives(ruleset.Query) bool { w.tripped = true; return true }
func (*tripwire) Changed(string)              {}

// A method that forgot to start with current would keep to the session's first policy for good.
func TestNoMethodJudgesByAReplacedPolicy(t *testing.T) {
	f := newFixture(t, "user.f")
	old, wire := layerOf("hide user.f"), &tripwire{}
	next := inforce.Policy{Paths: must(ruleset.Compile(ruleset.Roots{}, old))}
	old.Waiver = wire
	slot := inforce.NewSlot(inforce.Policy{Paths: must(ruleset.Compile(ruleset.Roots{}, old))})
	view := f.View(Session{Policy: slot})
	file := must(view.Open("user.f"))
	defer file.Close()
	_, err := inforce.Swap(map[*inforce.Slot]inforce.Policy{slot: next}, nil)
	f.check(err)

	for _, receiver := range []any{view, file} {
		for method, call := range reflect.ValueOf(receiver).Methods() {
			if method.Name == "Close" || method.Name == "BetweenChanges" || call.Type().IsVariadic() {
				continue
			}
			var args []reflect.Value
			for in := range call.Type().Ins() {
				arg := reflect.New(in).Elem()
				if in.Kind() == reflect.String {
					arg.SetString("user.f") // a path, and the name of an extended attribute
				}
				args = append(args, arg)
			}
			wire.tripped = false
			if call.Call(args); wire.tripped {
				t.Errorf("%T.%s judged by the old policy", receiver, method.Name)
			}
		}
	}
}

package interp

import (
	"fmt"
	"strings"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/arith"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/array"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// An item is one expanded element of name=(...).
type item struct {
	subscript, value string
	keyed, appends   bool
}

func (sh *shell) expandItems(elements []*tree.Assign, associative bool) []item {
	items := make([]item, 0, len(elements))
	size := 0
	for _, e := range elements {
		before := len(items)
		switch {
		case e.Index != nil:
			items = append(items, item{sh.expandText(e.Index), sh.expandText(e.Value), true, e.Append})
		case associative:
			items = append(items, item{value: sh.expandText(e.Value)})
		default:
			for _, field := range sh.expandFields(e.Value) {
				items = append(items, item{value: field})
			}
		}
		for _, added := range items[before:] {
			size += len(added.value) + tree.WordCost
		}
		sh.checkSize(size)
	}
	return items
}

func plainItems(values []string) []item {
	items := make([]item, len(values))
	for i, value := range values {
		items[i].value = value
	}
	return items
}

// arrayName resolves the name of an array that is about to be written.
func (sh *shell) arrayName(name string) (string, error) {
	name, err := sh.follow(name)
	switch {
	case err != nil:
		return "", err
	case !tree.IsName(name):
		return "", invalidName(name)
	case sh.lookup(name).is(ReadOnly):
		return "", readOnlyError(name)
	}
	return name, nil
}

// storeArray assigns a whole array, or appends to it.
func (sh *shell) storeArray(name string, items []item, appends bool) error {
	name, err := sh.arrayName(name)
	if err != nil {
		return err
	}
	old := sh.vars[name]
	draft := &variable{attrs: Unset}
	if appends && old != nil && !sh.runner.hooked {
		draft = sh.writable(name)
	} else if old != nil {
		if *draft = *old; !appends {
			draft.array, draft.attrs = nil, old.attrs|Unset
		} else if old.array != nil {
			draft.array = old.array.Clone()
		}
	}
	if old.is(Associative) {
		draft.makeArray(Associative)
		items = paired(items)
	}
	draft.makeArray(Indexed)
	draft.attrs &^= Unset
	if err := sh.fill(name, draft, items); err != nil {
		return err
	}
	var joined string
	if sh.runner.hooked {
		joined = strings.Join(draft.values(), " ")
	}
	return sh.guard(policy.VerbSet, arith.Ref{Name: name}, joined, func() {
		draft.owner, draft.epoch = sh, sh.runner.epoch.Load()
		sh.bind(name, draft)
	})
}

// paired reads (key value ...) as ([key]=value ...).
func paired(items []item) []item {
	if len(items) == 0 || items[0].keyed {
		return items
	}
	pairs := make([]item, (len(items)+1)/2)
	for i, it := range items {
		if i%2 == 0 {
			pairs[i/2] = item{subscript: it.value, keyed: true}
		} else {
			pairs[i/2].value = it.value
		}
	}
	return pairs
}

func (sh *shell) fill(name string, v *variable, items []item) (err error) {
	key := array.Key{Index: v.end()}
	for _, it := range items {
		if it.keyed {
			if key, err = sh.key(v, it.subscript); err != nil {
				return fmt.Errorf("%s[%s]: %w", name, it.subscript, err)
			}
		} else if v.is(Associative) {
			sh.errorf("%s: %s: must use subscript when assigning associative array", name, it.value)
			continue
		}
		value, err := sh.shape(v, key, it.value, it.appends)
		if err != nil {
			return err
		}
		v.array.Set(key, value)
		sh.checkSize(v.array.Size())
		key.Index++
	}
	return nil
}

package keyfile

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// Merge makes to ours the changes that led from base to theirs. Where both changed one key, ours
// stays and the key is among the clashes, but a list gains and loses items as theirs did.
func Merge(format Format, base, ours, theirs []byte) (merged []byte, clashes []string, err error) {
	if format == Lines {
		text, clashes := mergeLines(string(base), string(ours), string(theirs))
		return []byte(text), clashes, nil
	}
	b, baseErr := Parse(format, base)
	o, oursErr := Parse(format, ours)
	t, theirsErr := Parse(format, theirs)
	if err := errors.Join(baseErr, oursErr, theirsErr); err != nil {
		return nil, nil, err
	}
	clashes = mergeTables(tableOf(&b.root), tableOf(&o.root), tableOf(&t.root), nil)
	merged, err = o.Bytes()
	return merged, clashes, err
}

func same(a, b *hujson.Value) bool {
	if a == nil || b == nil {
		return a == b
	}
	return bytes.Equal(plain(a), plain(b))
}

func mergeTables(base, ours, theirs *hujson.Object, above Key) (clashes []string) {
	remove(ours, func(m *hujson.ObjectMember) bool {
		return member(theirs, nameOf(m)) == nil && same(member(base, nameOf(m)), &m.Value)
	})
	for i := range theirs.Members {
		name := nameOf(&theirs.Members[i])
		key := append(slices.Clip(above), name)
		b, o, t := member(base, name), member(ours, name), member(theirs, name)
		switch {
		case same(b, t) || same(o, t):
		case o == nil:
			added := theirs.Members[i]
			added.Value.AfterExtra = nil
			ours.Members = append(ours.Members, added)
		case same(b, o):
			o.Value = t.Value
		case tableOf(o) != nil && tableOf(t) != nil:
			clashes = append(clashes, mergeTables(tableOf(b), tableOf(o), tableOf(t), key)...)
		case listOf(o) != nil && listOf(t) != nil:
			mergeLists(listOf(b), listOf(o), listOf(t))
		default:
			clashes = append(clashes, strings.Join(key, "."))
		}
	}
	return clashes
}

func listOf(v *hujson.Value) *hujson.Array {
	if v == nil {
		return nil
	}
	list, _ := v.Value.(*hujson.Array)
	return list
}

func itemsOf(list *hujson.Array) map[string]bool {
	items := map[string]bool{}
	if list != nil {
		for i := range list.Elements {
			items[string(plain(&list.Elements[i]))] = true
		}
	}
	return items
}

func mergeLists(base, ours, theirs *hujson.Array) {
	inBase, inOurs, inTheirs := itemsOf(base), itemsOf(ours), itemsOf(theirs)
	ours.Elements = slices.DeleteFunc(ours.Elements, func(item hujson.Value) bool {
		text := string(plain(&item))
		return inBase[text] && !inTheirs[text]
	})
	for _, item := range theirs.Elements {
		text := string(plain(&item))
		if !inBase[text] && !inOurs[text] {
			ours.Elements = append(ours.Elements, item)
		}
	}
	if n := len(ours.Elements); n > 0 {
		ours.Elements[n-1].AfterExtra = nil
	}
}

package gitindex

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
)

// join puts the entries of a split index together with those of its shared part.
func (x *Index) join(repo Repo) error {
	link, size := x.extension(splitLink), x.Hash.Size()
	if link == nil {
		return nil
	}
	if len(link) < size {
		return errDamaged
	}
	if slices.Max(link[:size]) == 0 {
		return nil
	}
	data, err := ReadFile(repo.Files, path.Join(repo.GitDir, fmt.Sprintf("sharedindex.%x", link[:size])), MaxIndexSize)
	if err != nil {
		return fmt.Errorf("its shared part cannot be read: %v", err) //nolint:errorlint // the index itself is not missing
	}
	shared, err := Parse(data, x.Hash)
	if err != nil {
		return err
	}
	deleted, rest := readBitmap(link[size:], len(shared.Entries))
	replaced, _ := readBitmap(rest, len(shared.Entries))
	if deleted == nil || replaced == nil {
		return errDamaged
	}

	// The replacements come first, and have no paths of their own.
	own := x.Entries
	var kept []Entry
	for i, e := range shared.Entries {
		if replaced[i] {
			if len(own) == 0 {
				return errDamaged
			}
			own[0].Path = e.Path
			e, own = own[0], own[1:]
		}
		if !deleted[i] {
			kept = append(kept, e)
		}
	}
	order := func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Stage, b.Stage)) }
	x.Entries = slices.Concat(own, kept)
	slices.SortStableFunc(x.Entries, order)
	x.Entries = slices.CompactFunc(x.Entries, func(a, b Entry) bool { return order(a, b) == 0 })
	return nil
}

// IsSplit reports whether the index was stored in two files.
func (x *Index) IsSplit() bool { return x.extension(splitLink) != nil }

// readBitmap reads the first count bits of a bitmap in git's EWAH form. It returns nil if that is cut short.
func readBitmap(data []byte, count int) (bits []bool, rest []byte) {
	bits = make([]bool, count)
	if len(data) == 0 {
		return bits, nil
	}
	if len(data) < 12 || int64(binary.BigEndian.Uint32(data[4:]))*8 > int64(len(data)-12) {
		return nil, nil
	}
	words := data[8:][:int(binary.BigEndian.Uint32(data[4:]))*8]
	rest = data[12+len(words):]
	for at, literals := 0, uint64(0); len(words) > 0; words = words[8:] {
		word := binary.BigEndian.Uint64(words)
		if literals > 0 {
			for end := min(at+64, count); at < end; at++ {
				bits[at], word = word&1 != 0, word>>1
			}
			literals--
			continue
		}
		// A marker: one bit, how many words are full of it, and how many literal words follow.
		for end := min(at+int(uint32(word>>1))*64, count); at < end; at++ {
			bits[at] = word&1 != 0
		}
		literals = word >> 33
	}
	return bits, rest
}

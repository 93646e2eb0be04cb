package staging

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"context"
	"crypto"
	"encoding/binary"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// Patch returns the changes as git apply takes them. What a patch cannot hold, and what needs
// a look first, is in comments at the top.
func (s *Set) Patch(ctx context.Context, scope Scope) (patch []byte, err error) {
	err = s.enter(func() (err error) {
		patch, err = s.patch(ctx, scope)
		return err
	})
	return patch, err
}

func (s *Set) patch(ctx context.Context, scope Scope) ([]byte, error) {
	files, r, err := s.list(scope)
	if err != nil {
		return nil, err
	}
	var notes []string
	var body bytes.Buffer
	written := map[move]bool{}
	for _, f := range files {
		file, start := s.describe(f), body.Len()
		if file.RunsOutside {
			notes = append(notes, file.Path+": can run outside the workspace, so look at it first")
		}
		if file.Conflict || file.Merges {
			notes = append(notes, file.Path+": "+file.onTheHost())
		}
		var comment bytes.Buffer
		out := &body
		if isBeyondPatches(file.Path) {
			out = &comment
		}
		var moved []move
		moved, f.delta = f.moves().split(f.delta)
		for _, m := range moved {
			if !written[m] {
				written[m] = true
				notes = append(notes, writeMove(&body, s.short(f.layer.outer(m.from)), s.short(f.layer.outer(m.to)))...)
			}
		}
		if out == &body || f.runsOutside || f.layer.partial {
			if err := f.writePatch(ctx, out, file.Path); err != nil {
				return nil, err
			}
		}
		if body.Len() == start && len(moved) == 0 {
			notes = append(notes, fmt.Sprintf("%s: %s (mode %s), which a patch cannot hold", file.Path, file.Kind, cmp.Or(file.NewMode, file.OldMode)))
		}
		notes = append(notes, hunksOf(comment.String())...)
	}
	var patch []byte
	for _, note := range append(notes, r.Notes()...) {
		patch = fmt.Appendf(patch, "# %s\n", safetext.Line(note))
	}
	return append(patch, body.Bytes()...), nil
}

func writeMove(out *bytes.Buffer, from, to string) (notes []string) {
	if isBeyondPatches(from) || isBeyondPatches(to) {
		return []string{from + ": moved to " + to + ", which a patch cannot hold"}
	}
	fmt.Fprintf(out, "diff --git %s %s\nsimilarity index 100%%\nrename from %s\nrename to %s\n", quote("a/"+from), quote("b/"+to), quote(from), quote(to))
	return nil
}

// isBeyondPatches is true of the paths that git apply refuses, which are shown as comments: those in a .git, or outside the project.
func isBeyondPatches(short string) bool {
	return strings.HasPrefix(short, "/") || gitDir("/"+short) != ""
}

// hunksOf returns the lines of one file's patch, from its first hunk on.
func hunksOf(patch string) (lines []string) {
	for line := range strings.Lines(patch) {
		if len(lines) > 0 || strings.HasPrefix(line, "@@") {
			lines = append(lines, "  "+strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
		}
	}
	return lines
}

const linkMode = "120000"

// A side is a file as git sees it. It has no mode if git sees none.
type side struct {
	mode    string
	content []byte
}

func gitMode(attr *mounts.Attr) string {
	switch {
	case attr == nil:
	case attr.Mode.Type() == fs.ModeSymlink:
		return linkMode
	case attr.Mode.IsRegular() && attr.Mode&0o100 != 0:
		return "100755"
	case attr.Mode.IsRegular():
		return "100644"
	}
	return ""
}

func (f listed) writePatch(ctx context.Context, out *bytes.Buffer, name string) error {
	before, after, unread, err := f.contents()
	from, to := side{gitMode(f.from.Attributes()), before}, side{gitMode(f.After), after}
	switch {
	case err != nil || unread:
		return err
	case from.mode == to.mode && bytes.Equal(before, after):
		return nil
	case from.mode != "" && to.mode != "" && (from.mode == linkMode) != (to.mode == linkMode):
		if err := writeFilePatch(ctx, out, name, from, side{}); err != nil {
			return err
		}
		from = side{}
	}
	return writeFilePatch(ctx, out, name, from, to)
}

func writeFilePatch(ctx context.Context, out *bytes.Buffer, name string, from, to side) error {
	oldName, newName := quote("a/"+name), quote("b/"+name)
	fmt.Fprintf(out, "diff --git %s %s\n", oldName, newName)
	switch {
	case from.mode == "":
		oldName = "/dev/null"
		fmt.Fprintf(out, "new file mode %s\n", to.mode)
	case to.mode == "":
		newName = "/dev/null"
		fmt.Fprintf(out, "deleted file mode %s\n", from.mode)
	case from.mode != to.mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", from.mode, to.mode)
	}
	if bytes.Equal(from.content, to.content) {
		return nil
	}
	if isBinary(from.content, to.content) {
		fmt.Fprintf(out, "index %x..%x\n%s\n", from.id(), to.id(), BinaryPatch)
		return writeLiteral(out, to.content)
	}
	hunks, err := linediff.Unified(ctx, string(from.content), string(to.content))
	fmt.Fprintf(out, "--- %s\n+++ %s\n%s", oldName, newName, hunks)
	return err
}

// BinaryPatch is the line after which a patch has a binary file's content, up to an empty line.
const BinaryPatch = "GIT binary patch"

func (s side) id() []byte {
	if s.mode == "" {
		return make([]byte, crypto.SHA1.Size())
	}
	return (&gitindex.Index{Hash: crypto.SHA1}).BlobID(s.content)
}

// quote writes a name as git does, and quotes one with a space too.
func quote(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	if quoted.Len() == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + quoted.String() + `"`
}

// writeLiteral writes content deflated, in git's base 85: lines that start with their length.
func writeLiteral(out *bytes.Buffer, content []byte) error {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	const lengths, perLine = 9, 52 // digits[lengths+n] stands for n bytes
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	if _, err := w.Write(content); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	fmt.Fprintf(out, "literal %d\n", len(content))
	for line := range slices.Chunk(deflated.Bytes(), perLine) {
		out.WriteByte(digits[lengths+len(line)])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			copy(padded[:], group)
			value := binary.BigEndian.Uint32(padded[:])
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				out.WriteByte(digits[value/unit%85])
			}
		}
		out.WriteByte('\n')
	}
	return out.WriteByte('\n')
}

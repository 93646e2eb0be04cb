package walk

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// plainFS is a tree without inode numbers, in which d/up leads to the top, l to d, and
// gone to nothing. The directory locked cannot be listed.
type plainFS struct {
	command.FS
	calls int
}

func (*plainFS) Realpath(name string) (string, error) {
	resolved := "/"
	for part := range strings.SplitSeq(name, "/") {
		resolved = path.Join(resolved, part)
		resolved = cmp.Or(map[string]string{"/l": "/d", "/d/up": "/"}[resolved], resolved)
	}
	return resolved, nil
}

func modeOf(name string) mounts.Attr {
	switch path.Base(name) {
	case "l", "up", "gone":
		return mounts.Attr{Mode: fs.ModeSymlink}
	case "f":
		return mounts.Attr{}
	}
	return mounts.Attr{Mode: fs.ModeDir}
}

func (p *plainFS) Lstat(name string) (mounts.Attr, error) {
	if p.calls++; name == "missing" {
		return mounts.Attr{}, syscall.ENOENT
	}
	return modeOf(name), nil
}

func (p *plainFS) Stat(name string) (mounts.Attr, error) {
	if p.calls++; path.Base(name) == "gone" {
		return mounts.Attr{}, syscall.ENOENT
	}
	return mounts.Attr{Mode: fs.ModeDir}, nil
}

func (p *plainFS) ReadDir(name string) (entries []command.Entry, err error) {
	p.calls++
	resolved, _ := p.Realpath(name)
	names, ok := map[string]string{"/": "d gone l locked", "/d": "f up"}[resolved]
	if !ok {
		return nil, syscall.EACCES
	}
	for name := range strings.FieldsSeq(names) {
		entries = append(entries, command.Entry{Name: name, Attr: modeOf(name)})
	}
	return entries, nil
}

func TestWalk(t *testing.T) {
	for _, c := range []struct {
		root       string
		follow     Follow
		skip, stop string
		want       string
	}{
		{root: ".", want: ". ./d ./d/f ./d/up ) ./gone ./l ./locked !./locked ) )"},
		{root: "d/", want: "d/ d/f d/up )"},
		{root: "l", want: "l"},
		{root: "l", follow: Roots, want: "l l/f l/up )"},
		{root: ".", follow: Always, skip: "locked", want: ". ./d ./d/f ./d/up=. ) ./gone ./l ./l/f ./l/up=. ) ./locked )"},
		{root: ".", stop: "f", want: ". ./d ./d/f"},
		{root: "missing", want: "!missing"},
	} {
		var seen []string
		finished := Walker{
			Follow: c.follow,
			Visit: func(n *Node) Step {
				seen = append(seen, n.Path)
				return map[string]Step{c.skip: Skip, c.stop: Stop}[n.Name]
			},
			Leave: func(*Node) Step {
				seen = append(seen, ")")
				return Continue
			},
			Error: func(n *Node, err error) {
				if errors.Is(err, ErrLoop) {
					seen = append(seen, n.Path+"="+n.LoopsTo.Path)
				} else {
					seen = append(seen, "!"+n.Path)
				}
			},
		}.Walk(t.Context(), &plainFS{}, c.root)
		if got := strings.Join(seen, " "); got != c.want || finished != (c.stop == "") {
			t.Errorf("%+v: got %q, finished %v", c, got, finished)
		}
	}
}

func TestOneCallForEachDirectory(t *testing.T) {
	files := &plainFS{}
	Walker{}.Walk(t.Context(), files, ".")
	if want := 1 + 3; files.calls != want {
		t.Errorf("made %d calls, want %d", files.calls, want)
	}
}

func TestCancellationEndsTheWalk(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	visits := 0
	finished := Walker{Visit: func(*Node) Step {
		visits++
		cancel()
		return Continue
	}}.Walk(ctx, &plainFS{}, ".")
	if finished || visits != 1 {
		t.Errorf("finished %v after %d visits", finished, visits)
	}
}

package differential

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// A trait says how an operation bears on the rules.
type trait uint

const (
	reads   trait = 1 << iota // the content of its file
	changes                   // each of its names
	follows                   // a link in the last component
	creates                   // its last name, if that is missing
	pairs                     // it has a second name
	carries                   // it may be judged as a write of all beneath its names
	walks                     // it prints a line for each file of the tree, name first
	holds                     // it needs a file to stay open from one step to another
	unnamed                   // it takes no name
)

// An operation is one thing to do, as calls from Go and as a line for the shell.
type operation struct {
	name   string
	traits trait
	line   string
	call   func(c *caller, s step) (string, error)
}

func (o operation) is(t trait) bool { return o.traits&t != 0 }

// A step is an operation with its operands. What it writes is the numbers from first to last.
type step struct {
	operation
	a, b        string
	first, last int
}

func (s step) data() (data []byte) {
	for n := s.first; n <= s.last; n++ {
		data = fmt.Appendln(data, n)
	}
	return data
}

func (s step) String() string {
	return fmt.Sprintf("a=%s b=%s first=%d last=%d; %s", s.a[1:], s.b[1:], s.first, s.last, s.line)
}

var operations = []operation{
	{"read", reads | follows, `cat $a`, func(c *caller, s step) (string, error) {
		data, err := afero.ReadFile(c, s.a)
		return string(data), err
	}},
	{"list", follows, `ls -A $a/`, func(c *caller, s step) (lines string, err error) {
		dir, err := c.OpenFile(s.a, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return "", err
		}
		names, err := dir.Readdirnames(0)
		for _, name := range slices.Sorted(slices.Values(names)) {
			lines += name + "\n"
		}
		return lines, errors.Join(err, dir.Close())
	}},
	{"lstat", 0, `find $a -prune -type d -o -printf '%y %s %n\n'`, func(c *caller, s step) (string, error) {
		info, _, err := c.LstatIfPossible(s.a)
		if err != nil || info.IsDir() {
			return "", err
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return fmt.Sprintln(kindOf(info), info.Size(), stat.Nlink), nil
		}
		return fmt.Sprintln(kindOf(info), info.Size(), mounts.AttrOf(info).Nlink), nil
	}},
	{"mode", 0, `find $a -prune -perm -004 -printf public`, describeWith(func(info fs.FileInfo) string {
		return map[bool]string{true: "public"}[info.Mode()&0o004 != 0]
	})},
	{"time", 0, `find $a -prune ! -newermt @1000 -printf %Ts`, describeWith(func(info fs.FileInfo) string {
		return map[bool]string{true: fmt.Sprint(info.ModTime().Unix())}[info.ModTime().Unix() <= 1000] // only "touch" sets such a one
	})},
	{"find", walks | unnamed, `find . -mindepth 1 -printf '%p:%y\n'`, walkWith(func(_ *caller, _ string, info fs.FileInfo) string {
		return kindOf(info)
	})},
	{"search", walks | unnamed | reads, `grep -rsac 1 . || :`, walkWith(countOnes)},

	{"write", changes | follows | creates, `seq $first $last >$a`, writeWith(os.O_TRUNC)},
	{"append", changes | follows | creates, `seq $first $last >>$a`, writeWith(os.O_APPEND)},
	{"overwrite", changes | follows | creates, `seq $first $last 1<>$a`, writeWith(0)},
	{"truncate", changes | follows | creates, `truncate -s $last $a`, func(c *caller, s step) (string, error) {
		return "", c.change(s.a, 0, func(file afero.File) error { return file.Truncate(int64(s.last)) })
	}},
	{"chmod", changes | follows, `chmod 750 $a`, func(c *caller, s step) (string, error) { return "", c.Chmod(s.a, 0o750) }},
	{"touch", changes | follows, `stat -L $a >/dev/null && touch -cd @$first $a`, func(c *caller, s step) (string, error) {
		return "", c.Chtimes(s.a, time.Unix(int64(s.first), 0), time.Unix(int64(s.first), 0))
	}},
	{"mkdir", changes | creates, `mkdir $a`, func(c *caller, s step) (string, error) { return "", c.Mkdir(s.a, 0o755) }},
	{"unlink", changes, `unlink $a`, func(c *caller, s step) (string, error) { return "", c.Unlink(s.a) }},
	{"rmdir", changes | carries, `rmdir $a`, func(c *caller, s step) (string, error) { return "", c.Rmdir(s.a) }},
	// The text is relative and never goes up, so no link leads out of the test's own directory.
	{"symlink", changes | creates | carries, `ln -sT $b $a`, func(c *caller, s step) (string, error) {
		return "", c.SymlinkIfPossible(s.b[1:], s.a)
	}},
	{"link", moves, `ln -T $a $b`, func(c *caller, s step) (string, error) { return "", c.Link(s.a, s.b) }},
	{"rename", moves, `mv -T $a $b`, renameWith(0)},

	{"hold", changes | follows | creates | holds, `seq $first $last 1<>$a && exec 3<>$a`, hold},
	{"read held", holds | unnamed, `cat <&3`, func(c *caller, _ step) (string, error) {
		data, err := io.ReadAll(c.held)
		return string(data), err
	}},
	{"write held", holds | unnamed, `seq $first $last >&3`, func(c *caller, s step) (string, error) {
		_, err := c.held.Write(s.data())
		return "", err
	}},

	// No command makes these calls.
	{"create", changes | creates, "", writeWith(os.O_EXCL)},
	{"move", moves, "", renameWith(mounts.NoReplace)},
	{"exchange", moves, "", renameWith(mounts.Exchange)},
}

const moves = changes | creates | pairs | carries

func kindOf(info fs.FileInfo) string {
	return map[fs.FileMode]string{0: "f", fs.ModeDir: "d", fs.ModeSymlink: "l"}[info.Mode().Type()]
}

func describeWith(describe func(fs.FileInfo) string) func(*caller, step) (string, error) {
	return func(c *caller, s step) (string, error) {
		info, _, err := c.LstatIfPossible(s.a)
		if err != nil {
			return "", err
		}
		return describe(info), nil
	}
}

func (c *caller) change(name string, flag int, act func(afero.File) error) error {
	file, err := c.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(act(file), file.Close())
}

func writeWith(flag int) func(*caller, step) (string, error) {
	return func(c *caller, s step) (string, error) {
		return "", c.change(s.a, flag, func(file afero.File) error {
			_, err := file.Write(s.data())
			return err
		})
	}
}

func renameWith(flags mounts.RenameFlags) func(*caller, step) (string, error) {
	return func(c *caller, s step) (string, error) { return "", c.RenameWith(s.a, s.b, flags) }
}

// hold writes first, since a cached mount does not hear of an open and refuses only then.
func hold(c *caller, s step) (string, error) {
	if _, err := writeWith(0)(c, s); err != nil {
		return "", err
	}
	file, err := c.OpenFile(s.a, os.O_RDWR, 0)
	if err == nil {
		c.release()
		c.held = file
	}
	return "", err
}

// walkWith leaves out the files of which describe says nothing.
func walkWith(describe func(c *caller, name string, info fs.FileInfo) string) func(*caller, step) (string, error) {
	return func(c *caller, _ step) (lines string, err error) {
		err = afero.Walk(c, "/", func(name string, info fs.FileInfo, err error) error {
			if err != nil || name == "/" {
				return err
			}
			if text := describe(c, name, info); text != "" {
				lines += "." + name + ":" + text + "\n"
			}
			return nil
		})
		return lines, err
	}
}

func countOnes(c *caller, name string, info fs.FileInfo) string {
	if !info.Mode().IsRegular() {
		return ""
	}
	data, err := afero.ReadFile(c, name)
	if err != nil {
		return ""
	}
	lacksOne := func(line string) bool { return !strings.Contains(line, "1") }
	return fmt.Sprint(len(slices.DeleteFunc(strings.Split(string(data), "\n"), lacksOne)))
}

const letters = "abcd"

func randomName(r *rand.Rand) string { return string(letters[r.IntN(len(letters))]) }

func randomPath(r *rand.Rand) (name string) {
	for range 1 + r.IntN(3) {
		name += "/" + randomName(r)
	}
	return name
}

// likelyPath seldom goes on past what is no directory in dir, so that most calls get somewhere.
func likelyPath(r *rand.Rand, dir string) string {
	name := "/" + randomName(r)
	for {
		odds := 0.05
		if info, err := os.Stat(dir + name); err == nil && info.IsDir() {
			odds = 0.7
		}
		if r.Float64() > odds {
			return name
		}
		name = path.Join(name, randomName(r))
	}
}

// randomStep sometimes writes more than fits a page, or one request of any door.
func randomStep(r *rand.Rand, among []operation, dir string) step {
	s := step{operation: among[r.IntN(len(among))], a: likelyPath(r, dir), b: likelyPath(r, dir), first: r.IntN(100)}
	s.last = s.first + r.IntN(4)
	switch r.IntN(200) {
	case 0:
		s.last += r.IntN(200_000)
	case 1, 2, 3, 4, 5, 6, 7, 8:
		s.last += r.IntN(4000)
	}
	return s
}

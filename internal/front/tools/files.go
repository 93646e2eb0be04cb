package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

const (
	defaultLines = 2000
	maxLineBytes = 2000
	maxEditBytes = 16 << 20
)

// A version tells whether a file has changed.
type version struct{ size, modified int64 }

func (u *use) versionOf(name string) (realPath string, _ version, err error) {
	quiet := u.view.Quiet()
	if realPath, err = quiet.Realpath(name); err != nil {
		return "", version{}, err
	}
	info, err := quiet.Stat(realPath)
	if err != nil {
		return "", version{}, err
	}
	if info.IsDir() {
		return "", version{}, fmt.Errorf("%s is a directory", name)
	}
	return realPath, version{info.Size(), info.ModTime().UnixNano()}, nil
}

func (u *use) checkUnchanged(name string, base version) error {
	if u.current(name) != base {
		return syscall.ESTALE
	}
	return nil
}

// current returns the version that a file has now, or the zero one.
func (u *use) current(name string) version {
	u.view.Refresh(name)
	_, now, _ := u.versionOf(name)
	return now
}

func (u *use) remember(name string) {
	if realPath, now, err := u.versionOf(name); err == nil {
		u.seen.Store(realPath, now)
	}
}

// open refuses a FIFO, which could be waited on for ever.
func (u *use) open(name string) (afero.File, error) {
	info, err := u.view.Quiet().Stat(name)
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file: for a directory, use ls", name)
	}
	return u.view.Open(name)
}

type readArgs struct {
	Path   string `json:"path"`
	Offset uint   `json:"offset"`
	Limit  uint   `json:"limit"`
}

func (u *use) read(args readArgs) (Result, error) {
	name := Abs(u.session, args.Path)
	if err := u.admit(permission.Read, name); err != nil {
		return Result{}, err
	}
	file, err := u.open(name)
	if err != nil {
		return Result{}, err
	}
	defer file.Close()
	in := bufio.NewReaderSize(file, maxText)
	switch start, err := in.Peek(maxLineBytes); {
	case err != nil && !errors.Is(err, io.EOF):
		return Result{}, err
	case bytes.IndexByte(start, 0) >= 0:
		return Result{}, fmt.Errorf("%s is not text: look at it with file, xxd or base64 in the shell", name)
	}
	text, err := u.numbered(in, args.Offset, cmp.Or(args.Limit, defaultLines))
	if err == nil {
		u.remember(name)
	}
	return Result{Text: text}, err
}

func (u *use) numbered(in *bufio.Reader, offset, limit uint) (string, error) {
	var text strings.Builder
	for done := uint(0); ; done++ {
		line, err := u.nextLine(in)
		switch {
		case errors.Is(err, io.EOF):
			return cmp.Or(text.String(), fmt.Sprintf("[the file has %d lines]", done)), nil
		case err != nil:
			return "", err
		case done < offset:
		case done-offset == limit || text.Len() >= maxText:
			return fmt.Sprintf("%s[more follows: read on with offset %d]", &text, done), nil
		default:
			fmt.Fprintf(&text, "%6d\t%s\n", done+1, line)
		}
	}
}

// nextLine holds no more of a line than it returns. It keeps a carriage return, which an edit must match.
func (u *use) nextLine(in *bufio.Reader) (string, error) {
	part, err := in.ReadSlice('\n')
	if len(part) == 0 {
		return "", err
	}
	part = bytes.TrimSuffix(part, []byte("\n"))
	line := string(part[:min(len(part), maxLineBytes)])
	if len(part) > maxLineBytes {
		line += " [line cut]"
	}
	for errors.Is(err, bufio.ErrBufferFull) && u.ctx.Err() == nil {
		_, err = in.ReadSlice('\n')
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return line, cmp.Or(u.ctx.Err(), err)
}

func (u *use) lockEdits() (unlock func(), err error) {
	select {
	case u.editing <- struct{}{}:
		return func() { <-u.editing }, nil
	case <-u.ctx.Done():
		return nil, u.ctx.Err()
	}
}

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (u *use) write(args writeArgs) (Result, error) {
	unlock, err := u.lockEdits()
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	name := Abs(u.session, args.Path)
	if strings.HasSuffix(args.Path, "/") {
		return Result{}, fmt.Errorf("%s names a directory: give the name of a file", name)
	}
	base := u.current(name)
	kind, err := u.mayReplace(name)
	if err != nil {
		return Result{}, err
	}
	return Result{Text: fmt.Sprintf("wrote %d bytes to %s", len(args.Content), name)}, u.store(kind, name, base, args.Content)
}

// mayReplace keeps the model from replacing what it has not seen.
func (u *use) mayReplace(name string) (policy.ChangeKind, error) {
	realPath, now, err := u.versionOf(name)
	switch last, wasRead := u.seen.Load(realPath); {
	case errors.Is(err, fs.ErrNotExist):
		return policy.Added, nil
	case err != nil:
		return "", err
	case !wasRead:
		return "", fmt.Errorf("%s exists: read it before you replace it", name)
	case last != now:
		return "", fmt.Errorf("%s has changed since you read it: read it again", name)
	}
	return policy.Modified, nil
}

// store writes a file that still has the version on which the content is based.
func (u *use) store(kind policy.ChangeKind, name string, base version, content string) error {
	change := policy.Change{Kind: kind, Path: name, After: []byte(content)}
	if u.session.Permissions() != nil {
		change.Before = u.preview(name)
	}
	err := u.admit(permission.Edit, name, change)
	if err == nil {
		err = u.checkUnchanged(name, base) // an ask may have taken minutes
	}
	if dir, _ := path.Split(name); err == nil && kind == policy.Added {
		err = u.view.MkdirAll(dir, 0o755)
	}
	if err == nil {
		err = u.view.WriteFile(name, change.After, 0o644)
	}
	if err == nil {
		u.remember(name)
	} else if errors.Is(err, syscall.ESTALE) {
		err = fmt.Errorf("%s has changed meanwhile, and was left as it is: read it again", name)
	}
	return err
}

// preview returns a file's content for a person to look at, or nil.
func (u *use) preview(name string) []byte {
	quiet := *u
	quiet.view = u.view.Quiet()
	content, err := quiet.content(name)
	if err != nil {
		return nil
	}
	return []byte(content)
}

type editArgs struct {
	Path       string `json:"path"`
	Old        string `json:"old_string"`
	New        string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all"`
}

func (u *use) edit(args editArgs) (Result, error) {
	if args.Old == "" {
		return Result{}, errors.New("old_string is empty: to make a file, use write")
	}
	unlock, err := u.lockEdits()
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	name := Abs(u.session, args.Path)
	if err := u.admit(permission.Read, name); err != nil {
		return Result{}, err
	}
	base := u.current(name)
	before, err := u.content(name)
	if err != nil {
		return Result{}, err
	}
	count := strings.Count(before, args.Old)
	switch {
	case count == 0 && strings.Contains(before, strings.ReplaceAll(args.Old, "\n", "\r\n")):
		return Result{}, fmt.Errorf(`the lines of %s end in \r\n: end those of old_string and new_string so too`, name)
	case count == 0:
		return Result{}, fmt.Errorf("old_string does not occur in %s: read the file, and copy the text exactly", name)
	case count > 1 && !args.ReplaceAll:
		return Result{}, fmt.Errorf("old_string occurs %d times in %s: give more of the text around it, or set replace_all", count, name)
	case len(before)+count*(len(args.New)-len(args.Old)) > maxEditBytes:
		return Result{}, tooLargeToEdit(name)
	}
	after := strings.ReplaceAll(before, args.Old, args.New)
	return Result{Text: fmt.Sprintf("replaced %d in %s", count, name)}, u.store(policy.Modified, name, base, after)
}

func (u *use) content(name string) (string, error) {
	file, err := u.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxEditBytes+1))
	if len(data) > maxEditBytes {
		return "", tooLargeToEdit(name)
	}
	return string(data), err
}

func tooLargeToEdit(name string) error {
	return fmt.Errorf("%s would be over the limit of %d MiB for an edit: use sed in the shell", name, maxEditBytes>>20)
}

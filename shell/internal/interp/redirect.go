package interp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/stream"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

const (
	// firstNamedFd is the first descriptor that {name}> gives out.
	firstNamedFd = 10
	maxFds       = 1024
)

// descriptors holds one share of the stream behind each open descriptor.
type descriptors []*stream.Stream

func (d descriptors) get(fd int) *stream.Stream {
	if 0 <= fd && fd < len(d) {
		return d[fd]
	}
	return nil
}

// open is get, with a stream that fails in place of nil.
func (d descriptors) open(fd int) *stream.Stream {
	if s := d.get(fd); s != nil {
		return s
	}
	return stream.Closed()
}

func (d descriptors) lend(ctx context.Context, fd int) io.ReadWriter { return d.open(fd).Lend(ctx) }

// swap puts s, which may be nil, behind fd and returns what was there.
func (d *descriptors) swap(fd int, s *stream.Stream) (old *stream.Stream) {
	for len(*d) <= fd {
		*d = append(*d, nil)
	}
	old, (*d)[fd] = (*d)[fd], s
	return old
}

// set is swap, and closes what was there.
func (d *descriptors) set(fd int, s *stream.Stream) error {
	if old := d.swap(fd, s); old != nil {
		return old.Close()
	}
	return nil
}

// replace is set for a descriptor that is a pipe or has other holders, so cannot fail to close.
func (d *descriptors) replace(fd int, s *stream.Stream) { _ = d.set(fd, s) }

func (d descriptors) clone() descriptors {
	for _, s := range d {
		if s != nil {
			s.Share()
		}
	}
	return slices.Clone(d)
}

func (d descriptors) free(from int) int {
	for d.get(from) != nil {
		from++
	}
	return from
}

// savedFds is what a command's redirections displaced.
type savedFds []savedFd

type savedFd struct {
	fd     int
	stream *stream.Stream
}

func (sh *shell) redirectFd(saved *savedFds, fd int, s *stream.Stream) {
	*saved = append(*saved, savedFd{fd, sh.fds.swap(fd, s)})
}

// restoreFds undoes redirections, and reports whether their files closed without error.
func (sh *shell) restoreFds(saved *savedFds) bool {
	var failed error
	for _, old := range slices.Backward(*saved) {
		failed = errors.Join(failed, sh.fds.set(old.fd, old.stream))
	}
	if *saved = nil; failed != nil {
		sh.closeFailed(failed)
	}
	return failed == nil
}

// keepFds makes redirections last, as exec does.
func (sh *shell) keepFds(saved *savedFds) bool {
	var failed error
	for _, old := range *saved {
		if old.stream != nil {
			failed = errors.Join(failed, old.stream.Close())
		}
	}
	if *saved = nil; failed != nil {
		sh.closeFailed(failed)
	}
	return failed == nil
}

func (sh *shell) closeFailed(err error) { sh.report(fileError("error closing a file", err)) }

// A redirection is a redirect whose word has been expanded.
type redirection struct {
	*tree.Redirect
	// op is Op, or &> for >&file.
	op syntax.RedirOperator
	// text is a file's name, a descriptor or a here-document.
	text string
	// process is a target that is a process substitution. It starts in its turn, so that
	// it inherits the redirections before it.
	process *tree.Subst
}

func (r redirection) flags() (flags int, opens bool) {
	switch r.op {
	case syntax.RdrIn:
		return os.O_RDONLY, true
	case syntax.RdrInOut:
		return os.O_RDWR | os.O_CREATE, true
	case syntax.RdrOut, syntax.RdrClob, syntax.RdrAll:
		return os.O_WRONLY | os.O_CREATE | os.O_TRUNC, true
	case syntax.AppOut, syntax.AppAll:
		return os.O_WRONLY | os.O_CREATE | os.O_APPEND, true
	}
	return 0, false
}

func (r redirection) namesFile() bool {
	_, opens := r.flags()
	return opens && r.process == nil && !isDevicePath(r.text)
}

func (r redirection) hasEffects() bool { return r.namesFile() || r.process != nil || r.FdVar != "" }

func namedFiles(redirects []redirection) []Redirect {
	var files []Redirect
	for _, r := range redirects {
		if r.namesFile() {
			files = append(files, Redirect{Path: r.text, Write: r.op != syntax.RdrIn})
		}
	}
	return files
}

func (sh *shell) expandRedirects(redirects []*tree.Redirect) (expanded []redirection, err error) {
	expanded = make([]redirection, len(redirects))
	for i := 0; i < len(redirects) && err == nil; i++ {
		expanded[i], err = sh.expandRedirect(redirects[i])
	}
	return expanded, err
}

func (sh *shell) expandRedirect(redirect *tree.Redirect) (redirection, error) {
	r := redirection{Redirect: redirect, op: redirect.Op}
	if redirect.Body != nil {
		r.text = sh.expandText(redirect.Body)
		return r, nil
	}
	if r.op == syntax.WordHdoc {
		r.text = sh.expandText(redirect.Target) + "\n"
		return r, nil
	}
	if _, opens := r.flags(); opens && len(redirect.Target.Parts) == 1 {
		if subst, ok := redirect.Target.Parts[0].(*tree.Subst); ok && subst.Direction != 0 {
			r.process = subst
			return r, nil
		}
	}
	fields := sh.expandFields(redirect.Target)
	if len(fields) != 1 {
		return r, fmt.Errorf("%s: ambiguous redirect", redirect.Target.Raw)
	}
	r.text = fields[0]
	if r.op == syntax.DplOut && r.Fd == 1 && strings.Trim(strings.TrimSuffix(r.text, "-"), "0123456789") != "" {
		r.op = syntax.RdrAll
	}
	return r, nil
}

// withRedirects runs body under redirections that belong to no admitted command, or sets
// the status if they fail.
func (sh *shell) withRedirects(redirects []*tree.Redirect, body func()) {
	var saved savedFds
	defer func() {
		if !sh.restoreFds(&saved) {
			sh.status = max(sh.status, 1)
		}
	}()
	for _, redirect := range redirects {
		r, err := sh.expandRedirect(redirect)
		if err == nil {
			err = sh.applyRedirect(&saved, r, sh.runner.config.Host.FS())
		}
		if err != nil {
			sh.status = sh.failure(err)
			return
		}
	}
	body()
}

func (sh *shell) applyRedirects(saved *savedFds, redirects []redirection, files command.FS) bool {
	for _, r := range redirects {
		if err := sh.applyRedirect(saved, r, files); err != nil {
			sh.report(err)
			return false
		}
	}
	return true
}

func (sh *shell) applyRedirect(saved *savedFds, r redirection, files command.FS) error {
	if r.Fd >= maxFds {
		return fileError(strconv.Itoa(r.Fd), syscall.EBADF)
	}
	s, err := sh.openRedirect(r, files)
	if err != nil {
		return err
	}
	if r.FdVar != "" {
		return sh.redirectNamed(r.FdVar, s)
	}
	sh.redirectFd(saved, r.Fd, s)
	switch r.op {
	case syntax.RdrAll, syntax.AppAll:
		sh.redirectFd(saved, 2, s.Share())
	case syntax.DplIn, syntax.DplOut:
		if source, moves := strings.CutSuffix(r.text, "-"); moves && source != "" {
			if fd, _ := strconv.Atoi(source); fd != r.Fd {
				sh.redirectFd(saved, fd, nil)
			}
		}
	}
	return nil
}

// redirectNamed carries out {name}>..., which outlasts its command. A nil stream closes.
func (sh *shell) redirectNamed(name string, s *stream.Stream) error {
	if s == nil {
		fd, err := strconv.Atoi(sh.named(name).text)
		if err != nil || fd < 0 || fd >= maxFds {
			return fmt.Errorf("%s: ambiguous redirect", name)
		}
		return sh.fds.set(fd, nil)
	}
	fd := sh.fds.free(firstNamedFd)
	err := fileError(name, syscall.EMFILE)
	if fd < maxFds {
		err = sh.assignName(name, strconv.Itoa(fd))
	}
	if err != nil {
		return errors.Join(err, s.Close())
	}
	return sh.fds.set(fd, s)
}

// openRedirect returns a share of the stream that a redirection leads to, or nil if it closes.
func (sh *shell) openRedirect(r redirection, host command.FS) (*stream.Stream, error) {
	switch r.op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		return stream.Text(r.text), nil
	case syntax.DplIn, syntax.DplOut:
		return sh.duplicate(r.text)
	}
	if r.process != nil {
		defer sh.closeSubstitutions(len(sh.substFds))
		r.text = sh.substituteProcess(r.process)
	}
	if strings.HasPrefix(r.text, "/dev/tcp/") || strings.HasPrefix(r.text, "/dev/udp/") {
		return nil, fmt.Errorf("%s: network redirections are not supported; use curl", r.text)
	}
	files := sh.filesOf(host)
	flags, _ := r.flags()
	if sh.opts.noclobber && flags&os.O_TRUNC != 0 && r.op != syntax.RdrClob {
		if attr, err := files.Stat(r.text); err != nil {
			flags |= os.O_EXCL
		} else if attr.Mode.IsRegular() {
			return nil, fmt.Errorf("%s: cannot overwrite existing file", r.text)
		}
	}
	s, err := files.openStream(r.text, flags, 0o666&^sh.umask)
	if err != nil {
		return nil, fileError(r.text, err)
	}
	return s, nil
}

func (sh *shell) duplicate(word string) (*stream.Stream, error) {
	if word == "-" {
		return nil, nil
	}
	fd, err := strconv.ParseUint(strings.TrimSuffix(word, "-"), 10, 31)
	if errors.Is(err, strconv.ErrSyntax) {
		return nil, fmt.Errorf("%s: ambiguous redirect", word)
	}
	if s := sh.fds.get(int(fd)); s != nil {
		return s.Share(), nil
	}
	return nil, fileError(word, syscall.EBADF)
}

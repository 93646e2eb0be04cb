package api

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
	"github.com/mirage-mount/mirage-mount/internal/front/tools"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func callFile(r *request) error {
	name := r.PathValue("call")
	kind, known := fileCalls()[name]
	if !known {
		return failure(http.StatusNotFound, "there is no file call %q: %s", name, suggest.Fix(name, slices.Collect(maps.Keys(fileCalls()))))
	}
	explain, err := r.flag("explain")
	if err != nil {
		return err
	}
	body, err := readBody[fileBody](r, r.server.opts.Limits.Body)
	if err != nil {
		return err
	}
	if missing := body.missing(kind.needs); missing != "" {
		return failure(http.StatusUnprocessableEntity, "%s needs %q", name, missing)
	}
	c, err := r.begin(r.Context())
	if err != nil {
		return err
	}
	f := &fileCall{fileBody: body, view: c.View().As(c.ctx, policy.Caller{Door: policy.DoorHTTP}), maxRead: r.server.opts.Limits.Body, reserve: r.reserve}
	paths := []string{tools.Abs(c.Session, body.Path)}
	if name == "rename" {
		f.Target = tools.Abs(c.Session, body.Target)
		paths = append(paths, f.Target)
	}
	if f.Path = paths[0]; explain {
		defer c.end()
		return explainPaths(r, f.view, paths, kind.writes)
	}
	if err = admitPaths(c, paths, kind.writes); err == nil {
		err = kind.run(f)
	}
	c.end()
	if err != nil {
		return fileFailure(err)
	}
	return reply(r.w, http.StatusOK, f.reply)
}

// admitPaths consults the permission checker, or a file call would do what a tool may not.
func admitPaths(c *call, paths []string, writes bool) error {
	use := permission.Call{Tool: permission.Read, Dir: c.Dir()}
	if writes {
		use.Tool = permission.Edit
	}
	for _, use.Resource = range paths {
		if refusal := c.AdmitTool(c.ctx, policy.Caller{Door: policy.DoorHTTP}, use); refusal != nil {
			return refusal
		}
	}
	return nil
}

func fileFailure(err error) error {
	if _, ours := errors.AsType[*Failure](err); ours {
		return err
	}
	errno := mounts.Errno(err)
	f := &Failure{Status: statusOf(errno), Detail: err.Error(), Errno: unix.ErrnoName(errno)}
	f.Refusal, _ = errors.AsType[*policy.Refusal](err)
	return f
}

func statusOf(errno syscall.Errno) int {
	switch errno {
	case syscall.EACCES, syscall.EPERM, syscall.EROFS:
		return http.StatusForbidden
	case syscall.ENOENT, syscall.ENODATA:
		return http.StatusNotFound
	case syscall.EEXIST, syscall.ENOTEMPTY, syscall.EBUSY, syscall.ESTALE:
		return http.StatusConflict
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG:
		return http.StatusInsufficientStorage
	case syscall.EINTR:
		return statusCancelled
	case syscall.EIO, syscall.ETIMEDOUT, syscall.EMFILE, syscall.ENOMEM:
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

type fileExplanation struct {
	Outcome dispatcher.Outcome `json:"outcome"`
	Reason  string             `json:"reason,omitempty"`
	Policy  string             `json:"policy,omitempty"`
	Rule    string             `json:"rule,omitempty"`
	Source  string             `json:"source,omitempty"`
}

// explainPaths may be answering the agent, so it says nothing of what is hidden.
func explainPaths(r *request, view *dispatcher.View, paths []string, writes bool) error {
	strictest := fileExplanation{Outcome: dispatcher.Allowed}
	for _, name := range paths {
		e, err := view.Explain(name, writes)
		if err != nil {
			return fileFailure(err)
		}
		settled := strictest.Outcome != dispatcher.Allowed && strictest.Outcome != dispatcher.Asked
		if settled || e.Outcome == dispatcher.Allowed || e.Outcome == dispatcher.Hidden {
			continue
		}
		strictest = fileExplanation{Outcome: e.Outcome, Reason: e.Reason, Policy: e.Policy}
		switch {
		case e.Rule == nil:
		case e.Rule.Effect == rules.Hide || e.Rule.Effect == rules.Show:
			strictest.Reason = ""
		default:
			strictest.Policy, strictest.Rule, strictest.Source = cmp.Or(e.Policy, "paths"), e.Rule.String(), e.Rule.Source
		}
	}
	return reply(r.w, http.StatusOK, strictest)
}

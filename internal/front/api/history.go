package api

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
)

type changeBody struct {
	Paths []string `json:"paths"`
	Force bool     `json:"force"`
	// To is the ID of a checkpoint, for a rollback.
	To string `json:"to"`
}

type changeReply struct {
	Changed  int               `json:"changed"`
	SideRefs []staging.SideRef `json:"side_refs,omitempty"`
	// Run is the ID of a rollback's own, and NotKept has what it could not restore.
	Run     string   `json:"run,omitempty"`
	NotKept []string `json:"not_kept,omitempty"`
	// Withdrawn has the paths at which what awaits review is as it was before the run.
	Withdrawn []string `json:"withdrawn,omitempty"`
}

// changeFailure tells a conflict from a request that cannot be carried out.
func changeFailure(err error) error {
	if conflict, ok := errors.AsType[*staging.ConflictError](err); ok {
		return failure(http.StatusConflict, "nothing was done, since these have changed meanwhile: %s", strings.Join(conflict.Paths, ", "))
	}
	return unprocessable(err)
}

// sendChanges sends a report, or with "patch" a patch.
func sendChanges(r *request, of *staging.Set) error {
	all, err := r.flag("all")
	asPatch, patchErr := r.flag("patch")
	if err := cmp.Or(err, patchErr); err != nil {
		return err
	}
	scope := staging.Scope{All: all}
	if asPatch {
		patch, err := of.Patch(r.Context(), scope)
		if err == nil {
			r.w.Header().Set("Content-Type", "text/x-diff")
			_, _ = r.w.Write(patch) // the client has gone
		}
		return err
	}
	report, err := of.Report(r.Context(), scope)
	if err != nil {
		return err
	}
	return reply(r.w, http.StatusOK, report.WithoutExact())
}

func getStaged(r *request) error { return sendChanges(r, r.ws.Stages()) }

func changeStaged(r *request) error {
	action := staging.Action(r.PathValue("action"))
	if !slices.Contains([]staging.Action{staging.ActionApply, staging.ActionDiscard, staging.ActionUndo}, action) {
		return failure(http.StatusNotFound, "there is no action %q: use apply, discard or undo", action)
	}
	body, err := readBody[changeBody](r, maxStageBody)
	if err != nil {
		return err
	}
	if body.To != "" || action == staging.ActionUndo && len(body.Paths) > 0 {
		return failure(http.StatusUnprocessableEntity, `"to" is for a rollback, and an undo takes no paths`)
	}
	request := staging.Request{Action: action, Force: body.Force}
	for _, name := range body.Paths {
		request.Paths = append(request.Paths, []byte(name))
	}
	done, err := r.ws.Stages().Do(r.Context(), request, nil)
	if err != nil {
		return changeFailure(err)
	}
	return reply(r.w, http.StatusOK, changeReply{Changed: done.Count + done.Discarded, SideRefs: done.SideRefs})
}

func listRuns(r *request) error {
	list, err := assembly.HistoryOf(r.ws.Settings()).List()
	if err != nil {
		return err
	}
	return reply(r.w, http.StatusOK, list)
}

// withRun opens the directories of the run as the workspace's own were, so that no swapped link leads elsewhere.
func (r *request) withRun(use func(*runs.Past) error) error {
	run, err := assembly.HistoryOf(r.ws.Settings()).Find(r.PathValue("run"))
	if err != nil {
		return failure(http.StatusNotFound, "there is no run %q", r.PathValue("run"))
	}
	past, err := r.ws.OpenRun(run)
	if err != nil {
		return err
	}
	defer past.Close()
	return use(past)
}

type runReply struct {
	*runs.Run
	Checkpoints []runs.Checkpoint `json:"checkpoints"`
}

func getRun(r *request) error {
	return r.withRun(func(past *runs.Past) error { return reply(r.w, http.StatusOK, runReply{past.Run, past.Checkpoints()}) })
}

func getRunsChanges(r *request) error {
	return r.withRun(func(past *runs.Past) error { return sendChanges(r, past.Changes(r.ws.Root())) })
}

func rollBack(r *request) error {
	body, err := readBody[changeBody](r, maxStageBody)
	if err != nil {
		return err
	}
	return r.withRun(func(past *runs.Past) error {
		opts := runs.Rollback{Force: body.Force, Command: []string{"rollback", "--run", past.ID}}
		for _, name := range body.Paths {
			opts.Paths = append(opts.Paths, r.ws.HostPath(name))
		}
		if body.To != "" {
			point := strings.TrimPrefix(body.To, past.ID+".")
			if opts.Since, err = past.TimeOf(point); err != nil {
				return unprocessable(err)
			}
			opts.To = past.ID + "." + point
		}
		done, err := r.ws.RollBack(r.Context(), past, opts)
		if err != nil {
			return changeFailure(err)
		}
		answer := changeReply{NotKept: done.Lost, Withdrawn: done.Reviewed}
		if done.Run != nil {
			answer.Changed, answer.Run = done.Run.Changed, done.Run.ID
		}
		return reply(r.w, http.StatusOK, answer)
	})
}

func getLog(r *request) error {
	denied, err := r.flag("denied")
	if err != nil {
		return err
	}
	log := r.ws.ReadLog()
	defer log.Close()
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	for {
		entry, err := log.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			panic(http.ErrAbortHandler) // the status may have gone, so only a broken reply can tell
		}
		if line, err := entry.Line(); err == nil && (entry.Refusal != nil || !denied) {
			_, _ = r.w.Write(line) // the client has gone
		}
	}
}

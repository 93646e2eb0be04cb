package api

import (
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/front/admission"
	"github.com/mirage-mount/mirage-mount/internal/front/snapshot"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// maxQuietWait is how long a snapshot waits for the calls that are under way.
const maxQuietWait = 30 * time.Second

// freeze keeps every call out of the workspace until thaw is called.
func (h *hosted) freeze(ctx context.Context) (_ snapshot.Manifest, thaw func(), err error) {
	var manifest snapshot.Manifest
	if manifest.Config, err = h.clientConfig(); err != nil {
		return manifest, nil, err
	}
	ctx, stop := context.WithTimeout(ctx, maxQuietWait)
	defer stop()
	if h.quiet.Acquire(ctx, allCalls) != nil {
		return manifest, nil, failure(http.StatusConflict, "lines are still running after %v: cancel them, or try again", maxQuietWait)
	}
	thaw = func() { h.quiet.Release(allCalls) }
	for _, s := range h.listSessions() {
		state, err := s.Shell().Save()
		if err != nil {
			thaw()
			return manifest, nil, err
		}
		manifest.Sessions = append(manifest.Sessions, snapshot.Session{ID: s.ID(), Profile: s.spec.Profile, Modes: s.spec.Mounts, Shell: state})
	}
	if len(manifest.Sessions) == 0 {
		thaw()
		return manifest, nil, failure(http.StatusNotFound, "the workspace is closed")
	}
	return manifest, thaw, nil
}

func (h *hosted) ramMounts() []mounts.Mount {
	return slices.DeleteFunc(slices.Clone(h.opened), func(opened mounts.Mount) bool {
		return !slices.ContainsFunc(h.Settings().File.Mounts, func(m config.Mount) bool {
			_, isRAM := m.RAM()
			return isRAM && m.Prefix == opened.Prefix
		})
	})
}

func getSnapshot(r *request) error {
	manifest, thaw, err := r.ws.freeze(r.Context())
	if err != nil {
		return err
	}
	defer thaw()
	manifest.Config, manifest.Withheld = manifest.Config.WithoutSecrets()
	r.w.Header().Set("Content-Type", "application/x-tar")
	connection := http.NewResponseController(r.w)
	_ = connection.SetWriteDeadline(time.Now().Add(maxTransfer)) // the workspace waits meanwhile
	if snapshot.Write(r.w, manifest, r.ws.ramMounts()) != nil {
		panic(http.ErrAbortHandler) // the status has gone, so only a broken reply can tell
	}
	_ = connection.SetWriteDeadline(time.Time{})
	return nil
}

type copyBody struct {
	ID       string             `json:"id"`
	Override admission.Document `json:"override"`
}

func cloneWorkspace(r *request) error {
	body, err := readBody[copyBody](r, maxConfigBody)
	if err != nil {
		return err
	}
	manifest, thaw, err := r.ws.freeze(r.Context())
	if err != nil {
		return err
	}
	in, out := io.Pipe()
	defer in.Close()
	go func() {
		defer thaw()
		out.CloseWithError(snapshot.Write(out, manifest, r.ws.ramMounts()))
	}()
	return r.load("clone", body, in)
}

func loadWorkspace(r *request) error {
	done, err := r.limitBody(r.server.opts.Limits.Body)
	if err != nil {
		return err
	}
	defer done()
	parts, err := r.MultipartReader()
	var part *multipart.Part
	if err == nil {
		part, err = parts.NextPart()
	}
	var body copyBody
	if err == nil && part.FormName() == "request" {
		if body, err = decode[copyBody](part); err != nil {
			return err
		}
		part, err = parts.NextPart()
	}
	if err != nil || part.FormName() != "snapshot" {
		return errPartOrder()
	}
	return r.load("load", body, &lastPart{part, parts})
}

func errPartOrder() error {
	return failure(http.StatusBadRequest, `send multipart/form-data: the part "request", if there is one, and then the part "snapshot"`)
}

// A lastPart fails at its end if another part follows, whose override would come too late.
type lastPart struct {
	*multipart.Part
	parts *multipart.Reader
}

func (p *lastPart) Read(buffer []byte) (int, error) {
	n, err := p.Part.Read(buffer)
	if errors.Is(err, io.EOF) {
		if _, err := p.parts.NextPart(); err == nil {
			return n, errPartOrder()
		}
	}
	return n, err
}

func (r *request) load(origin string, body copyBody, archive io.Reader) error {
	saved, err := snapshot.Open(archive)
	if err != nil {
		return loadFailure(err)
	}
	config := saved.Config.Merge(body.Override)
	h, err := r.server.build(r.Context(), origin, body.ID, config, func(h *hosted) error {
		if err := saved.Restore(h.ramMounts()); err != nil {
			return loadFailure(err)
		}
		return h.restoreSessions(saved.Sessions)
	})
	if err != nil {
		return err
	}
	described, supplied := h.describe(), config.Variables()
	described.Withheld = slices.DeleteFunc(saved.Withheld, func(name string) bool { return slices.Contains(supplied, name) })
	return reply(r.w, http.StatusCreated, described)
}

func loadFailure(err error) error {
	switch {
	case failureOf(err).Status != http.StatusInternalServerError:
		return err
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EFBIG):
		return fileFailure(err)
	}
	return unprocessable(err)
}

func (h *hosted) restoreSessions(list []snapshot.Session) error {
	first := h.listSessions()[0]
	for _, saved := range list {
		s, err := h.newSession(sessionSpec{saved.ID, saved.Profile, saved.Modes}, saved.Shell)
		if err == nil && saved.ID == h.defaultSession {
			err = h.replace(first, s)
		} else if err == nil {
			err = h.add(s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

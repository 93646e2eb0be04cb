package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A reportFile is where "run --report" writes. It is found before the program starts, which could otherwise
// leave a link on the way. A nil one writes nothing.
type reportFile struct {
	name string
	// One of the two is set: stream for what is no regular file, such as /dev/stdout.
	dir    *os.Root
	stream *os.File
	report runReport
}

func openReportFile(c *cli.Context) (f *reportFile, err error) {
	if !c.IsSet("report") {
		return nil, nil
	}
	f = &reportFile{name: c.String("report")}
	if info, _ := os.Stat(f.name); info != nil && !info.Mode().IsRegular() || strings.HasPrefix(f.name, "/dev/") || f.name == "" {
		f.stream, err = os.OpenFile(f.name, os.O_WRONLY|os.O_APPEND, 0)
	} else if err = unix.Access(filepath.Dir(f.name), unix.W_OK); err == nil {
		f.dir, err = os.OpenRoot(filepath.Dir(f.name))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the report %q: %w: name a file in a directory that you can write to", f.name, mounts.Errno(err))
	}
	return f, nil
}

func (f *reportFile) close() {
	if f != nil && f.dir != nil {
		f.dir.Close()
	} else if f != nil {
		f.stream.Close()
	}
}

// noteWaiting takes what only the open workspace knows.
func (f *reportFile) noteWaiting(ctx context.Context, ws *assembly.Workspace) error {
	if f == nil {
		return nil
	}
	pending, err := ws.Stages().Pending(false)
	f.report = runReport{project: ws.Root(), Waiting: pending.Paths, hasStage: ws.Stages().Staged}
	if err == nil && f.report.hasStage {
		f.report.Changes, err = ws.Stages().Report(ctx, staging.Scope{})
	}
	return err
}

func (f *reportFile) write(ctx context.Context, run *runs.Run) error {
	if f == nil {
		return nil
	}
	content, err := f.content(ctx, run)
	if err == nil {
		err = f.put(content)
	}
	if err != nil {
		return fmt.Errorf("cannot write the report %q: %w", f.name, err)
	}
	return nil
}

func (f *reportFile) content(ctx context.Context, run *runs.Run) ([]byte, error) {
	r := f.report
	if r.Run = run; !r.hasStage {
		past, err := run.Open()
		if err != nil {
			return nil, err
		}
		defer past.Close()
		if r.Changes, err = past.Changes(cmp.Or(r.project, "/")).Report(ctx, staging.Scope{}); err != nil {
			return nil, err
		}
	}
	if r.Changes = r.Changes.WithoutExact(); strings.EqualFold(filepath.Ext(f.name), ".json") {
		return asJSON(r)
	}
	return r.markdown(), nil
}

// put takes the place of whatever the program has left at the name.
func (f *reportFile) put(content []byte) error {
	if f.stream != nil {
		_, err := f.stream.Write(content)
		return err
	}
	temporary := ".report-" + rand.Text()
	err := f.dir.WriteFile(temporary, content, 0o644)
	if err == nil {
		err = f.dir.Rename(temporary, filepath.Base(f.name))
	}
	if err != nil {
		_ = f.dir.Remove(temporary) // it may not have been made
	}
	return err
}

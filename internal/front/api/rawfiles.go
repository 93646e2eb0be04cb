package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/front/tools"
	"github.com/mirage-mount/mirage-mount/policy"
)

// pieceSize is all the memory that a raw upload takes. A body under it is judged as one write.
const pieceSize = 256 << 10

// A rawFile is one file on its way up or down.
type rawFile struct {
	*request
	ctx        context.Context
	view       *dispatcher.View
	path       string
	connection *http.ResponseController
}

func downloadFile(r *request) error { return r.transfer(false, (*rawFile).download) }
func uploadFile(r *request) error   { return r.transfer(true, (*rawFile).upload) }

func (r *request) transfer(writes bool, move func(*rawFile) error) error {
	name := r.URL.Query().Get("path")
	if name == "" {
		return failure(http.StatusUnprocessableEntity, "name the file with ?path=")
	}
	c, err := r.begin(r.Context())
	if err != nil {
		return err
	}
	defer c.end()
	f := &rawFile{r, c.ctx, c.View().As(c.ctx, policy.Caller{Door: policy.DoorHTTP}), tools.Abs(c.Session, name), http.NewResponseController(r.w)}
	defer f.allow(time.Time{})
	defer context.AfterFunc(c.ctx, func() { f.allow(time.Now()) })() // or a stalled client could not be cancelled
	if err = admitPaths(c, []string{f.path}, writes); err == nil {
		err = move(f)
	}
	if err != nil {
		return cmp.Or(c.ctx.Err(), fileFailure(err))
	}
	return nil
}

// allow sets how long the client may take. A writer that has no deadlines has no slow client either.
func (f *rawFile) allow(until time.Time) {
	_ = errors.Join(f.connection.SetReadDeadline(until), f.connection.SetWriteDeadline(until))
}

// paced gives the client its time anew for each piece that is read.
type paced struct {
	io.Reader
	file *rawFile
}

func (p paced) Read(piece []byte) (int, error) {
	p.file.allow(time.Now().Add(maxTransfer))
	if err := p.file.ctx.Err(); err != nil {
		return 0, err
	}
	return p.Reader.Read(piece)
}

func (f *rawFile) download() error {
	file, err := f.view.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Once the status has gone out, a refusal can only break the reply off.
	_, err = file.ReadAt(make([]byte, 1), 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	header := f.w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("ETag", fmt.Sprintf(`"%x-%x"`, info.Size(), info.ModTime().UnixNano()))
	http.ServeContent(f.w, f.Request, "", info.ModTime(), struct {
		io.Reader
		io.Seeker
	}{paced{file, f}, file})
	return nil
}

func (f *rawFile) upload() (err error) {
	if span := f.Header.Get("Content-Range"); span != "" {
		err = f.writeRange(span)
	} else {
		err = f.writeWhole()
	}
	if err != nil {
		return err
	}
	done := fileCall{fileBody: fileBody{Path: f.path}, view: f.view}
	if err := done.stat(); err != nil {
		return err
	}
	f.allow(time.Now().Add(maxTransfer))
	return reply(f.w, http.StatusOK, done.reply)
}

func (f *rawFile) writeRange(span string) error {
	var first, last int64
	_, err := fmt.Sscanf(span, "bytes %d-%d/", &first, &last)
	if err != nil || first < 0 || last < first || last-first+1 != f.ContentLength {
		return failure(http.StatusBadRequest, `Content-Range must be "bytes FIRST-LAST/*", and agree with Content-Length`)
	}
	file, err := f.view.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return cmp.Or(copyPieces(io.NewOffsetWriter(file, first), f.body()), file.Close())
}

// writeWhole leaves things as they were if the body breaks off.
func (f *rawFile) writeWhole() error {
	var start bytes.Buffer
	if _, err := io.CopyN(&start, f.body(), pieceSize); errors.Is(err, io.EOF) {
		return f.view.WriteFile(f.path, start.Bytes(), 0o644)
	} else if err != nil {
		return err
	}
	body := io.MultiReader(&start, f.body())
	file, err := f.view.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return f.replace(body)
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err := copyPieces(file, body); err != nil {
		_ = f.view.As(context.WithoutCancel(f.ctx), policy.Caller{Door: policy.DoorHTTP}).Unlink(f.path) // the first error is the one to report
		return err
	}
	return file.Close()
}

// replace touches the file only once all of the body has arrived, in a nameless file of our own.
func (f *rawFile) replace(body io.Reader) error {
	old, err := f.view.Stat(f.path)
	if err = cmp.Or(err, f.view.Access(f.path, unix.W_OK)); err != nil {
		return err
	}
	room := int64(math.MaxInt64 - 1)
	if usage, _, err := f.view.Statfs(f.path); err == nil && usage.Blocks > 0 {
		room = old.Size() + int64(min(usage.Available*uint64(usage.BlockSize), math.MaxInt64/2))
	}
	dir, err := f.ws.Settings().Dirs.MakeState("server")
	if err != nil {
		return err
	}
	arrived, err := os.CreateTemp(dir, "upload-")
	if err != nil {
		return err
	}
	defer arrived.Close()
	within := &io.LimitedReader{R: body, N: room + 1}
	if err := cmp.Or(os.Remove(arrived.Name()), copyPieces(arrived, within)); err != nil {
		return err
	}
	if within.N == 0 {
		return &fs.PathError{Op: "write", Path: f.path, Err: syscall.ENOSPC}
	}
	if err := f.ctx.Err(); err != nil {
		return err
	}
	// From here on, a client that leaves must not leave half a file.
	view := f.view.As(context.WithoutCancel(f.ctx), policy.Caller{Door: policy.DoorHTTP})
	file, err := view.OpenFile(f.path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	return cmp.Or(copyPieces(file, io.NewSectionReader(arrived, 0, room)), file.Close())
}

func (f *rawFile) body() io.Reader { return paced{clientBody{f.Body}, f} }

// A clientBody tells the client's failures from those of the file.
type clientBody struct{ io.Reader }

func (b clientBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = failure(http.StatusBadRequest, "the body broke off: %v", err)
	}
	return n, err
}

func copyPieces(to io.Writer, from io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, pieceSize))
	return err
}

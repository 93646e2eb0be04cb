package redis

import (
	"context"
	"crypto/rand"
	_ "embed" // for the script
	"errors"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

//go:embed tree.lua
var treeScript string

const (
	// chunkSize is part of the layout. It divides remote.BlockSize, so a read starts at a chunk.
	chunkSize = 256 << 10
	batchSize = 8 * chunkSize
	// orphanLife is how long the data of a writer that died stays.
	orphanLife = time.Hour
)

var errnos = []struct {
	name  string
	errno syscall.Errno
}{
	{"ENOENT", syscall.ENOENT}, {"ENOTDIR", syscall.ENOTDIR}, {"EISDIR", syscall.EISDIR},
	{"EEXIST", syscall.EEXIST}, {"ENOTEMPTY", syscall.ENOTEMPTY}, {"ESTALE", syscall.ESTALE},
}

type store struct {
	client        *redis.Client
	script        *redis.Script
	prefix, label string
	redact        *strings.Replacer
}

var (
	_ remote.Writer     = (*store)(nil)
	_ remote.AttrWriter = (*store)(nil)
)

func (s *store) dataKey(id string) string { return s.prefix + "data:" + id }

// call runs the script, and returns what follows the OK of its reply.
func (s *store) call(args ...string) ([]string, error) {
	argv := []any{s.prefix}
	for _, arg := range args {
		argv = append(argv, arg)
	}
	reply, err := s.script.Run(context.Background(), s.client, []string{s.prefix + "layout"}, argv...).StringSlice()
	switch {
	case err != nil:
		return nil, s.failure(err)
	case len(reply) == 0:
		return nil, s.damaged()
	case reply[0] == "OK":
		return reply[1:], nil
	case reply[0] == "LAYOUT" && len(reply) == 2:
		return nil, remote.Failf(syscall.EIO, "%s holds layout %.20q under %q, and this version knows only 1: upgrade mirage-mount", s.label, reply[1], s.prefix)
	}
	for _, known := range errnos {
		if known.name == reply[0] {
			return nil, known.errno
		}
	}
	return nil, s.damaged()
}

func (s *store) callForEntry(args ...string) (remote.Entry, error) {
	reply, err := s.call(args...)
	if err != nil {
		return remote.Entry{}, err
	}
	entry, ok := parseEntry(strings.Join(reply, ""))
	if !ok {
		return entry, s.damaged()
	}
	return entry, nil
}

func (s *store) damaged() error {
	return remote.Failf(syscall.EIO, "%s: keys under %q are missing or damaged: let nothing else write or evict them", s.label, s.prefix)
}

func (s *store) failure(err error) error {
	if _, answered := errors.AsType[redis.Error](err); !answered {
		return remote.Unreachable(s.label, err)
	}
	errno := syscall.EIO
	switch {
	case redis.IsAuthError(err), redis.IsPermissionError(err):
		errno = syscall.EACCES
	case redis.IsOOMError(err):
		errno = syscall.ENOSPC
	}
	return remote.Failf(errno, "%s refused (%.200s): check the URL and the server", s.label, s.redact.Replace(err.Error()))
}

func (s *store) Stat(name string) (remote.Entry, error) { return s.callForEntry("stat", name) }

func (s *store) List(dir string) (map[string]remote.Entry, error) {
	reply, err := s.call("list", dir)
	entries := make(map[string]remote.Entry, len(reply)/2)
	for ; len(reply) >= 2; reply = reply[2:] {
		entry, ok := parseEntry(reply[1])
		if !ok {
			return nil, s.damaged()
		}
		entries[reply[0]] = entry
	}
	return entries, err
}

func (s *store) ReadAt(_ string, file remote.Entry, p []byte, offset int64) error {
	var indexes []string
	for at := offset; at < offset+int64(len(p)); at += chunkSize {
		indexes = append(indexes, strconv.FormatInt(at/chunkSize, 10))
	}
	chunks, err := s.client.HMGet(context.Background(), s.dataKey(file.Version), indexes...).Result()
	if err != nil {
		return s.failure(err)
	}
	for _, value := range chunks {
		chunk, exists := value.(string)
		if !exists {
			return syscall.ESTALE
		}
		if len(chunk) != min(len(p), chunkSize) {
			return s.damaged()
		}
		p = p[copy(p, chunk):]
	}
	return nil
}

func (s *store) Put(name string, file remote.Entry, content io.ReaderAt) (remote.Entry, error) {
	id := rand.Text()
	if err := s.putData(s.dataKey(id), io.NewSectionReader(content, 0, file.Size)); err != nil {
		return file, err
	}
	chunks := strconv.FormatInt((file.Size+chunkSize-1)/chunkSize, 10)
	entry, err := s.callForEntry("put", name, formatEntry(file, id), file.Version, chunks)
	if errors.Is(err, syscall.ESTALE) { // after any other error the data may be in use
		s.client.Unlink(context.Background(), s.dataKey(id))
	}
	return entry, err
}

func (s *store) putData(key string, content *io.SectionReader) error {
	ctx, buffer := context.Background(), make([]byte, min(content.Size(), batchSize))
	for offset := int64(0); offset < content.Size(); offset += batchSize {
		batch := buffer[:min(content.Size()-offset, batchSize)]
		if _, err := io.ReadFull(content, batch); err != nil {
			return remote.Failf(syscall.EIO, "cannot read the spool: %v", err)
		}
		pipe := s.client.TxPipeline()
		for at := 0; at < len(batch); at += chunkSize {
			pipe.HSet(ctx, key, (offset+int64(at))/chunkSize, batch[at:min(at+chunkSize, len(batch))])
		}
		pipe.Expire(ctx, key, orphanLife)
		if _, err := pipe.Exec(ctx); err != nil {
			return s.failure(err)
		}
	}
	return nil
}

func (s *store) Mkdir(name string, perm fs.FileMode) (remote.Entry, error) {
	return s.callForEntry("mkdir", name, formatEntry(remote.Entry{Mode: fs.ModeDir | perm, Mtime: time.Now()}, rand.Text()))
}

func (s *store) Remove(name string, _ remote.Entry) error {
	_, err := s.call("remove", name)
	return err
}

func (s *store) Rename(oldname, newname string, _ remote.Entry) (remote.Entry, error) {
	return s.callForEntry("rename", oldname, newname)
}

func (s *store) SetAttr(name string, mode fs.FileMode, mtime time.Time) (remote.Entry, error) {
	if mtime.IsZero() {
		return s.callForEntry("setattr", name, "permissions", formatPermissions(mode))
	}
	return s.callForEntry("setattr", name, "time", formatTime(mtime))
}

func (s *store) Close() error { return s.client.Close() }

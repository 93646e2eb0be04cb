package s3

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/minio/minio-go/v7"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

const (
	maxKeyLength = 1024
	maxCopySize  = 5 << 30
)

type store struct {
	client                *minio.Core
	transport             *http.Transport
	bucket, prefix, label string
	contentType           string
	// isAmazon vouches that a backslash is a plain character. SeaweedFS takes it for a slash,
	// which would give a hidden file a second name that no rule covers.
	isAmazon bool
	// unconditional is set once the server has shown that it takes no condition on a write.
	unconditional atomic.Bool
	// opened is the time of every directory.
	opened time.Time
}

var _ remote.Writer = (*store)(nil)

func (s *store) key(name string) string { return s.prefix + name[1:] }

func (s *store) dirKey(name string) string {
	if name == "/" {
		return s.prefix
	}
	return s.key(name) + "/"
}

func (s *store) checkKey(key string) error {
	switch {
	case len(key) > maxKeyLength:
		return syscall.ENAMETOOLONG
	case !utf8.ValidString(key) || strings.TrimSpace(key) == "", !s.isAmazon && strings.Contains(key, `\`):
		return syscall.EILSEQ
	}
	return nil
}

func (s *store) directory() remote.Entry {
	return remote.Entry{Mode: remote.DirMode, Mtime: s.opened, Undated: true}
}

// object describes a file. Its time is in whole seconds, since only listings give more.
func object(size int64, mtime time.Time, etag string) remote.Entry {
	return remote.Entry{Mode: remote.FileMode, Size: size, Mtime: mtime.Truncate(time.Second), Version: strings.Trim(etag, `"`)}
}

func (s *store) Stat(name string) (remote.Entry, error) {
	if err := s.checkKey(s.key(name)); err != nil {
		return remote.Entry{}, err
	}
	entry, err := s.head(name)
	if !errors.Is(err, syscall.ENOENT) {
		return entry, err
	}
	keys, err := s.firstKeys(name, 1)
	if err == nil && len(keys) == 0 {
		err = syscall.ENOENT
	}
	return s.directory(), err
}

func (s *store) head(name string) (remote.Entry, error) {
	info, err := s.client.StatObject(context.Background(), s.bucket, s.key(name), minio.StatObjectOptions{})
	if err != nil {
		return remote.Entry{}, s.explain(err)
	}
	return object(info.Size, info.LastModified, info.ETag), nil
}

// firstKeys returns up to count keys in a directory, its own marker included.
func (s *store) firstKeys(dir string, count int) (keys []string, err error) {
	err = s.pages(dir, count, func(page *minio.ListBucketV2Result) bool {
		for _, o := range page.Contents {
			keys = append(keys, o.Key)
		}
		for _, p := range page.CommonPrefixes {
			keys = append(keys, p.Prefix)
		}
		return len(keys) < count
	})
	return keys, err
}

func (s *store) pages(dir string, size int, more func(*minio.ListBucketV2Result) bool) error {
	for token := ""; ; {
		page, err := s.client.ListObjectsV2(s.bucket, s.dirKey(dir), "", token, "/", size)
		if err != nil {
			return s.failure(err)
		}
		if !more(&page) || !page.IsTruncated {
			return nil
		}
		if page.NextContinuationToken == token {
			return remote.Failf(syscall.EIO, "%s repeats a page of a listing: check the server", s.label)
		}
		token = page.NextContinuationToken
	}
}

// List lets a file win over a directory of its name, as Stat does.
func (s *store) List(dir string) (map[string]remote.Entry, error) {
	entries, prefix := map[string]remote.Entry{}, s.dirKey(dir)
	addDirectory := func(key string) {
		name := strings.TrimSuffix(strings.TrimPrefix(key, prefix), "/")
		if _, taken := entries[name]; !taken {
			entries[name] = s.directory()
		}
	}
	err := s.pages(dir, 1000, func(page *minio.ListBucketV2Result) bool {
		for _, o := range page.Contents {
			if strings.HasSuffix(o.Key, "/") {
				addDirectory(o.Key)
			} else {
				entries[strings.TrimPrefix(o.Key, prefix)] = object(o.Size, o.LastModified, o.ETag)
			}
		}
		for _, p := range page.CommonPrefixes {
			addDirectory(p.Prefix)
		}
		return true
	})
	maps.DeleteFunc(entries, func(name string, _ remote.Entry) bool { return s.checkKey(prefix+name) != nil })
	return entries, err
}

func (s *store) ReadAt(name string, file remote.Entry, p []byte, offset int64) error {
	var opts minio.GetObjectOptions
	if int64(len(p)) < file.Size {
		if err := opts.SetRange(offset, offset+int64(len(p))-1); err != nil {
			return s.failure(err)
		}
	}
	body, info, _, err := s.client.GetObject(context.Background(), s.bucket, s.key(name), opts)
	if err != nil {
		return staleIfMissing(s.explain(err))
	}
	defer body.Close()
	if info.ETag != file.Version {
		return syscall.ESTALE
	}
	if info.Size != int64(len(p)) {
		return remote.Failf(syscall.EIO, "%s sent %d bytes for a range of %d: check the server", s.label, info.Size, len(p))
	}
	if _, err := io.ReadFull(body, p); err != nil {
		return s.failure(err)
	}
	return nil
}

func (s *store) Mkdir(name string, _ fs.FileMode) (remote.Entry, error) {
	if err := s.checkKey(s.dirKey(name)); err != nil {
		return remote.Entry{}, err
	}
	opts := minio.PutObjectOptions{ContentType: "application/x-directory"}
	_, err := s.putWhole(s.dirKey(name), io.NewSectionReader(strings.NewReader(""), 0, 0), opts)
	return s.directory(), s.explain(err)
}

func (s *store) Remove(name string, entry remote.Entry) error {
	key := s.key(name)
	if entry.Mode.IsDir() {
		key = s.dirKey(name)
		if err := s.requireEmpty(name, syscall.ENOTEMPTY); err != nil {
			return err
		}
	}
	if err := s.client.RemoveObject(context.Background(), s.bucket, key, minio.RemoveObjectOptions{}); err != nil {
		return s.explain(err)
	}
	return s.keepDirectory(path.Dir(name))
}

func (s *store) requireEmpty(dir string, otherwise syscall.Errno) error {
	keys, err := s.firstKeys(dir, 2)
	if err == nil && (len(keys) > 1 || len(keys) == 1 && keys[0] != s.dirKey(dir)) {
		return otherwise
	}
	return err
}

// keepDirectory gives a marker to a directory that would vanish with its last key.
func (s *store) keepDirectory(dir string) error {
	if dir == "/" {
		return nil
	}
	keys, err := s.firstKeys(dir, 1)
	if err == nil && len(keys) == 0 {
		_, err = s.Mkdir(dir, 0)
	}
	return err
}

// Rename copies on the server, then deletes. What one copy cannot move gets EXDEV, on which
// mv copies by itself.
func (s *store) Rename(oldname, newname string, entry remote.Entry) (remote.Entry, error) {
	if entry.Mode.IsDir() {
		return entry, s.renameEmpty(oldname, newname)
	}
	if entry.Size > maxCopySize {
		return entry, syscall.EXDEV
	}
	entry, err := s.head(oldname)
	if err != nil {
		return entry, err
	}
	headers := map[string]string{"x-amz-copy-source-if-match": `"` + entry.Version + `"`}
	copied, err := s.client.CopyObject(context.Background(), s.bucket, s.key(oldname), s.bucket, s.key(newname),
		headers, minio.CopySrcOptions{}, minio.PutObjectOptions{})
	if err != nil {
		return entry, s.explain(err)
	}
	if copied.ETag == "" { // a copy that fails late still has the status 200
		return entry, remote.Failf(syscall.EIO, "%s did not finish a copy: try again", s.label)
	}
	// What somebody wrote to the old name during the copy stays, as if it had come afterwards.
	switch now, err := s.head(oldname); {
	case err == nil && now.Version == entry.Version:
		if err := s.Remove(oldname, entry); err != nil {
			return entry, err
		}
	case err != nil && !errors.Is(err, syscall.ENOENT):
		return entry, err
	}
	return s.head(newname)
}

func (s *store) renameEmpty(oldname, newname string) error {
	if err := s.requireEmpty(newname, syscall.ENOTEMPTY); err != nil {
		return err
	}
	if err := s.requireEmpty(oldname, syscall.EXDEV); err != nil {
		return err
	}
	if _, err := s.Mkdir(newname, 0); err != nil {
		return err
	}
	return s.Remove(oldname, s.directory())
}

func (s *store) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}

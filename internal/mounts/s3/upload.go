package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"net/http"
	"path"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

const (
	minPartSize   = 16 << 20
	maxParts      = 10_000
	partsAtATime  = 4
	abortPatience = 5 * time.Second
	// uploadMark names the metadata by which an upload knows its own object.
	uploadMark = "Mirage-Upload"
)

func (s *store) Put(name string, file remote.Entry, content io.ReaderAt) (remote.Entry, error) {
	key, mark, data := s.key(name), rand.Text(), io.NewSectionReader(content, 0, file.Size)
	opts := minio.PutObjectOptions{
		ContentType: cmp.Or(mime.TypeByExtension(path.Ext(name)), s.contentType), UserMetadata: map[string]string{uploadMark: mark},
	}
	var info minio.UploadInfo
	var err error
	if file.Size > minPartSize {
		info, err = s.putInParts(key, file.Version, data, opts)
	} else {
		info, err = s.replace(key, file.Version, opts, func(opts minio.PutObjectOptions) (minio.UploadInfo, error) {
			return s.putWhole(key, data, opts)
		})
	}
	// If the reply to a write is lost, the library's second try fails on the first one's result.
	if _, answered := errors.AsType[minio.ErrorResponse](err); answered {
		now, statErr := s.client.StatObject(context.Background(), s.bucket, key, minio.StatObjectOptions{})
		if statErr == nil && now.UserMetadata[uploadMark] == mark {
			info.ETag, err = now.ETag, nil
		}
	}
	return object(file.Size, time.Now(), info.ETag), staleIfMissing(s.explain(err))
}

// replace makes the write that ends an upload, provided that the key has that version. For a server
// that takes no such condition, it looks just before.
func (s *store) replace(
	key, version string, opts minio.PutObjectOptions, write func(minio.PutObjectOptions) (minio.UploadInfo, error),
) (minio.UploadInfo, error) {
	if !s.unconditional.Load() {
		guarded := opts
		if version == "" {
			guarded.SetMatchETagExcept("*")
		} else {
			guarded.SetMatchETag(version)
		}
		info, err := write(guarded)
		refusal := minio.ToErrorResponse(err)
		if refusal.StatusCode != http.StatusNotImplemented && refusal.Code != minio.NotImplemented {
			return info, err
		}
	}
	now, err := s.client.StatObject(context.Background(), s.bucket, key, minio.StatObjectOptions{})
	if err != nil && minio.ToErrorResponse(err).Code != minio.NoSuchKey {
		return minio.UploadInfo{}, err
	}
	if now.ETag != version {
		return minio.UploadInfo{}, minio.ErrorResponse{Code: minio.PreconditionFailed}
	}
	info, err := write(opts)
	if err == nil {
		s.unconditional.Store(true)
	}
	return info, err
}

func (s *store) putWhole(key string, content *io.SectionReader, opts minio.PutObjectOptions) (minio.UploadInfo, error) {
	sum, err := checksum(content)
	if err != nil {
		return minio.UploadInfo{}, err
	}
	opts.DisableContentSha256 = true // the signed MD5 covers the content
	return s.client.PutObject(context.Background(), s.bucket, key, io.NewSectionReader(content, 0, content.Size()), content.Size(), sum, "", opts)
}

// putInParts streams each part from the spool. The condition is checked when the upload completes.
func (s *store) putInParts(key, version string, content *io.SectionReader, opts minio.PutObjectOptions) (info minio.UploadInfo, err error) {
	ctx := context.Background()
	id, err := s.client.NewMultipartUpload(ctx, s.bucket, key, opts)
	if err != nil {
		return info, err
	}
	parts, err := s.putParts(key, id, content)
	if err == nil {
		list := minio.PutObjectOptions{ContentType: "application/xml"}
		info, err = s.replace(key, version, list, func(opts minio.PutObjectOptions) (minio.UploadInfo, error) {
			return s.client.CompleteMultipartUpload(ctx, s.bucket, key, id, parts, opts)
		})
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(ctx, abortPatience)
		defer cancel()
		_ = s.client.AbortMultipartUpload(ctx, s.bucket, key, id) // the first error is the one to report
	}
	return info, err
}

func (s *store) putParts(key, id string, content *io.SectionReader) ([]minio.CompletePart, error) {
	size := content.Size()
	partSize := max(minPartSize, size/maxParts+1)
	parts := make([]minio.CompletePart, (size+partSize-1)/partSize)
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(partsAtATime)
	for i := 0; i < len(parts) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			start := int64(i) * partSize
			data := io.NewSectionReader(content, start, min(partSize, size-start))
			sum, err := checksum(data)
			if err != nil {
				return err
			}
			opts := minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true}
			part, err := s.client.PutObjectPart(ctx, s.bucket, key, id, i+1, data, data.Size(), opts)
			parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: part.ETag}
			return err
		})
	}
	return parts, group.Wait()
}

// checksum returns the value of Content-MD5.
func checksum(content *io.SectionReader) (string, error) {
	hash := md5.New()
	_, err := io.Copy(hash, io.NewSectionReader(content, 0, content.Size()))
	return base64.StdEncoding.EncodeToString(hash.Sum(nil)), err
}

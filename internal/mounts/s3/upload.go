package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"mime"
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
)

func (s *store) Put(name string, file remote.Entry, content io.ReaderAt) (remote.Entry, error) {
	opts := minio.PutObjectOptions{ContentType: cmp.Or(mime.TypeByExtension(path.Ext(name)), s.contentType)}
	put := s.putWhole
	if file.Size > minPartSize {
		put = s.putInParts
	}
	if file.Version == "" {
		opts.SetMatchETagExcept("*")
	} else {
		opts.SetMatchETag(file.Version)
	}
	info, err := put(s.key(name), io.NewSectionReader(content, 0, file.Size), opts)
	return object(file.Size, time.Now(), info.ETag), staleIfMissing(s.explain(err))
}

func (s *store) putWhole(key string, content *io.SectionReader, opts minio.PutObjectOptions) (minio.UploadInfo, error) {
	sum, err := checksum(content)
	if err != nil {
		return minio.UploadInfo{}, err
	}
	opts.DisableContentSha256 = true // the signed MD5 covers the content
	return s.client.PutObject(context.Background(), s.bucket, key, content, content.Size(), sum, "", opts)
}

// putInParts streams each part from the spool. The condition is checked when the upload completes.
func (s *store) putInParts(key string, content *io.SectionReader, opts minio.PutObjectOptions) (info minio.UploadInfo, err error) {
	ctx := context.Background()
	id, err := s.client.NewMultipartUpload(ctx, s.bucket, key, minio.PutObjectOptions{ContentType: opts.ContentType})
	if err != nil {
		return info, err
	}
	parts, err := s.putParts(key, id, content)
	if err == nil {
		opts.ContentType = "application/xml" // now that of the list of parts
		info, err = s.client.CompleteMultipartUpload(ctx, s.bucket, key, id, parts, opts)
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

package s3

import (
	"errors"
	"net/http"
	"net/url"
	"syscall"

	"github.com/minio/minio-go/v7"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

// explain turns the error of a call on one key into an errno or a Failure.
func (s *store) explain(err error) error {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	switch {
	case err == nil:
		return nil
	case response.Code == minio.NoSuchKey:
		return syscall.ENOENT
	case response.Code == minio.PreconditionFailed, response.Code == "ConditionalRequestConflict", response.Code == minio.InvalidRange:
		return syscall.ESTALE
	}
	return s.failure(err)
}

// failure gives a refusal's code and not its message, in which servers quote keys and tokens.
func (s *store) failure(err error) error {
	response, answered := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !answered:
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err // the URL may name a hidden file
		}
		return remote.Unreachable(s.label, err)
	case response.Code == minio.NoSuchBucket:
		return remote.Failf(syscall.EIO, "%s: there is no such bucket: check its name and the endpoint", s.label)
	case response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusUnauthorized:
		return remote.Failf(syscall.EACCES, "%s refused (%.60q): check the credentials and the bucket's policy", s.label, response.Code)
	}
	return remote.Failf(syscall.EIO, "%s answered %d (%.60q): check the server and the region", s.label, response.StatusCode, response.Code)
}

// staleIfMissing is for a call on a version, for which a missing key is one more kind of change.
func staleIfMissing(err error) error {
	if errors.Is(err, syscall.ENOENT) {
		return syscall.ESTALE
	}
	return err
}

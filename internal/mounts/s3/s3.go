// Package s3 shows a bucket of Amazon S3, or of a compatible server, as a filesystem.
//
// A key's slashes are its directories, and an empty directory is an object whose key ends in
// one. Every upload is conditional on the version that the file had when it was opened.
//
// Where conditions are rejected, as on Backblaze B2, the ETag is compared just before the write. Each upload sets a random
// x-amz-meta-mirage-upload, by which a retry knows that the first try succeeded. A file over 16 MiB goes in parts.
//
// A file hides a directory of the same name. Keys with an empty, "." or ".." part, or one over 255 bytes, are not shown. A name that is
// not UTF-8 gives EILSEQ and, except on Amazon, so does one with a backslash: some servers take it for a slash, which would lead around
// the rules. SeaweedFS 4.18 may itself delete a file that takes the name of a directory removed seconds before.
package s3

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

// Options say where a bucket is and how to sign in.
type Options struct {
	backend.RemoteOptions
	Bucket string
	// KeyPrefix is the directory of the bucket that is shown.
	KeyPrefix string
	// Region defaults to $AWS_REGION or $AWS_DEFAULT_REGION; without those the server is asked.
	Region string
	// Endpoint is an http or https URL. The default is Amazon's.
	Endpoint string
	// PathStyle puts the bucket in the path even where the host name could carry it.
	PathStyle bool
	// Proxy is a URL. The default comes from $HTTPS_PROXY and its kin.
	Proxy string
	// ContentType is given to a new object whose extension says nothing.
	ContentType string

	// The first of these that is set supplies the credentials: the key, Profile, the environment,
	// the shared files' profile, InstanceRole. With none, requests are anonymous.
	AccessKeyID, SecretAccessKey, SessionToken string
	Profile                                    string
	// InstanceRole allows asking the machine's metadata service, or the container's or pod's.
	InstanceRole bool
}

const maxObjectSize = 5 << 40

// Open returns the bucket's filesystem, which is an io.Closer. It connects at first use.
func Open(opts Options) (afero.Fs, error) {
	if err := s3utils.CheckValidBucketName(opts.Bucket); err != nil {
		return nil, fmt.Errorf("the bucket %q: %w", opts.Bucket, err)
	}
	if (opts.AccessKeyID == "") != (opts.SecretAccessKey == "") {
		return nil, errors.New("an access key has an id and a secret: give both or neither")
	}
	endpoint, err := url.Parse(cmp.Or(opts.Endpoint, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the endpoint is not of the form https://HOST[:PORT]: leave out any path, user and password")
	}
	transport, err := opts.transport()
	if err != nil {
		return nil, err
	}
	lookup := minio.BucketLookupAuto
	if opts.PathStyle {
		lookup = minio.BucketLookupPath
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: opts.credentials(), Secure: endpoint.Scheme == "https", Transport: transport, BucketLookup: lookup, MaxRetries: 3,
		Region: cmp.Or(opts.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	if err != nil {
		return nil, err
	}
	s := &store{client: client, transport: transport, bucket: opts.Bucket, contentType: opts.ContentType, opened: time.Now()}
	if prefix := strings.Trim(opts.KeyPrefix, "/"); prefix != "" {
		s.prefix = prefix + "/"
	}
	s.isAmazon = s3utils.IsAmazonEndpoint(*endpoint)
	s.label = "s3://" + s.bucket + "/" + s.prefix
	return remote.New(s, remote.Options{RemoteOptions: opts.RemoteOptions, Label: s.label, MaxFileSize: maxObjectSize})
}

func (o Options) transport() (*http.Transport, error) {
	timeout := remote.Timeout(o.RemoteOptions)
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         remote.Dialer(timeout),
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     timeout / 2,
		WriteBufferSize:     64 << 10,
		DisableCompression:  true, // an object stored with Content-Encoding is read as it is stored
	}
	if o.Proxy != "" {
		proxy, err := url.Parse(o.Proxy)
		if err != nil || proxy.Host == "" {
			return nil, errors.New("the proxy is not a URL: write it as http://HOST:PORT")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	return transport, nil
}

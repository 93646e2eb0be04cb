package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// What the S3 server starts with.
const (
	Bucket    = "bucket"
	Region    = "us-east-1"
	AccessKey = "loopback-id"
	SecretKey = "loopback-secret"
)

// S3 starts SeaweedFS, with its telemetry off and one empty bucket.
func S3(dir string) (*Server, error) {
	ports, err := freePorts(8)
	if err != nil {
		return nil, err
	}
	users := filepath.Join(dir, "users.json")
	const user = `{"identities": [{"name": "test", "actions": ["Admin"], "credentials": [{"accessKey": %q, "secretKey": %q}]}]}`
	if err := os.WriteFile(users, fmt.Appendf(nil, user, AccessKey, SecretKey), 0o600); err != nil {
		return nil, err
	}
	argv := []string{
		"weed", "-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=4096", "-volume.max=32", "-volume.minFreeSpace=0", "-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=" + users, "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		argv = append(argv, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
	}
	return start(dir, ports[0], makeBucket, argv...)
}

// makeBucket succeeds once the server can store an object.
func makeBucket(address string) error {
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: Region, MaxRetries: 1})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	_ = client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // an earlier try may have made it
	probe := strings.NewReader(strings.Repeat("x", 64<<10))
	if _, err := client.PutObject(ctx, Bucket, "probe", probe, probe.Size(), minio.PutObjectOptions{}); err != nil {
		return err
	}
	return client.RemoveObject(ctx, Bucket, "probe", minio.RemoveObjectOptions{})
}

package main

import (
	"fmt"
	"os"

	"github.com/mirage-mount/mirage-mount/internal/testkit/service"
)

func init() { sections["s3"] = benchS3 }

// Each row starts from a new mount, so that no contender answers from its cache.
var s3Workloads = []workload{
	{name: "list 5,000 objects", work: "test $(ls -l many | wc -l) = 5001", fresh: true},
	{name: "read 500 of 4 KB", work: "test $(cat small/* | wc -c) = 2048000", fresh: true},
	{name: "read 512 MB", work: "test $(cat large | wc -c) = 536870912", fresh: true},
	{name: "write 512 MB", work: "dd if=../objects/large of=written bs=1M status=none", after: "rm written", fresh: true},
}

const s3Objects = `
	mkdir -p objects/{many,small}; cd objects
	head -c 5000 /dev/urandom | split -b 1 -a 4 - many/
	head -c 2048000 /dev/urandom | split -b 4096 -a 4 - small/
	head -c 512M /dev/urandom >large
	. ../peers.env; rclone copy --transfers 8 --no-check-dest . "store:$BUCKET"`

// The peers get their keys from here alone, and have their own defaults otherwise.
const s3PeerSettings = `export URL=http://%s BUCKET=%s AWS_ACCESS_KEY_ID=%[3]s AWS_SECRET_ACCESS_KEY=%[4]s
export RCLONE_CONFIG=/dev/null RCLONE_CONFIG_STORE_{TYPE=s3,PROVIDER=SeaweedFS,ENDPOINT=$URL,ACCESS_KEY_ID=%[3]s,SECRET_ACCESS_KEY=%[4]s}
export AWS_EC2_METADATA_DISABLED=true; unset AWS_CA_BUNDLE AWS_SESSION_TOKEN
`

const s3Config = `mounts: {/: {vfs: s3, config: {endpoint_url: "http://%s", bucket: %s, aws_access_key_id: %s, aws_secret_access_key: %s, region: %s}}}`

func benchS3(b *bench) error {
	if err := need("rclone s3fs fuse3", "rclone", "s3fs", "fusermount3"); err != nil {
		return err
	}
	if err := b.startS3(); err != nil {
		return err
	}
	const peer = `. ../peers.env; `
	const await = `; for _ in {1..600}; do mountpoint -q "$2" && exit; sleep 0.05; done; exit 1`
	var all []filesystem
	for _, c := range []struct{ name, mount, unmount string }{
		{"mirage-mount", `"$0" mount -f ../s3.yaml --daemon "$2"`, unmountOurs},
		{"rclone", peer + `rclone mount "store:$BUCKET" "$2" >../rclone.log 2>&1 & :` + await, unmountPeer},
		{"s3fs", peer + `s3fs "$BUCKET" "$2" -o "url=$URL,use_path_request_style"` + await, unmountPeer},
	} {
		f, err := b.mounted(c.name, b.path("empty"), c.mount, c.unmount)
		if err != nil {
			return err
		}
		all = append(all, f)
	}
	t := b.table("SeaweedFS on loopback", all[0].name, all[1].name, all[2].name).brief()
	for _, w := range s3Workloads {
		if err := t.row(w.name, func(i int) trial { return w.on(b, all[i]) }); err != nil {
			return err
		}
	}
	return nil
}

// startS3 starts a server, fills its bucket, and writes the contenders' settings.
func (b *bench) startS3() error {
	if err := b.script(b.dir, "mkdir server empty"); err != nil {
		return err
	}
	server, err := service.S3(b.path("server"))
	if err != nil {
		return fmt.Errorf("SeaweedFS, from conda-forge, must be on PATH: %w", err)
	}
	b.later(func() error { server.Kill(); return nil })
	for name, text := range map[string]string{
		"peers.env": fmt.Sprintf(s3PeerSettings, server.Address, service.Bucket, service.AccessKey, service.SecretKey),
		"s3.yaml":   fmt.Sprintf(s3Config, server.Address, service.Bucket, service.AccessKey, service.SecretKey, service.Region),
	} {
		if err := os.WriteFile(b.path(name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return b.script(b.dir, s3Objects)
}

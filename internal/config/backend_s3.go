package config

import (
	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/s3"
)

func init() { backends["s3"] = readS3 }

type s3Backend struct {
	remote
	opts s3.Options
}

func readS3(config value) Backend {
	var b s3Backend
	config.fields(keys{
		"bucket":                into(&b.opts.Bucket),
		"key_prefix":            into(&b.opts.KeyPrefix),
		"region":                into(&b.opts.Region),
		"endpoint_url":          into(&b.opts.Endpoint),
		"path_style":            func(v value) { b.opts.PathStyle = v.boolean() },
		"proxy":                 urlInto(&b.opts.Proxy),
		"default_content_type":  into(&b.opts.ContentType),
		"aws_access_key_id":     into(&b.opts.AccessKeyID),
		"aws_secret_access_key": secretInto(&b.opts.SecretAccessKey),
		"aws_session_token":     secretInto(&b.opts.SessionToken),
		"aws_profile":           into(&b.opts.Profile),
		"instance_role":         func(v value) { b.opts.InstanceRole = v.boolean() },
		"timeout":               b.readTimeout,
	})
	if b.opts.Bucket == "" {
		config.fail(`an s3 mount needs a bucket: add "config: {bucket: NAME}"`)
	}
	return &b
}

func (b *s3Backend) Open() (_ afero.Fs, err error) {
	opts := b.opts
	if opts.RemoteOptions, err = b.options(opts.Endpoint); err != nil {
		return nil, err
	}
	return s3.Open(opts)
}

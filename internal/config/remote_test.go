package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestARemoteMountGetsItsTTL(t *testing.T) {
	const mount = "mounts: {/b: {vfs: s3, write: conditional, config: {bucket: some, timeout: 3}, "
	for text, want := range map[string]time.Duration{
		mount + "}}":                    0,
		mount + "ttl: 2}}":              2 * time.Second,
		mount + "read: fresh, ttl: 2}}": freshTTL,
		mount + "}}\nread: fresh":       freshTTL,
		"read: fresh\n" + mount + "}}":  freshTTL,
	} {
		f, err := Parse([]byte(text), Options{Name: "mirage.yaml", Dir: "/project"})
		if err != nil {
			t.Fatal(err)
		}
		if got := f.Mounts[0].Backend.(*s3Backend).remote; got != (remote{ttl: want, timeout: 3 * time.Second}) {
			t.Errorf("%s gave %+v, want a TTL of %v", text, got, want)
		}
	}
}

func TestRemoteMountErrors(t *testing.T) {
	for mount, want := range map[string]string{
		"vfs: s3":      "needs a bucket",
		"vfs: ssh":     "needs a host",
		"vfs: archive": "needs a file",
		"vfs: ssh, config: {host: h}, write: conditional": "only s3 and redis",
		"vfs: redis, config: {capacity: 1G}":              "set maxmemory",
	} {
		_, err := Parse([]byte("mounts: {/m: {"+mount+"}}"), Options{Name: "mirage.yaml", Dir: "/project"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", mount, err, want)
		}
	}
}

func TestWhereCredentialsAre(t *testing.T) {
	lookup := func(name string) (string, bool) {
		return map[string]string{"PW": "secret", "HOST": "host", "URL": "redis://:secret@host"}[name], true
	}
	for mount, want := range map[string]Credentials{
		`vfs: redis, config: {url: "redis://${HOST}"}`:                    {},
		`vfs: redis, config: {url: "redis://me:${PW}@${HOST}"}`:           {Variables: []string{"PW"}},
		`vfs: redis, config: {url: "${URL}"}`:                             {Variables: []string{"URL"}},
		`vfs: redis, config: {url: "redis://:se%63ret@${HOST}"}`:          {WrittenOut: true},
		`vfs: s3, config: {bucket: b, proxy: "http://me:secret@host"}`:    {WrittenOut: true},
		`vfs: s3, config: {bucket: b, aws_secret_access_key: secret}`:     {WrittenOut: true},
		`vfs: s3, config: {bucket: b, aws_session_token: "${PW}-more"}`:   {WrittenOut: true, Variables: []string{"PW"}},
		`vfs: ssh, config: {host: h, password: "${PW}"}`:                  {Variables: []string{"PW"}},
		`vfs: ssh, config: {host: h, identity_file: key, passphrase: pw}`: {WrittenOut: true, Files: []string{"/project/key"}},
	} {
		f, err := Parse([]byte("mounts: {/m: {"+mount+"}}"), Options{Name: "mirage.yaml", Dir: "/project", Lookup: lookup})
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(f.Credentials, want) {
			t.Errorf("%s gave %+v, want %+v", mount, f.Credentials, want)
		}
	}
}

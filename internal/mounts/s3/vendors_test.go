package s3

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remotetest"
)

func proxyTo(address string) http.Handler {
	return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
}

func isConditional(r *http.Request) bool {
	return r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != ""
}

var contents = []string{"small", strings.Repeat("x", minPartSize+1)}

func write(t *testing.T, fsys afero.Fs, name, content string) {
	t.Helper()
	check(t, afero.WriteFile(fsys, name, []byte(content), 0o644))
}

func wantContent(t *testing.T, address, name, want string) {
	t.Helper()
	fsys, err := Open(options(t, address))
	check(t, err)
	if got, err := afero.ReadFile(fsys, name); string(got) != want {
		t.Errorf("%s holds %.20q, %v; want %.20q", name, got, err, want)
	}
}

// The reply is that of Backblaze B2.
func TestAServiceWithoutConditionalWrites(t *testing.T) {
	bucket := fake(t)
	for i, content := range contents {
		var rejected atomic.Int32
		fsys, err := Open(options(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !isConditional(r) {
				proxyTo(bucket).ServeHTTP(w, r)
				return
			}
			rejected.Add(1)
			w.WriteHeader(http.StatusNotImplemented)
			fmt.Fprint(w, "<Error><Code>NotImplemented</Code><Message>A header you provided implies functionality that is not implemented</Message></Error>")
		}))))
		check(t, err)
		name := fmt.Sprint("/file", i)
		write(t, fsys, name, content)
		wantContent(t, bucket, name, content)

		other, err := Open(options(t, bucket))
		check(t, err)
		f, err := fsys.Create(name)
		check(t, err)
		_, err = f.WriteString(content)
		check(t, err)
		write(t, other, name, "theirs")
		remotetest.Fails(t, f.Close(), syscall.ESTALE, "somebody else")
		if wantContent(t, bucket, name, "theirs"); rejected.Load() != 1 {
			t.Errorf("the condition was tried %d times", rejected.Load())
		}
	}
}

func TestAnUploadWhoseReplyWasLostIsOurOwn(t *testing.T) {
	bucket := fake(t)
	for i, content := range contents {
		var lose atomic.Bool
		fsys, err := Open(options(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isConditional(r) && lose.Swap(false) {
				proxyTo(bucket).ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			proxyTo(bucket).ServeHTTP(w, r)
		}))))
		check(t, err)
		name := fmt.Sprint("/file", i)
		f, err := fsys.Create(name)
		check(t, err)
		for _, more := range []string{content, "more"} { // the second builds on the version of the first
			_, err = f.WriteString(more)
			lose.Store(true)
			check(t, errors.Join(err, f.Sync()))
		}
		check(t, f.Close())
		wantContent(t, bucket, name, content+"more")
	}
}

func awsFiles(t *testing.T, config, keys string) (home string) {
	home = t.TempDir()
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", home)
	check(t, os.MkdirAll(home+"/.aws/sso/cache", 0o700))
	check(t, errors.Join(os.WriteFile(home+"/.aws/config", []byte(config), 0o600), os.WriteFile(home+"/.aws/credentials", []byte(keys), 0o600)))
	return home
}

const profiles = `[profile role]
role_arn = arn:aws:iam::1:role/good
source_profile = base
s3 =
  addressing_style = path
[profile refused]
role_arn = arn:aws:iam::1:role/bad
source_profile = base
[profile mfa]
role_arn = arn:aws:iam::1:role/good
source_profile = base
mfa_serial = x
[profile circle]
role_arn = arn:aws:iam::1:role/good
source_profile = round
[profile round]
role_arn = arn:aws:iam::1:role/good
source_profile = circle
[profile process]
credential_process = printf '{"Version": 1, "AccessKeyId": "run in %s", "SecretAccessKey": "x"}' "$(pwd)"
[profile broken]
credential_process = echo a-stray-secret
[profile sso]
sso_session = work
sso_account_id = 1
sso_role_name = reader
sso_region = eu-west-1
[profile expired]
sso_session = other
sso_account_id = 1
sso_role_name = reader
[profile idle]
region = eu-west-1
`

type handlerTransport struct{ http.Handler }

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, r)
	return reply.Result(), nil
}

// amazon answers for STS and the SSO portal, without any connection.
func amazon(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("x-amz-sso_bearer_token") == "cached":
		fmt.Fprint(w, `{"roleCredentials": {"accessKeyId": "by-sso", "secretAccessKey": "x", "expiration": 4102444800000}}`)
	case strings.HasSuffix(r.FormValue("RoleArn"), "/good") && strings.Contains(r.Header.Get("Authorization"), "Credential=base-id/"):
		_, _ = io.WriteString(w, `<AssumeRoleResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleResult><Credentials>
			<AccessKeyId>by-role</AccessKeyId><SecretAccessKey>x</SecretAccessKey></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
	default:
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "<Error><Code>AccessDenied</Code><Message>a-stray-secret</Message></Error>")
	}
}

func TestAProfileIsHonouredOrRefusedByName(t *testing.T) {
	home := awsFiles(t, profiles, "\uFEFF[base]\r\nAWS_ACCESS_KEY_ID = base-id\r\naws_secret_access_key = x\r\n")
	token := fmt.Sprintf("%s/.aws/sso/cache/%x.json", home, sha1.Sum([]byte("work")))
	check(t, os.WriteFile(token, []byte(`{"accessToken": "cached", "expiresAt": "2100-01-01T00:00:00Z"}`), 0o600))
	ctx := &credentials.CredContext{Client: &http.Client{Transport: handlerTransport{http.HandlerFunc(amazon)}}}
	for profile, want := range map[string]string{"base": "base-id", "role": "by-role", "process": "run in /", "sso": "by-sso"} {
		t.Setenv("AWS_PROFILE", profile)
		if got, err := (Options{}).credentials().GetWithContext(ctx); got.AccessKeyID != want {
			t.Errorf("%s gives the key %q, %v", profile, got.AccessKeyID, err)
		}
	}
	t.Setenv("AWS_ENDPOINT_URL_STS", "http://"+serve(t, http.HandlerFunc(amazon)))
	opts := options(t, serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was sent all the same", r.URL) })))
	opts.AccessKeyID, opts.SecretAccessKey = "", ""
	for profile, want := range map[string]string{
		"refused": "AccessDenied", "mfa": "mfa_serial", "circle": "source_profile", "broken": "credential_process",
		"expired": "aws sso login", "idle": "no credentials", "absent": "missing",
	} {
		t.Setenv("AWS_PROFILE", profile)
		remotetest.Fails(t, remotetest.List(Open(opts)), syscall.EACCES, want, "a-stray-secret")
	}
}

// The role is a stand-in: nothing here may ask a metadata service.
func TestAnInstanceRoleMustBeAskedFor(t *testing.T) {
	awsFiles(t, "[default]\nregion = eu-west-1\n", "")
	role := &credentials.Static{Value: credentials.Value{AccessKeyID: "by-instance", SecretAccessKey: "x"}}
	for asked, want := range map[bool]string{false: "", true: "by-instance"} {
		got, err := (&signer{opts: Options{InstanceRole: asked}, instance: role}).Retrieve()
		if err != nil || got.AccessKeyID != want || got.SignerType.IsAnonymous() == asked {
			t.Errorf("with InstanceRole %v: %+v, %v", asked, got, err)
		}
	}
}

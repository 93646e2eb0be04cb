package s3

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

const (
	// rereadAfter is how long credentials that name no expiry are used.
	rereadAfter = 5 * time.Minute
	maxRoles    = 5
)

// A signer finds the credentials. Unlike the library's chain, it takes a source that fails for an
// error, and not for a reason to go on without any.
type signer struct {
	credentials.Expiry
	opts Options
	// instance is asked only with InstanceRole.
	instance credentials.Provider
}

func (o Options) credentials() *credentials.Credentials {
	if o.AccessKeyID != "" {
		return credentials.NewStaticV4(o.AccessKeyID, o.SecretAccessKey, o.SessionToken)
	}
	return credentials.New(&signer{opts: o, instance: &credentials.IAM{}})
}

func (s *signer) Retrieve() (credentials.Value, error) { return s.RetrieveWithCredContext(nil) }

func (s *signer) RetrieveWithCredContext(ctx *credentials.CredContext) (credentials.Value, error) {
	value, err := s.find(ctx)
	if err == nil {
		s.SetExpiration(cmp.Or(value.Expiration, time.Now().Add(rereadAfter)), credentials.DefaultExpiryWindow)
	}
	return value, err
}

func (s *signer) find(ctx *credentials.CredContext) (credentials.Value, error) {
	exported, _ := new(credentials.EnvAWS).Retrieve()
	if s.opts.Profile == "" && !exported.SignerType.IsAnonymous() {
		return exported, nil
	}
	named := cmp.Or(s.opts.Profile, os.Getenv("AWS_PROFILE"))
	value, err := fromProfile(ctx, cmp.Or(named, "default"), maxRoles)
	switch {
	case err != nil || value.AccessKeyID != "":
		return value, err
	case s.opts.InstanceRole && s.opts.Profile == "":
		if value, err = s.instance.RetrieveWithCredContext(ctx); err != nil {
			err = remote.Failf(syscall.EACCES, "the instance's role gave no credentials: check that it has one, or drop instance_role")
		}
		return value, err
	case named != "":
		return value, unusable(named, "it is missing, or has no credentials")
	}
	return credentials.Value{SignerType: credentials.SignatureAnonymous}, nil
}

// unusable leaves out the libraries' errors, which quote lines of the files and servers' replies.
func unusable(profile, why string) error {
	return remote.Failf(syscall.EACCES, "the AWS files have no usable profile %q: %s", profile, why)
}

// fromProfile returns no key and no error for a profile that says nothing of credentials.
func fromProfile(ctx *credentials.CredContext, name string, rolesLeft int) (value credentials.Value, err error) {
	keys, err := readProfile(name)
	if err != nil {
		return value, unusable(name, "a line of ~/.aws/config or ~/.aws/credentials cannot be read")
	}
	has := func(key string) bool { return keys[key] != "" }
	switch {
	case has("role_arn"):
		return assumeRole(ctx, name, keys, rolesLeft)
	case has("aws_access_key_id") || has("aws_secret_access_key"):
		return staticKey(name, keys)
	case slices.ContainsFunc([]string{"sso_session", "sso_start_url", "sso_account_id", "sso_role_name"}, has):
		if value, err = (&credentials.FileAWSCredentials{Profile: name}).RetrieveWithCredContext(ctx); err != nil {
			return value, unusable(name, `its SSO login gave no credentials: check its sso_ keys, and run "aws sso login"`)
		}
	case has("credential_process"):
		if value, err = runProcess(keys["credential_process"]); err != nil {
			return value, unusable(name, "its credential_process failed: "+err.Error())
		}
	case has("login_session"):
		return value, unsupported(name, "login_session")
	}
	return value, nil
}

func unsupported(profile, key string) error {
	return unusable(profile, key+` is not supported: use a profile whose credential_process is "aws configure export-credentials --profile `+profile+`"`)
}

// readProfile merges the two shared files, of which the second wins.
func readProfile(name string) (map[string]string, error) {
	dir, keys := filepath.Join(os.Getenv("HOME"), ".aws"), map[string]string{}
	for _, path := range []string{
		cmp.Or(os.Getenv("AWS_CONFIG_FILE"), dir+"/config"), cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), dir+"/credentials"),
	} {
		file, err := ini.LoadSources(ini.LoadOptions{
			Loose: true, InsensitiveKeys: true, AllowNestedValues: true, SpaceBeforeInlineComment: true, PreserveSurroundedQuote: true,
		}, path)
		if err != nil {
			return nil, err
		}
		for _, key := range append(file.Section(name).Keys(), file.Section("profile "+name).Keys()...) {
			keys[key.Name()] = key.Value()
		}
	}
	return keys, nil
}

func staticKey(name string, keys map[string]string) (credentials.Value, error) {
	unquoted := func(key string) string { return strings.Trim(keys[key], `"'`) }
	value := credentials.Value{
		AccessKeyID: unquoted("aws_access_key_id"), SecretAccessKey: unquoted("aws_secret_access_key"),
		SessionToken: unquoted("aws_session_token"), SignerType: credentials.SignatureV4,
	}
	if value.AccessKeyID == "" || value.SecretAccessKey == "" {
		return value, unusable(name, "it needs both aws_access_key_id and aws_secret_access_key")
	}
	return value, nil
}

func assumeRole(ctx *credentials.CredContext, name string, keys map[string]string, rolesLeft int) (value credentials.Value, err error) {
	for _, key := range []string{"mfa_serial", "credential_source", "web_identity_token_file"} {
		if keys[key] != "" {
			return value, unsupported(name, "role_arn with "+key)
		}
	}
	switch source := keys["source_profile"]; {
	case source == name:
		value, err = staticKey(name, keys)
	case source != "" && rolesLeft > 0:
		value, err = fromProfile(ctx, source, rolesLeft-1)
	}
	if err != nil || value.AccessKeyID == "" {
		return value, cmp.Or(err, unusable(name, "its role_arn needs a source_profile that leads to credentials"))
	}
	seconds, _ := strconv.Atoi(keys["duration_seconds"]) // 0 leaves it to the server
	role := credentials.STSAssumeRole{
		STSEndpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"), "https://sts.amazonaws.com"),
		Options: credentials.STSAssumeRoleOptions{
			AccessKey: value.AccessKeyID, SecretKey: value.SecretAccessKey, SessionToken: value.SessionToken, Location: "us-east-1",
			RoleARN: keys["role_arn"], RoleSessionName: cmp.Or(keys["role_session_name"], "mirage-mount"),
			ExternalID: keys["external_id"], DurationSeconds: seconds,
		},
	}
	value, err = role.RetrieveWithCredContext(ctx)
	if err != nil || value.AccessKeyID == "" {
		refusal, _ := errors.AsType[credentials.ErrorResponse](err)
		return value, unusable(name, fmt.Sprintf("STS did not grant its role_arn (%.60q): check the role's trust policy", cmp.Or(refusal.STSError.Code, "no answer")))
	}
	return value, nil
}

// runProcess stands in for the library, which would run the command in the project, where an
// agent could have put a module for it to load.
func runProcess(command string) (credentials.Value, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	process := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	process.Dir, process.WaitDelay = "/", time.Second
	out, err := process.Output()
	if err != nil {
		return credentials.Value{}, err
	}
	var given struct {
		AccessKeyID, SecretAccessKey, SessionToken string
		Expiration                                 time.Time
	}
	decodeErr := json.Unmarshal(out, &given)
	if decodeErr != nil || given.AccessKeyID == "" || given.SecretAccessKey == "" {
		return credentials.Value{}, errors.New("it printed no JSON with AccessKeyId and SecretAccessKey")
	}
	return credentials.Value{
		AccessKeyID: given.AccessKeyID, SecretAccessKey: given.SecretAccessKey, SessionToken: given.SessionToken,
		Expiration: given.Expiration, SignerType: credentials.SignatureV4,
	}, nil
}

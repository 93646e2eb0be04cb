package remotes

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/config"
)

var signable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(`^(tree ID\n(parent ID\n)*author .*\ncommitter |object ID\ntype (commit|tree|blob|tag)\ntag .*\ntagger )`, "ID", "[0-9a-f]{40,64}"))
})

func (j *job) sign(allowed config.Git, body io.Reader) (string, error) {
	payload, err := io.ReadAll(io.LimitReader(body, maxRequest))
	switch {
	case err != nil:
		return "", err
	case !allowed.Sign:
		return "", refusal("signing is off: git.sign in mirage.yaml switches it on")
	case !signable().Match(payload):
		return "", refusal("only commits and tags are signed")
	}
	key, format := j.setting("user.signingkey"), cmp.Or(j.setting("gpg.format"), "openpgp")
	if format != "ssh" {
		program := cmp.Or(j.setting("gpg.program", "gpg.openpgp.program"), "gpg")
		if format == "x509" {
			program = cmp.Or(j.setting("gpg.x509.program"), "gpgsm")
		}
		return j.run(j.ctx, nil, bytes.NewReader(payload), program, "--status-fd=2", "-bsau", cmp.Or(key, j.setting("user.email")))
	}
	return j.signWithSSH(key, payload)
}

func (j *job) signWithSSH(key string, payload []byte) (_ string, err error) {
	if key == "" {
		return "", errors.New("git's settings name no key: set user.signingkey")
	}
	if j.scratch, err = j.Dirs.NewScratch(); err != nil {
		return "", err
	}
	message, argv := filepath.Join(j.scratch.Dir, "message"), []string{cmp.Or(j.setting("gpg.ssh.program"), "ssh-keygen"), "-Y", "sign", "-n", "git"}
	if public, isLiteral := strings.CutPrefix(key, "key::"); isLiteral || strings.HasPrefix(key, "ssh-") {
		key, argv = filepath.Join(j.scratch.Dir, "key"), append(argv, "-U")
		err = os.WriteFile(key, []byte(public), 0o600)
	} else if inHome, ok := strings.CutPrefix(key, "~/"); ok {
		key = filepath.Join(os.Getenv("HOME"), inHome)
	}
	if err := errors.Join(err, os.WriteFile(message, payload, 0o600)); err != nil {
		return "", err
	}
	if _, err := j.run(j.ctx, nil, nil, append(argv, "-f", key, message)...); err != nil {
		return "", err
	}
	signature, err := os.ReadFile(message + ".sig")
	return string(signature), err
}

package survey

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

const (
	// keyNames are keys by their name alone, and suspectNames if they hold one of keyMarks.
	keyNames = `*.p12 *.pfx *.jks *.keystore *.ppk *.kdbx *.tfvars master.key *.env .pypirc .pgpass .htpasswd .dev.vars
		credentials credentials.{json,yaml,yml} client_secret*.json secrets.{json,yaml,yml,toml} kubeconfig`
	suspectNames = `*.pem *.key *.p8 *.asc *.json *_rsa *_ecdsa *_ed25519 *_key .npmrc`

	maxKeySize = 64 << 10
	maxKeys    = 200
)

var keyMarks = [...]string{"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "_authToken="}

// UntrackedKeys returns the files of a project, relative to it, that look like keys, are not
// in git, and that the secrets preset does not hide.
func UntrackedKeys(project string) ([]string, error) {
	backend, err := disk.Open(project)
	if err != nil {
		return nil, err
	}
	defer backend.Close()
	w, err := newWalker(mounts.Mount{Prefix: project, FS: backend, Mode: mounts.Read})
	if err != nil {
		return nil, err
	}
	set, err := keyRules(project)
	if err != nil {
		return nil, err
	}
	repo, index := indexOf(project)

	var keys []string
	w.visit = func(name string, attr mounts.Attr) bool {
		d := set.Judge(ruleset.Query{Path: name, Dir: attr.Mode.IsDir()})
		if d.Hidden != nil || !attr.Mode.IsRegular() || d.Read.Allows() || len(keys) == maxKeys {
			return d.Hidden == nil
		}
		if len(index.Lookup(relative(repo.WorkTree, name))) == 0 && (d.Read.Deny != nil || w.holdsKey(name)) {
			keys = append(keys, relative(project, name))
		}
		return false
	}
	w.walk(project)
	return keys, nil
}

// keyRules sorts names by the effect on them: hidden ones are passed over, denied ones are
// keys, and asked ones are to be looked into.
func keyRules(project string) (*ruleset.Set, error) {
	var layer ruleset.Layer
	for effect, patterns := range map[rules.Effect]string{
		rules.Hide: ".git/ " + preset.SecretNames + " " + strings.ReplaceAll(preset.ForeignDirs, "!", ""),
		rules.Deny: keyNames,
		rules.Ask:  suspectNames,
	} {
		for pattern := range strings.FieldsSeq(patterns) {
			layer.Paths = append(layer.Paths, rules.PathRule{Effect: effect, Pattern: pattern})
		}
	}
	return ruleset.Compile(ruleset.Roots{Project: project}, layer)
}

func (w *walker) holdsKey(name string) bool {
	data, _ := gitindex.ReadFile(w.files, name, maxKeySize) // what is larger, or unreadable, is no key to hide
	return slices.ContainsFunc(keyMarks[:], func(mark string) bool { return bytes.Contains(data, []byte(mark)) })
}

func relative(dir, name string) string {
	inner, _ := posix.Within(path.Clean(dir), name)
	return strings.TrimPrefix(inner, "/")
}

package hostview

import (
	"bytes"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
)

// loginProfile has a login shell, as Codex starts for each command, keep the PATH that it was given. Debian's /etc/profile
// replaces it, and the person's ~/.profile, which would add their tools again, does not come in.
func loginProfile() []confine.Entry {
	name := realOrSame("/etc/profile")
	content, err := home.ReadSettings(afero.NewOsFs(), name)
	if err != nil || !bytes.Contains(content, []byte("PATH=")) || !withinAny(confine.SystemDirs(), name) {
		return nil
	}
	content = slices.Concat([]byte("given_path=$PATH\n"), content, []byte("\nPATH=${given_path:+$given_path:}$PATH; unset given_path\n"))
	return []confine.Entry{{Kind: confine.File, Path: name, Content: content}}
}

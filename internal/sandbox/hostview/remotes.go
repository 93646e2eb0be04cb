package hostview

import (
	"fmt"
	"path"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/broker/remotes"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

const helpersSettings = confine.RunDir + "/gitconfig"

// addGitHelpers has git reach the project's remotes, and sign, through the supervisor. Other repositories are left as they are.
func (in *intake) addGitHelpers() {
	allowed, dir := in.Settings.File.Git, path.Dir(OwnProgram)
	if in.Program == "" || !allowed.Sign && !allowed.UsesRemotes() {
		return
	}
	repo, ok := RepoOf(in.Settings.Project)
	if !ok {
		return
	}
	in.files = append(in.files,
		confine.Entry{Kind: confine.File, Path: helpersSettings, Content: []byte(remotes.SettingsInside(allowed, repo, dir))},
		confine.Entry{Kind: confine.Link, Path: path.Join(dir, remotes.HelperName), Source: OwnProgram},
		confine.Entry{Kind: confine.Link, Path: path.Join(dir, remotes.SignerName), Source: OwnProgram})
	// An alias, since a login shell resets PATH.
	in.gitParameters = append(in.gitParameters, fmt.Sprintf("'alias.%s'='!%s'", strings.TrimPrefix(remotes.HelperName, "git-"), path.Join(dir, remotes.HelperName)))
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "'", `'\''`).Replace(repo.CommonDir)
	for _, pattern := range []string{literal, literal + "/worktrees/"} {
		in.gitParameters = append(in.gitParameters, fmt.Sprintf("'includeIf.gitdir:%s.path'='%s'", pattern, helpersSettings))
	}
}

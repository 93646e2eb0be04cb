package survey

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// SparedAsTracked is what to say before the list of [Spared].
const SparedAsTracked = "these files stay visible since the project has committed them, with stand-ins for any value that looks secret:"

// minRemembered is the size of the smallest index that is slower to search than to look up.
const minRemembered = 32 << 10

// Spared returns the files that the secrets preset would hide if they were not tracked.
func Spared(s *config.Settings, set *ruleset.Set) []string {
	return slices.DeleteFunc(Tracked(s), func(name string) bool {
		d := set.Judge(ruleset.Query{Path: name})
		return !d.Waived || d.Read.Deny != nil
	})
}

// Tracked returns the project's tracked files that have the names of secrets, if that preset is on.
func Tracked(s *config.Settings) (names []string) {
	if s.WholeTree || !s.HasPreset(preset.Secrets) {
		return nil
	}
	repo, ok := gitindex.Find(afero.NewOsFs(), s.Project)
	if !ok {
		return nil
	}
	for _, name := range secretNamesIn(repo, s.Dirs) {
		if name = path.Join(repo.WorkTree, name); posix.Holds(s.Project, name) {
			names = append(names, name)
		}
	}
	return names
}

// secretNamesIn costs the same for any size of index, unless that has changed.
func secretNamesIn(repo gitindex.Repo, dirs state.Dirs) []string {
	info, err := os.Stat(repo.IndexPath())
	if err != nil {
		return nil
	}
	key := fmt.Sprintln(info.Size(), info.ModTime().UnixNano(), preset.SecretNames)
	note := filepath.Join(dirs.State, "git", fmt.Sprintf("%.16x.names", sha256.Sum256([]byte(repo.IndexPath()))))
	data, _ := os.ReadFile(note) // Without the note, this is only slower.
	if list, known := strings.CutPrefix(string(data), key); known {
		return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
	}

	var layer ruleset.Layer
	for pattern := range strings.FieldsSeq(preset.SecretNames) {
		layer.Paths = append(layer.Paths, rules.PathRule{Effect: rules.Hide, Pattern: pattern})
	}
	secrets, compileErr := ruleset.Compile(ruleset.Roots{Project: "/"}, layer)
	index, err := repo.Index()
	if err != nil || compileErr != nil {
		return nil // Then the preset spares nothing either.
	}
	var names []string
	for i, e := range index.Entries {
		isRepeat := i > 0 && index.Entries[i-1].Path == e.Path
		if !isRepeat && secrets.Judge(ruleset.Query{Path: "/" + e.Path}).Hidden != nil {
			names = append(names, e.Path)
		}
	}
	if info.Size() >= minRemembered && os.MkdirAll(filepath.Dir(note), 0o700) == nil {
		_ = state.ReplaceFile(note, []byte(key+strings.Join(names, "\x00")), 0o600)
	}
	return names
}

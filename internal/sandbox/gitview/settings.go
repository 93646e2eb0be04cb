package gitview

import (
	"bytes"
	"path"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
)

// settingsView shows a file of settings without the host's logins, and has it include ours, last.
type settingsView struct {
	*worktree
	name string
	// isCopy is set for a backup or an included file, which only loses its logins.
	isCopy bool
}

// hidesLogins goes by the rule on the file in which git otherwise keeps them.
func (v settingsView) hidesLogins() bool {
	s := v.repo.set
	return s.rules.Load().Judge(path.Join(s.opts.Project, ".git-credentials"), false) != 0
}

func (v settingsView) applies() bool {
	return !v.isCopy && !v.repo.set.ledger.isEmpty() || v.hidesLogins()
}

func (v settingsView) show() (*rendering, error) {
	attr, err := v.files().attr(v.name)
	excludes := !v.isCopy && err == nil && attr.Mode.IsRegular() && v.repo.excludesAny()
	if err != nil || !attr.Mode.IsRegular() || !excludes && !v.hidesLogins() {
		return nil, nil //nolint:nilerr // the host's file tells
	}
	onHost, err := gitindex.ReadFile(v.files(), v.name, gitconfig.MaxSize)
	data := onHost
	if err == nil && v.hidesLogins() {
		data, err = v.withoutLogins(onHost)
	}
	if excludes {
		data = append(withLineBreak(data), includeHeader+includeLine...)
	} else if err == nil && bytes.Equal(data, onHost) {
		return nil, nil
	}
	return &rendering{withContent(attr, data), data}, err
}

func withLineBreak(data []byte) []byte {
	if len(data) > 0 && data[len(data)-1] != '\n' {
		return append(data, '\n')
	}
	return data
}

func (v settingsView) land(data []byte) ([]byte, error) {
	for {
		before, after, found := bytes.Cut(data, []byte(includeLine))
		if !found {
			break
		}
		if len(after) == 0 || after[0] == '[' {
			before = bytes.TrimSuffix(before, []byte(includeHeader))
		}
		data = slices.Concat(before, after)
	}
	if !v.hidesLogins() {
		return data, nil
	}
	if _, err := v.show(); err != nil { // It also notes what the host has now.
		return nil, err
	}
	return v.withLogins(data)
}

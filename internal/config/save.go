package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// An Addition is one more entry for a list in the local file.
type Addition struct {
	// Keys leads to the list, as "network" and "allowed_domains" do.
	Keys  [2]string `json:"keys"`
	Entry string    `json:"entry"`
}

func (a Addition) String() string { return fmt.Sprintf("%s.%s: %s", a.Keys[0], a.Keys[1], a.Quoted()) }

// Quoted returns the entry as YAML.
func (a Addition) Quoted() string { return strconv.Quote(a.Entry) }

const localHeading = "# Your own settings for this project. They are kept out of git.\n"

// Save adds entries to the local file, keeps all else in it as it is, and trusts the result.
func (s *Settings) Save(additions ...Addition) error {
	path := s.LocalPath()
	if path == "" {
		return errors.New("this workspace reads no files, so nothing can be saved for it")
	}
	dir, err := s.Dirs.MakeState("trust")
	if err != nil {
		return err
	}
	done, err := state.TakeTurn(filepath.Join(dir, "saving.lock"))
	if err != nil {
		return err
	}
	defer done()
	data, exists, err := readIfThere(path, LocalFileName)
	if err != nil {
		return err
	}
	if !exists {
		data = []byte(localHeading)
	}
	if err := s.checkTrustable(path, data); err != nil {
		return err
	}
	for _, a := range additions {
		if data, err = withAddition(data, a); err != nil {
			return err
		}
	}
	if _, err := readAsTrusted(path, data, os.LookupEnv); err != nil {
		return err
	}
	target, _ := symlink.Real(path) // a missing file resolves to itself
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(target); err == nil {
		mode = info.Mode().Perm()
	}
	if err := keepOutOfGit(s.Project); err != nil {
		return err
	}
	if err := state.ReplaceFile(target, data, mode); err != nil {
		return err
	}
	return s.Dirs.Trust(path, data)
}

// checkTrustable fails unless the file is trusted, or would mean the same if it were.
func (s *Settings) checkTrustable(path string, data []byte) error {
	if trusted, err := s.trusts(path, data); trusted || err != nil {
		return err
	}
	f, err := readAsTrusted(path, data, os.LookupEnv)
	if err != nil {
		return err
	}
	f.Trusted = true
	others := f.Differing(&File{}, slices.DeleteFunc(Keys(), func(key string) bool {
		return slices.Contains([]string{"paths", "commands", "vars", "network", "permissions"}, key)
	})...)
	setsMode := f.Permissions != nil && f.Permissions.Mode != ""
	if len(f.Widening)+len(f.Exceptions())+len(f.Commands.Unasked)+len(others) > 0 || setsMode {
		return Errorf("", "%s is not trusted as it stands, and saving to it would trust it: read it, then run: mirage-mount trust", path)
	}
	return nil
}

func keepOutOfGit(project string) error {
	repo, ok := gitindex.Find(afero.NewOsFs(), project)
	if !ok {
		return nil
	}
	path := filepath.Join(repo.CommonDir, "info", "exclude")
	text, _ := os.ReadFile(path) // it may be missing
	if slices.Contains(strings.Fields(string(text)), LocalFileName) {
		return nil
	}
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return state.ReplaceFile(path, append(text, LocalFileName+"\n"...), 0o644)
}

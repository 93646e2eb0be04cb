package sandbox

import (
	"path/filepath"
	"slices"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/broker"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

// A trust is what has programs accept the gate's authority. It is made while the rest is planned.
// A nil one adds nothing.
type trust struct {
	making sync.WaitGroup
	made   broker.Trust
	err    error
}

func (c Config) startTrust() *trust {
	if !c.View.Policy().OpensTLS() {
		return nil
	}
	t := new(trust)
	t.making.Go(func() { t.made, t.err = c.Authority.Trust(confine.RunDir) })
	return t
}

func (t *trust) addTo(entries []confine.Entry) ([]confine.Entry, error) {
	if t == nil {
		return entries, nil
	}
	t.making.Wait()
	covers := slices.DeleteFunc(t.made.Covers, func(f broker.File) bool { return !showsNatively(entries, f.Path) })
	for _, f := range slices.Concat(t.made.Files, covers) {
		entries = append(entries, confine.Entry{Kind: confine.File, Path: f.Path, Content: f.Content})
	}
	t.made.Files, t.made.Covers = nil, nil
	return entries, t.err
}

func (t *trust) env() []string {
	if t == nil {
		return nil
	}
	return t.made.Env
}

// showsNatively reports whether the sandbox has the host's file at its path, past the dispatcher.
func showsNatively(entries []confine.Entry, name string) bool {
	shows := slices.ContainsFunc(confine.SystemDirs(), func(dir string) bool { return posix.Holds(dir, name) })
	deepest := ""
	for _, e := range entries {
		if posix.Holds(e.Path, name) && len(e.Path) >= len(deepest) {
			deepest, shows = e.Path, e.Kind == confine.Host && e.Source == e.Path
		}
	}
	return shows
}

// coverSources covers the files that hold credentials, where no rule could.
func (c Config) coverSources(entries []confine.Entry) (covers []confine.Entry) {
	for _, name := range c.Host.Settings.CredentialFiles() {
		name, err := filepath.EvalSymlinks(name)
		if err == nil && showsNatively(entries, name) {
			covers = append(covers, confine.Entry{Kind: confine.Mask, Path: name})
		}
	}
	return covers
}

// standIns returns NAME=value for each secret.
func (s *Sandbox) standIns() (pairs []string) {
	for name, standIn := range s.config.View.Policy().Secrets.Variables() {
		pairs = append(pairs, name+"="+standIn)
	}
	return pairs
}

// scrubbed returns texts with the stand-in in place of each secret.
func (s *Sandbox) scrubbed(texts []string) []string {
	secrets := s.config.View.Policy().Secrets
	if len(secrets) == 0 {
		return texts
	}
	scrubber, clean := secrets.Scrubber(), make([]string, len(texts))
	for i, text := range texts {
		clean[i] = scrubber.Text(text)
	}
	return clean
}

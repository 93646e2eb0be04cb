package gitview

import (
	"bytes"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
)

// settingsView shows a file of settings without the host's logins, and has it include ours, last.
type settingsView struct {
	*worktree
	name string
}

// hidesLogins goes by the rule on the file in which git otherwise keeps them.
func (v settingsView) hidesLogins() bool {
	s := v.repo.set
	return s.rules.Load().Judge(path.Join(s.opts.Project, ".git-credentials"), false) != 0
}

func (v settingsView) applies() bool { return !v.repo.set.ledger.isEmpty() || v.hidesLogins() }

func (v settingsView) show() (*rendering, error) {
	attr, err := v.files().attr(v.name)
	excludes := err == nil && attr.Mode.IsRegular() && v.repo.excludesAny()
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

// A settingsLine is one as the inside sees it. A login goes back only to the line and section that it had, or it could
// be moved to where the host's git would send it elsewhere.
type settingsLine struct{ file, section, text string }

// hostLines has what each line was on the host when that was last seen, since the file is gone while it is being replaced.
type hostLines struct {
	mu sync.Mutex
	of map[settingsLine][]string
}

// lines yields each, with those that continue it, as it would be shown and as it is.
func (v settingsView) lines(data []byte) iter.Seq2[settingsLine, string] {
	return func(yield func(settingsLine, string) bool) {
		at, whole, rest := settingsLine{file: v.name}, "", len(data)
		for line := range strings.Lines(string(data)) {
			if whole, rest = whole+line, rest-len(line); rest > 0 && strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`) {
				continue
			}
			if at.text = withoutLogin(whole); strings.HasPrefix(strings.TrimSpace(whole), "[") {
				at.section = strings.TrimSpace(at.text)
			}
			if !yield(at, whole) {
				return
			}
			whole = ""
		}
	}
}

func withoutLogin(line string) string {
	line, start := standin.WithoutUserinfo(line), 0
	if strings.HasPrefix(strings.TrimSpace(line), "[") {
		start = strings.LastIndexByte(line, ']') + 1
	}
	key, value, _ := strings.Cut(line[start:], "=")
	if value = strings.Trim(value, " \t\r\n\""); value != "" && (standin.IsSecretName(key) || standin.IsSecretValue(value)) {
		return line[:start] + key + "=\n"
	}
	return line
}

// anyRemote is the line apart from its remote's name, which may change: an address says itself where it leads.
func (l settingsLine) anyRemote() settingsLine {
	if strings.HasPrefix(l.section, "[remote ") && strings.Contains(l.text, "://") {
		l.section = "[remote]"
	}
	return l
}

// withoutLogins spares those that the inside wrote itself.
func (v settingsView) withoutLogins(data []byte) (shown []byte, err error) {
	s, seen := v.repo.set, map[settingsLine][]string{}
	var facts []fact
	for at, line := range v.lines(data) {
		if at.text != line && s.masks.has(wasTyped, strings.TrimSpace(line)) {
			shown = append(shown, line...)
			continue
		}
		if shown, seen[at] = append(shown, at.text...), append(seen[at], line); at.anyRemote() != at {
			seen[at.anyRemote()] = []string{line}
		}
		if at.text != line {
			facts = append(facts, factOf(wasLogin, strings.TrimSpace(line)))
		}
	}
	s.hostLines.mu.Lock()
	defer s.hostLines.mu.Unlock()
	if s.hostLines.of == nil {
		s.hostLines.of = seen
	}
	maps.Copy(s.hostLines.of, seen)
	return shown, s.masks.add(facts...)
}

func (v settingsView) withLogins(data []byte) ([]byte, error) {
	s, landed, met := v.repo.set, []byte{}, map[settingsLine]int{}
	var facts []fact
	s.masks.catchUp()
	s.hostLines.mu.Lock()
	defer s.hostLines.mu.Unlock()
	for at, line := range v.lines(data) {
		originals := s.hostLines.of[at]
		if originals == nil {
			originals = s.hostLines.of[at.anyRemote()]
		}
		switch {
		case at.text == line && met[at] < len(originals):
			line = originals[met[at]]
			met[at]++
		case at.text != line && !s.masks.has(wasLogin, strings.TrimSpace(line)):
			facts = append(facts, factOf(wasTyped, strings.TrimSpace(line)))
		}
		landed = append(withLineBreak(landed), line...)
	}
	return landed, s.masks.add(facts...)
}

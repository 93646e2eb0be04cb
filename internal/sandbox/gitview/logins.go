package gitview

import (
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
)

// A settingsLine is one with those that continue it. Its section is as it would be shown.
type settingsLine struct{ section, text, shown string }

func (l settingsLine) hasLogin() bool { return l.shown != l.text }

func settingsLines(data []byte) (lines []settingsLine) {
	var next settingsLine
	rest := len(data)
	for line := range strings.Lines(string(data)) {
		if next.text, rest = next.text+line, rest-len(line); rest > 0 && strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`) {
			continue
		}
		if next.shown = withoutLogin(next.text); strings.HasPrefix(strings.TrimSpace(next.text), "[") {
			next.section = strings.TrimSpace(next.shown)
		}
		lines, next.text = append(lines, next), ""
	}
	return lines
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

// place is what a line must have to get a login back, or that could be moved to where the host's git would send it
// elsewhere. A remote or a branch may change its name, since its address says itself where it leads.
func (l settingsLine) place() [2]string {
	if kind, _, _ := strings.Cut(l.section, " "); (kind == "[remote" || kind == "[branch") && strings.Contains(l.shown, "://") {
		l.section = kind
	}
	return [2]string{l.section, strings.TrimSpace(l.shown)}
}

// withoutLogins spares those that the inside wrote itself.
func (v settingsView) withoutLogins(data []byte) (shown []byte, err error) {
	s := v.repo.set
	var hosts []settingsLine
	var facts []fact
	for _, l := range settingsLines(data) {
		if l.hasLogin() && s.masks.has(wasTyped, strings.TrimSpace(l.text)) {
			shown = append(shown, l.text...)
			continue
		}
		if shown, hosts = append(shown, l.shown...), append(hosts, l); l.hasLogin() {
			facts = append(facts, factOf(wasLogin, strings.TrimSpace(l.text)))
		}
	}
	if len(data) > 0 { // or it is about to be written in place
		s.hostSettings.Store(v.name, hosts)
	}
	return shown, s.masks.add(facts...)
}

func (v settingsView) withLogins(data []byte) ([]byte, error) {
	s, lines := v.repo.set, settingsLines(data)
	s.masks.catchUp()
	var facts []fact
	before, after := map[[2]string][]settingsLine{}, map[[2]string][]*settingsLine{}
	for i, l := range lines {
		if !l.hasLogin() {
			after[l.place()] = append(after[l.place()], &lines[i])
		} else if !s.masks.has(wasLogin, strings.TrimSpace(l.text)) {
			facts = append(facts, factOf(wasTyped, strings.TrimSpace(l.text)))
		}
	}
	if hosts, ok := s.hostSettings.Load(v.name); ok {
		for _, l := range hosts.([]settingsLine) {
			before[l.place()] = append(before[l.place()], l)
		}
	}
	for place, hosts := range before {
		giveBack(hosts, after[place])
	}
	landed := []byte{}
	for _, l := range lines {
		landed = append(withLineBreak(landed), l.text...)
	}
	return landed, s.masks.add(facts...)
}

// giveBack pairs lines that look alike. A rename keeps their order, and any other change their sections.
func giveBack(hosts []settingsLine, lines []*settingsLine) {
	in := func(section string) int {
		return slices.IndexFunc(hosts, func(host settingsLine) bool { return host.section == section })
	}
	isRename := len(hosts) == len(lines) && slices.ContainsFunc(lines, func(l *settingsLine) bool { return in(l.section) < 0 })
	for _, l := range lines {
		i := in(l.section)
		if isRename {
			i = 0
		}
		if i < 0 {
			continue
		}
		if hosts[i].hasLogin() {
			l.text = hosts[i].text
		}
		hosts = slices.Delete(hosts, i, i+1)
	}
}

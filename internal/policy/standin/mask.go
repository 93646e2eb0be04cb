package standin

import (
	"bytes"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/dotenv"
)

// Masking says which values of a dotenv file get stand-ins.
type Masking uint8

// The degrees.
const (
	Unmasked Masking = iota
	// LikelySecrets is for a file that a project commits on purpose.
	LikelySecrets
	// AllButHarmless leaves only what plainly is no secret.
	AllButHarmless
)

const (
	switches   = " true false yes no on off 0 1 null none nil undefined "
	plainWords = " production prod development dev test testing staging local localhost 127.0.0.1 0.0.0.0 ::1 debug info notice warn warning " +
		"error fatal trace verbose silent auto default enabled disabled json text file stack sync memory array log database redis mysql " +
		"pgsql postgres postgresql sqlite smtp http https tls utf8 utf-8 utc en en_us "
	publicPrefixes = "VITE_ NEXT_PUBLIC_ PUBLIC_ REACT_APP_ EXPO_PUBLIC_ NUXT_PUBLIC_ GATSBY_ VUE_APP_ STORYBOOK_"
	maxShortNumber = 5
)

// IsDotenv reports whether a file's name is that of one.
func IsDotenv(name string) bool {
	base := path.Base(name)
	return base == ".env" || strings.HasPrefix(base, ".env.")
}

func isPlainlyHarmless(name, value string) bool {
	lower := " " + strings.ToLower(value) + " "
	isReference := strings.HasPrefix(value, "$") && strings.Trim(value, "${}_"+upper) == ""
	if strings.TrimSpace(value) == "" || !strings.Contains(value, " ") && strings.Contains(switches, lower) || isReference {
		return true
	}
	isShortNumber := len(value) <= maxShortNumber && strings.Trim(value, digits) == ""
	return !IsSecretName(name) && (isShortNumber || !strings.Contains(value, " ") && strings.Contains(plainWords, lower))
}

// sparesURL is true of one on loopback. A project commits a simple password there on purpose.
func (how Masking) sparesURL(value string) bool {
	u, err := url.Parse(value)
	if err != nil || u.Scheme == "" || looksMadeUp(u.RawQuery) || looksMadeUp(u.Path) {
		return false
	}
	if password, _ := u.User.Password(); looksMadeUp(u.User.String()) || looksMadeUp(password) || password != "" && how == AllButHarmless {
		return false
	}
	return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}

func (how Masking) covers(name, value string) bool {
	isPublic := slices.ContainsFunc(strings.Fields(publicPrefixes), func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	switch {
	case how == Unmasked || isPlainlyHarmless(name, value) || how.sparesURL(value):
		return false
	case how == AllButHarmless:
		return true
	}
	return !isPublic && (IsSecretName(name) || IsSecretValue(value) || looksMadeUp(value))
}

func mayHoldSecret(line string) bool {
	return IsSecretValue(line) || looksMadeUp(line) || IsSecretName(line) && len(strings.FieldsFunc(line, isJoint)) > 1
}

func isJoint(r rune) bool { return strings.ContainsRune(" \t\r\n\"',=:{}[]", r) }

// rewrite puts each text that is to be masked through replace. The name is "" for one that is no value.
func (how Masking) rewrite(text string, replace func(name, text string) string) string {
	var out strings.Builder
	for _, p := range dotenv.Parse(text) {
		switch {
		case p.Kind == dotenv.Unreadable && (how == AllButHarmless || mayHoldSecret(p.Text)), p.Kind == dotenv.Value && how.covers(p.Name, p.Text):
			p.Text = replace(p.Name, p.Text)
		case p.Kind == dotenv.Comment:
			p.Text = how.rewriteComment(p.Text, replace)
		}
		out.WriteString(p.Text)
	}
	return out.String()
}

// rewriteComment covers a line that was commented out, and any word that looks like a key.
func (how Masking) rewriteComment(text string, replace func(name, text string) string) string {
	setting := strings.TrimLeft(text, "# \t")
	if name, _, sets := strings.Cut(strings.TrimPrefix(setting, "export "), "="); sets && !strings.Contains(strings.TrimSpace(name), " ") {
		return text[:len(text)-len(setting)] + how.rewrite(setting, func(_, text string) string { return replace("", text) })
	}
	words := strings.Split(text, " ")
	for i, word := range words {
		follows := i > 0 && strings.HasSuffix(words[i-1], ":") && IsSecretName(words[i-1]) && how == AllButHarmless
		if word != "" && (follows || IsSecretValue(word) || looksMadeUp(word)) {
			words[i] = replace("", word)
		}
	}
	return strings.Join(words, " ")
}

// Mask returns a file of the same size and layout.
func (m *Maker) Mask(content []byte, how Masking) []byte {
	text, encoding := dotenv.Decode(content), dotenv.EncodingOf(content)
	return encoding.Encode(how.rewrite(text, func(_, value string) string { return m.For(value)[:encoding.Units(value)] }))
}

// IsHarmless reports whether a file with the name of a secret, which a project has committed, plainly holds none.
func IsHarmless(name string, content []byte) bool {
	harmless, base := true, path.Base(name)
	switch {
	case IsDotenv(name):
		LikelySecrets.rewrite(dotenv.Decode(content), func(_, text string) string {
			harmless = false
			return text
		})
		return harmless
	case len(bytes.TrimSpace(content)) == 0:
		return true
	case strings.HasPrefix(base, ".") || strings.Contains(base, ".tfstate") || strings.HasPrefix(base, "id_") && path.Ext(base) != ".pub":
		return false
	}
	for line := range strings.Lines(string(content)) {
		words := strings.FieldsFunc(line, isJoint)
		if IsSecretValue(line) || slices.ContainsFunc(words, IsSecretValue) || len(words) > 1 && IsSecretName(words[0]) {
			return false
		}
	}
	return true
}

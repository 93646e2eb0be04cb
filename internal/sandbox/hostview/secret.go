package hostview

import (
	"slices"
	"strings"
	"unicode"
)

const (
	// A name is secret if one of its words is in the first list, or ends in one of the second.
	secretWords   = " KEY KEYS PASS PAT AUTH AUTHORIZATION JWT DSN COOKIE BEARER PWD PW SK EXTRAHEADER "
	secretEndings = "TOKEN SECRET SECRETS PASSWORD PASSWD PASSPHRASE APIKEY ACCESSKEY PRIVATEKEY SECRETKEY CREDENTIAL CREDENTIALS WEBHOOK"
	// These begin the tokens of common services.
	secretPrefixes = "ghp_ gho_ ghs_ ghu_ github_pat_ glpat- sk- sk_live_ xoxb- xoxp- AKIA ASIA AIza npm_ hf_ pypi- eyJ"
	minTokenLength = 20

	// hostVariables lead to the host's sockets, proxies and directories.
	hostVariables = ` SSH_AUTH_SOCK SSH_AGENT_PID GPG_AGENT_INFO DBUS_SESSION_BUS_ADDRESS DISPLAY WAYLAND_DISPLAY XAUTHORITY` +
		` DOCKER_HOST XDG_RUNTIME_DIR GIT_ASKPASS SSH_ASKPASS FTP_PROXY NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY NPM_CONFIG_CACHE` +
		` NPM_CONFIG_USERCONFIG TMP TEMP BW_SESSION `
)

func filterEnv(environ []string) []string {
	var kept []string
	for _, pair := range environ {
		switch name, value, _ := strings.Cut(pair, "="); {
		case strings.HasPrefix(name, "GIT_CONFIG_VALUE_") && secretValue(value):
			kept = append(kept, name+"=") // Git fails if one of a numbered pair is missing.
		case name == "PWD" || strings.HasPrefix(name, "GIT_CONFIG_KEY_"):
			kept = append(kept, pair)
		case !secretName(name) && !secretValue(value) && !strings.Contains(hostVariables, " "+strings.ToUpper(name)+" "):
			kept = append(kept, pair)
		}
	}
	return kept
}

func secretName(name string) bool {
	words := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return strings.HasPrefix(name, "OP_SESSION") || slices.ContainsFunc(words, func(word string) bool {
		for ending := range strings.FieldsSeq(secretEndings) {
			if strings.HasSuffix(word, ending) {
				return true
			}
		}
		return strings.Contains(secretWords, " "+word+" ")
	})
}

func secretValue(value string) bool {
	lower := strings.ToLower(value)
	if withoutUserinfo(value) != value || strings.Contains(value, "PRIVATE KEY-----") ||
		strings.Contains(lower, "authorization:") || strings.Contains(lower, "password=") {
		return true
	}
	for prefix := range strings.FieldsSeq(secretPrefixes) {
		if strings.HasPrefix(value, prefix) && len(value) >= minTokenLength && !strings.ContainsAny(value, " /") {
			return true
		}
	}
	return false
}

// withoutUserinfo removes the credentials of every URL in text. A bare name is kept for ssh,
// where it is no token.
func withoutUserinfo(text string) string {
	var clean strings.Builder
	for {
		before, rest, found := strings.Cut(text, "://")
		if clean.WriteString(before); !found {
			return clean.String()
		}
		clean.WriteString("://")
		authority := rest
		if end := strings.IndexAny(rest, "/ \t\n\""); end >= 0 {
			authority = rest[:end]
		}
		at := strings.LastIndexByte(authority, '@')
		if at >= 0 && strings.HasSuffix(before, "ssh") && !strings.Contains(authority[:at], ":") {
			at = -1
		}
		text = rest[at+1:]
	}
}

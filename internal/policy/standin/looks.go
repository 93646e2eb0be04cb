package standin

import (
	"slices"
	"strings"
	"unicode"
)

const (
	// A name is secret if one of its words is in the first list, or ends in one of the second.
	secretWords   = " KEY KEYS PASS PAT AUTH AUTHORIZATION JWT DSN COOKIE BEARER PWD PW SK EXTRAHEADER SMTPPASS "
	secretEndings = "TOKEN SECRET SECRETS PASSWORD PASSWD PASSPHRASE APIKEY ACCESSKEY PRIVATEKEY SECRETKEY CREDENTIAL CREDENTIALS WEBHOOK"
	// These begin the tokens of common services.
	secretPrefixes = "ghp_ gho_ ghs_ ghu_ github_pat_ glpat- sk- sk_live_ xoxb- xoxp- AKIA ASIA AIza npm_ hf_ pypi- eyJ"
	minTokenLength = 20

	minMadeUp = 12
)

// IsSecretName reports whether a variable or a setting is named like a secret.
func IsSecretName(name string) bool {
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

// IsSecretValue reports whether a value is shaped like one.
func IsSecretValue(value string) bool {
	lower := strings.ToLower(value)
	if WithoutUserinfo(value) != value || strings.Contains(value, "PRIVATE KEY-----") ||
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

// WithoutUserinfo removes the credentials of every URL in text. A bare name is kept for ssh,
// where it is no token.
func WithoutUserinfo(text string) string {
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

// looksMadeUp is true of a long word with digits in it, as a key is.
func looksMadeUp(value string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" /.:,", r) }), func(word string) bool {
		return len(word) >= minMadeUp && strings.ContainsAny(word, digits)
	})
}

package standin

import (
	"io"
	"regexp"
	"strings"
	"sync"
)

const (
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
	// joints stay where they are, so that a UUID or base64 is still one.
	joints = "-_./+=:@ \t\r\n"
	// minRandom is how much of a token must follow a prefix for that to be kept.
	minRandom = 16

	// tokenPrefixes say what kind a token is. Longer ones come first.
	tokenPrefixes = "sk-ant-api03- sk-ant-admin01- sk-ant-oat01- sk-ant-ort01- sk-ant- sk-proj- sk-svcacct- sk-or-v1- github_pat_ " +
		"sk_live_ sk_test_ rk_live_ rk_test_ pk_live_ pk_test_ dckr_pat_ dop_v1_ lin_api_ AKIA ASIA AIza ya29. 1// SG. hvs."
)

// drawn takes a source of chance that does not end.
func drawn(value string, chance io.Reader) string {
	kept := keptPrefix(value)
	rest := value[len(kept):]
	alphabet, keptJoints := alphabetOf(rest), joints
	if strings.Trim(rest, joints) == "" {
		keptJoints = ""
	}
	made := make([]byte, len(rest))
	for rest != "" {
		_, _ = io.ReadFull(chance, made) // it does not fail
		for i := range made {
			made[i] = alphabet[int(made[i])%len(alphabet)]
			if strings.IndexByte(keptJoints, rest[i]) >= 0 {
				made[i] = rest[i]
			}
		}
		if string(made) != rest {
			break
		}
	}
	if at := portIn().FindStringSubmatchIndex(value); at != nil && at[2] >= len(kept) {
		copy(made[at[2]-len(kept):], value[at[2]:at[3]])
	}
	return kept + string(made)
}

// portIn finds that of a URL, which would not parse with letters there.
var portIn = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z+]+://(?:[^/]*@)?[^/@:]+:(\d{1,5})(?:/|$)`) })

// keptPrefix returns the part of a token that is no secret. Of a JWT that is all but the signature,
// since clients read its claims.
func keptPrefix(value string) string {
	if parts := strings.Split(value, "."); len(parts) == 3 && strings.HasPrefix(value, "eyJ") && len(parts[2]) >= minRandom {
		return parts[0] + "." + parts[1] + "."
	}
	if scheme, rest, isURL := strings.Cut(value, "://"); isURL && rest != "" && len(scheme) < minRandom && strings.Trim(scheme, lower+"+") == "" {
		return scheme + "://"
	}
	for prefix := range strings.FieldsSeq(tokenPrefixes) {
		if strings.HasPrefix(value, prefix) && len(value) >= len(prefix)+minRandom {
			return prefix
		}
	}
	const longestTag = 5
	rest := strings.TrimLeft(value, lower)
	tag := len(value) - len(rest)
	if tag == 0 || tag > longestTag || len(rest) <= minRandom || rest[0] != '_' && rest[0] != '-' {
		return ""
	}
	if !strings.ContainsAny(rest, digits+upper) { // the first word of a passphrase
		return ""
	}
	return value[:tag+1]
}

func alphabetOf(text string) (alphabet string) {
	for _, hex := range []string{digits, digits + lower[:6], digits + upper[:6]} {
		if strings.Trim(text, hex+joints) == "" {
			return hex
		}
	}
	for _, class := range []string{lower, upper, digits} {
		if strings.ContainsAny(text, class) {
			alphabet += class
		}
	}
	if alphabet == "" {
		return lower
	}
	return alphabet
}

package standin

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A Swap is the secrets of one host, for one request.
type Swap struct {
	secrets Set
	// logins holds each Basic login that was sent, which a reply may echo as it is.
	logins []pair
}

// Disclose puts the real values in place of their stand-ins. It leaves the lists in header as they are,
// and gives it new ones.
func (s *Swap) Disclose(method string, header http.Header) {
	var pairs []string
	fit := slices.DeleteFunc(slices.Clone(s.secrets), func(secret Secret) bool {
		return secret.Downloads && method != "" && method != http.MethodGet && method != http.MethodHead
	})
	for _, v := range fit.versions() {
		pairs = append(pairs, v.StandIn, v.Current)
	}
	disclose := func(text string) string {
		for i := 0; i < len(pairs); i += 2 {
			if strings.Contains(text, pairs[i]) {
				return strings.NewReplacer(pairs...).Replace(text)
			}
		}
		return text
	}
	for name, values := range header {
		if strings.EqualFold(name, "Referer") { // it is a URL, and those get published
			continue
		}
		values = slices.Clone(values)
		for i, value := range values {
			values[i] = s.discloseField(value, disclose)
		}
		header[name] = values
	}
}

func (s *Swap) discloseField(field string, disclose func(string) string) string {
	scheme, encoded, _ := strings.Cut(field, " ")
	encoded = strings.TrimRight(strings.TrimSpace(encoded), "=")
	if !strings.EqualFold(scheme, "Basic") {
		return disclose(field)
	}
	login, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil || disclose(string(login)) == string(login) { // the secret may be a login that is encoded already
		return disclose(field)
	}
	sent := base64.StdEncoding.EncodeToString([]byte(disclose(string(login))))
	s.logins = append(s.logins, pair{strings.TrimRight(sent, "="), encoded})
	return scheme + " " + sent
}

// Scrubber returns what takes the real values out of the reply, in the spellings that servers commonly
// give them. Call it after [Swap.Disclose].
func (s *Swap) Scrubber() *Scrubber {
	scrubber := new(Scrubber)
	for _, v := range s.secrets.versions() {
		for _, spell := range []func(string) string{asItIs, url.QueryEscape, inJSON, inSlashedJSON} {
			scrubber.add(pair{spell(v.Real), spell(v.StandIn)})
		}
		for offset := range 3 {
			scrubber.add(pair{inBase64(v.Real, offset), inBase64(v.StandIn, offset)})
		}
	}
	for _, login := range s.logins {
		scrubber.add(login)
	}
	return scrubber
}

func asItIs(text string) string { return text }

func inJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string has a spelling
	return string(quoted[1 : len(quoted)-1])
}

func inSlashedJSON(text string) string { return strings.ReplaceAll(inJSON(text), "/", `\/`) }

// inBase64 returns the characters that depend on text alone, when it is encoded so many bytes into a group of three.
func inBase64(text string, offset int) string {
	const bitsPerCharacter = 6
	encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), text...))
	return encoded[(offset*8+bitsPerCharacter-1)/bitsPerCharacter : (offset+len(text))*8/bitsPerCharacter]
}

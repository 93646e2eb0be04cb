package standin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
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
func (s *Swap) Disclose(ctx context.Context, header http.Header) error {
	for name, values := range header {
		if strings.EqualFold(name, "Referer") { // it is a URL, and those get published
			continue
		}
		values = slices.Clone(values)
		for i, value := range values {
			var err error
			if values[i], err = s.discloseField(ctx, value); err != nil {
				return err
			}
		}
		header[name] = values
	}
	return nil
}

func (s *Swap) discloseField(ctx context.Context, field string) (string, error) {
	scheme, encoded, _ := strings.Cut(field, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return s.disclose(ctx, field)
	}
	encoded = strings.TrimSpace(encoded)
	login, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return s.disclose(ctx, field)
	}
	real, err := s.disclose(ctx, string(login))
	if err != nil {
		return "", err
	}
	if real == string(login) { // the secret may be a login that is encoded already
		return s.disclose(ctx, field)
	}
	sent := base64.StdEncoding.EncodeToString([]byte(real))
	s.logins = append(s.logins, pair{strings.TrimRight(sent, "="), strings.TrimRight(encoded, "=")})
	return scheme + " " + sent, nil
}

func (s *Swap) disclose(ctx context.Context, text string) (string, error) {
	var pairs []string
	for _, secret := range s.secrets {
		if !strings.Contains(text, secret.StandIn) {
			continue
		}
		value, err := secret.Value.Current(ctx)
		if err != nil {
			return "", fmt.Errorf("%s: %w", secret.Name, err)
		}
		pairs = append(pairs, secret.StandIn, value)
	}
	if pairs == nil {
		return text, nil
	}
	return strings.NewReplacer(pairs...).Replace(text), nil
}

// Scrubber returns what takes the real values out of the reply, in the spellings that servers commonly
// give them. Call it after [Swap.Disclose].
func (s *Swap) Scrubber() *Scrubber {
	scrubber := new(Scrubber)
	for _, secret := range s.secrets {
		if secret.Value == nil {
			continue
		}
		for _, value := range secret.Value.Known() {
			for _, spell := range []func(string) string{asItIs, url.QueryEscape, inJSON, inSlashedJSON} {
				scrubber.add(pair{spell(value), spell(secret.StandIn)})
			}
			for offset := range 3 {
				scrubber.add(pair{inBase64(value, offset), inBase64(secret.StandIn, offset)})
			}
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

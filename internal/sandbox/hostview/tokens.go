package hostview

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/broker"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
)

// forDownloads returns the stand-in for a registry's token, or "" if it can have none.
func (in *intake) forDownloads(address, variable, value string) string {
	if broker.CheckValue(value) != nil || len(grantsFor(address)) == 0 {
		return ""
	}
	secret := standin.Secret{Name: cmp.Or(variable, "a registry's token"), Versions: in.Maker.Fixed(value), Hosts: hostsOf(grantsFor(address)...), Downloads: true}
	if variable != "" {
		secret.Variable = in.Maker.For(value)
	}
	in.standIns = append(in.standIns, secret)
	return in.Maker.For(value)
}

var (
	npmLogin = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\s*(//\S+?):(_authToken|_auth|_password)\s*=\s*)"?([^"\s]+)"?\s*$`)
	})
	urlAndUser = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`https?://[^\s/"']+@[^\s"']+`) })
)

// withToken returns a line of a package manager's settings with stand-ins for its tokens, if it has any that can have one.
func (in *intake) withToken(line string) (_ string, ok bool) {
	if match := npmLogin().FindStringSubmatch(line); match != nil {
		return in.withNpmToken(match[1], match[2], match[3], match[4])
	}
	key, _, _ := strings.Cut(strings.ToLower(line), "=")
	if trimmed := strings.TrimSpace(key); strings.HasSuffix(trimmed, "proxy") || strings.HasPrefix(trimmed, "#") || strings.HasPrefix(trimmed, ";") {
		return "", false
	}
	whole := true
	line = urlAndUser().ReplaceAllStringFunc(line, func(address string) string {
		u, err := url.Parse(address)
		if whole = whole && err == nil; err != nil {
			return address
		}
		password, hasPassword := u.User.Password()
		standIn := in.forDownloads(u.Scheme+"://"+u.Host, "", cmp.Or(password, u.User.Username()))
		if whole, ok = whole && standIn != "", true; hasPassword && password != "" {
			u.User = url.UserPassword(u.User.Username(), standIn)
		} else {
			u.User = url.User(standIn)
		}
		return u.String()
	})
	return line, ok && whole
}

// withNpmToken takes a registry for both schemes, as npm does.
func (in *intake) withNpmToken(start, registry, kind, value string) (_ string, ok bool) {
	if name, isVariable := strings.CutPrefix(value, "${"); isVariable {
		value = os.Getenv(strings.TrimRight(name, "?}"))
	}
	if kind == "_password" {
		decoded, _ := base64.StdEncoding.DecodeString(value) // then it is too short
		value = string(decoded)
	}
	standIn := in.forDownloads("https:"+registry, "", value)
	if kind == "_password" {
		return start + base64.StdEncoding.EncodeToString([]byte(standIn)), standIn != ""
	}
	return start + standIn, standIn != ""
}

// takeCargoTokens passes them as variables, since cargo's own directory is a cache inside.
func (in *intake) takeCargoTokens(p *config.Preset) {
	for _, found := range in.lookUp(p, "~/.cargo/credentials.toml#registries.*.token") {
		var value string
		_ = json.Unmarshal(found.JSON, &value) // then it is too short
		prefix := "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(found.Key[1], "-", "_"))
		for _, index := range in.values(p, "~/.cargo/config.toml#registries."+found.Key[1]+".index") {
			if in.forDownloads(strings.TrimPrefix(index, "sparse+"), prefix+"_TOKEN", value) != "" {
				in.variables = append(in.variables, prefix+"_CREDENTIAL_PROVIDER=cargo:token")
			}
		}
	}
}

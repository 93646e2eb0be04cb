package hostview

import (
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/keyfile"
	"github.com/mirage-mount/mirage-mount/internal/broker"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
)

// keyEnding is how much of a key an agent may keep in its settings, to know it again.
const keyEnding = 20

// Secrets returns the agents' logins and the registries' tokens, as the private HOME has stand-ins for them.
func (v *View) Secrets() standin.Set {
	if !v.Home {
		return nil
	}
	in, err := v.intake()
	if err != nil {
		return nil
	}
	return in.standIns
}

// loginAt returns nil if the host has no such file, or if it may not come in.
func (in *intake) loginAt(p *config.Preset, text string) *broker.Login {
	at, ok := in.placeOf(p, text)
	if login, known := in.logins[at.host]; known || !ok {
		return login
	}
	var login *broker.Login
	if source, info := in.source(at.host); source != "" && info.Mode().IsRegular() {
		login = &broker.Login{Path: source, Maker: in.Maker, Turn: path.Join(in.Settings.Dirs.State, "refresh.lock")}
		if lock, ok := in.placeOf(p, p.RefreshLock); ok && p.RefreshLock != "" {
			login.Lock = lock.host
		}
	}
	in.logins[at.host] = login
	return login
}

// takeAccounts comes after the copies, whose keys it replaces.
func (in *intake) takeAccounts(p *config.Preset) {
	for _, a := range in.accountsOf(p) {
		var patterns []string
		for _, entry := range a.Hosts {
			patterns = append(patterns, in.patternsOf(p, entry)...)
		}
		if len(patterns) > 0 {
			in.takeAccount(p, a, hostsOf(patterns...))
		}
	}
	for _, text := range p.Login {
		if login := in.loginAt(p, text); login != nil {
			for table, address := range login.Servers() {
				within := func(key keyfile.Key) bool { return slices.Equal(key[:len(key)-1], table) }
				in.standIns = append(in.standIns, standin.Secret{
					Name: p.Name + "'s login to " + table[len(table)-1], Hosts: hostsOf(grantsFor(address)...),
					Versions: func() []standin.Version { return login.Versions(within) },
				})
			}
		}
	}
}

func (v *View) accountsOf(p *config.Preset) (all []config.Account) {
	named := func(entries []config.Entry, name string) (filled []config.Entry) {
		for _, e := range entries {
			filled = append(filled, config.Entry{Text: strings.ReplaceAll(e.Text, "$EACH", name), Source: e.Source})
		}
		return filled
	}
	for _, a := range p.Accounts {
		if len(a.Each) == 0 {
			all = append(all, a)
		}
		for _, reference := range a.Each {
			for _, table := range v.lookUp(p, reference) {
				one, name := a, table.Key[len(table.Key)-1]
				one.Hosts, one.Keys = named(a.Hosts, name), named(a.Keys, name)
				all = append(all, one)
			}
		}
	}
	return all
}

// hostsOf leaves out what names no particular host.
func hostsOf(patterns ...string) netrules.Hosts {
	var sound []netrules.Rule
	for _, pattern := range patterns {
		if _, err := netrules.CompileHosts(netrules.Rule{Pattern: pattern}); err == nil {
			sound = append(sound, netrules.Rule{Pattern: pattern})
		}
	}
	hosts, _ := netrules.CompileHosts(sound...) // each has compiled
	return hosts
}

func (in *intake) takeAccount(p *config.Preset, a config.Account, hosts netrules.Hosts) {
	isOpen := slices.ContainsFunc(a.OpenIf, func(text string) bool { return slices.ContainsFunc(in.values(p, text), isYes) })
	add := func(name, variable string, versions func() []standin.Version) *standin.Account {
		account := &standin.Account{Exclusive: !isOpen, Given: in.Given}
		in.standIns = append(in.standIns, standin.Secret{Name: name, Variable: variable, Versions: versions, Hosts: hosts, Account: account})
		return account
	}
	for _, entry := range a.Variables {
		for _, name := range in.values(p, entry.Text) {
			if value := strings.TrimSpace(os.Getenv(name)); in.needsStandIn(value) {
				add(name, in.Maker.For(value), in.Maker.Fixed(value))
				in.replaceInCopies(value)
			} else if value != "" {
				in.passed = append(in.passed, name)
			}
		}
	}
	for _, entry := range a.Keys {
		file, pattern, _ := strings.Cut(entry.Text, "#")
		if !slices.Contains(p.Login, file) {
			for _, value := range in.values(p, entry.Text) {
				if isReference := strings.ContainsAny(value, "${"); in.needsStandIn(value) && !isReference {
					add(p.Name+"'s key", "", in.Maker.Fixed(value))
					in.replaceInCopies(value)
				}
			}
			continue
		}
		login := in.loginAt(p, file)
		within := func(key keyfile.Key) bool { return in.choose(parseKey(pattern), key) == keyfile.Keep }
		if login == nil || len(login.Versions(within)) == 0 {
			continue
		}
		account := add(p.Name+"'s login", "", func() []standin.Version { return login.Versions(within) })
		account.Refresh = func(req *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
			if !slices.Contains(a.Refresh, req.URL.Scheme+"://"+req.URL.Host+req.URL.EscapedPath()) {
				return nil, nil
			}
			return login.Refresh(req, within, send)
		}
	}
}

// needsStandIn is false of a placeholder, and of a key that the person has passed in.
func (in *intake) needsStandIn(value string) bool {
	return len(value) >= standin.MinKey && broker.CheckValue(value) == nil && !slices.Contains(in.Given, value)
}

// replaceInCopies takes a key out of the agents' settings, wherever it stands there.
func (in *intake) replaceInCopies(value string) {
	standIn := in.Maker.For(value)
	pairs := []string{value, standIn}
	if len(value) > keyEnding {
		pairs = append(pairs, value[len(value)-keyEnding:], standIn[len(value)-keyEnding:])
	}
	replacer := strings.NewReplacer(pairs...)
	for i, c := range in.copies {
		if c.Format == keyfile.Opaque && !standin.IsDotenv(c.Path) {
			continue
		}
		content := c.Content
		if content == nil {
			content, _ = home.ReadSettings(in.host, c.Source) // then it is not copied either
		}
		if clean := replacer.Replace(string(content)); clean != string(content) {
			in.copies[i].Content = []byte(clean)
		}
	}
}

package hostview

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
)

// A server is an MCP server in the person's own settings, in any agent's spelling.
type server struct {
	name string
	// Command is a program, or a list of it and its arguments.
	Command           json.RawMessage
	Args              []string
	URL, HTTPURL      string
	Enabled           *bool
	BearerTokenEnvVar string   `json:"bearer_token_env_var"`
	EnvVars           []string `json:"env_vars"`

	text string
}

func (s server) words() []string {
	var program string
	var words []string
	if json.Unmarshal(s.Command, &program) == nil {
		words = []string{program}
	} else {
		_ = json.Unmarshal(s.Command, &words) // one with a URL has none
	}
	return append(words, s.Args...)
}

func (s server) program() string { return append(s.words(), "")[0] }

func (v *View) servers() (servers []server) {
	for _, p := range v.chosen {
		for _, reference := range p.Servers {
			for _, found := range v.lookUp(p, reference.Text+".*") {
				s := server{name: found.Key[len(found.Key)-1], text: string(found.JSON)}
				_ = json.Unmarshal(found.JSON, &s) // what we cannot read is the agent's to complain of
				if s.Enabled == nil || *s.Enabled {
					servers = append(servers, s)
				}
			}
		}
	}
	return servers
}

// Notices returns what the person should know before a program starts: what stayed outside, and the flag
// that brings it in. Reaches tells whether the gate allows a host, and env is the program's environment.
func (v *View) Notices(reaches func(hostPort string) bool, env []string) []string {
	in, err := v.intake()
	if err != nil {
		return nil
	}
	notices := slices.Clone(in.notices)
	if v.private != nil {
		notices = append(notices, v.private.Notices...)
	}
	offered := map[string]string{}
	for _, p := range v.chosen {
		for _, offer := range p.Offers {
			if slices.ContainsFunc(v.values(p, offer.If), isYes) && !v.Settings.HasPreset(offer.Preset) {
				offered[offer.Preset] = offer.What
			}
		}
		if len(p.Agent) > 0 && v.private == nil && !v.mounted(v.home) {
			notices = append(notices, fmt.Sprintf("%s starts without its settings and login: set HOME to a directory of its own", p.Name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(offered)) {
		notices = append(notices, fmt.Sprintf("%s stays outside the sandbox; to bring it in: --preset %s", offered[name], name))
	}
	for _, s := range v.servers() {
		if trouble := in.troubleWith(s, reaches, env); trouble != "" {
			notices = append(notices, fmt.Sprintf("the MCP server %q %s", s.name, trouble))
		}
	}
	return slices.Compact(notices)
}

// troubleWith returns "" if the server should work inside.
func (in *intake) troubleWith(s server, reaches func(string) bool, env []string) string {
	var flags []string
	hosts := hostsIn(cmp.Or(s.URL, s.HTTPURL) + " " + strings.Join(s.words(), " "))
	switch program := path.Base(s.program()); program {
	case "docker", "podman":
		return "runs in a container, and none starts inside: start it outside, and give the agent its URL"
	case "npx", "bunx", "pnpx", "uvx", "pipx":
		if _, asked := in.registries[program]; !asked {
			in.registries[program] = in.registryOf(context.Background(), program)
		}
		hosts = append(hosts, in.registries[program]...)
	}
	for _, address := range []string{s.URL, s.HTTPURL} {
		if grants := grantsFor(address); len(grants) > 0 {
			hosts = grants
		}
	}
	for _, host := range hosts {
		if !reaches(host) {
			flags = append(flags, "--allow-net "+safetext.Quote(strings.TrimSuffix(host, ":443")))
		}
	}
	for _, word := range s.words() {
		name := in.inHome(word)
		if path.IsAbs(name) && in.staysOutside(name) {
			flag := in.flagToExpose(realOrSame(name))
			if flag == "" {
				return fmt.Sprintf("is given %s, which stays outside", word)
			}
			flags = append(flags, flag)
		}
	}
	for _, name := range slices.Concat(variablesIn(s.text), s.EnvVars, []string{s.BearerTokenEnvVar}) {
		isPassed := slices.ContainsFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
		if os.Getenv(name) != "" && !isPassed {
			flags = append(flags, "--env "+name)
		}
	}
	if len(flags) == 0 {
		return ""
	}
	slices.Sort(flags)
	return "needs " + strings.Join(slices.Compact(flags), " ")
}

func (in *intake) staysOutside(name string) bool {
	_, target := in.follow(name)
	isShown := func(e confine.Entry) bool { return e.Kind == confine.Host && posix.Holds(e.Path, target) }
	isSystems := in.isSystems(target) || withinAny([]string{"/dev", "/proc", "/sys"}, target)
	return target != "" && target != "/tmp" && !isSystems && !in.mounted(target) && !in.isPart(target) &&
		!slices.ContainsFunc(in.shown, isShown) && !in.isCopied(name)
}

// flagToExpose proposes a script's own project, but never a key or a whole directory of HOME.
func (in *intake) flagToExpose(name string) string {
	isLarge := func(dir string) bool {
		return posix.Holds(dir, in.home) || path.Dir(dir) == in.home || path.Dir(dir) == in.inHome("~/.local") || !in.mayShow(dir)
	}
	if in.refuses(in.secrets(), name, true) || looksLikeKey(name) || isDir(name) && isLarge(name) {
		return ""
	}
	for dir := path.Dir(name); !isLarge(dir) && !isDir(name); dir = path.Dir(dir) {
		if uses(dir, "package.json pyproject.toml") {
			name = dir
		}
	}
	return "--expose " + safetext.Quote(name)
}

func looksLikeKey(name string) bool {
	return slices.Contains([]string{".pem", ".key", ".p12", ".pfx"}, path.Ext(name))
}

// grantsFor returns the entries of an allow list that let a program reach a URL, or nothing for any other text.
func grantsFor(address string) []string {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return nil
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	switch {
	case port == "":
		return nil
	case u.Hostname() == "localhost":
		return []string{"127.0.0.1:" + port}
	}
	return []string{net.JoinHostPort(u.Hostname(), port)}
}

package hostview

import (
	"context"
	"io/fs"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/config"
)

// registryTimeout leaves a busy machine the time to load pip or npm.
const registryTimeout = 90 * time.Second

// quickAnswer is how long a start waits for the same.
const quickAnswer = 5 * time.Second

// A Registry is where one toolchain of this machine gets its packages.
type Registry struct {
	Tool  string
	Hosts []string
}

const pipsIndexes = `
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
print(options.index_url, *options.extra_index_urls)
if options.index_url == PyPI.simple_url:
    print("https://" + PyPI.file_storage_domain)
`

// Registries asks the toolchains that the project uses which hosts they fetch from. They run
// outside the project and are never taken from it, so that nothing there chooses what runs.
// Late names those that gave no answer in time.
func Registries(ctx context.Context, project string) (_ []Registry, late []string) {
	v := newView(Request{Settings: &config.Settings{Home: os.Getenv("HOME")}, Roots: []string{project}})
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	askers := []struct {
		tool, manifests string
		ask             func() string
	}{
		{"go", "go.mod go.work", func() string { return v.askGo(ctx) }},
		{"npm", "package.json", func() string { return v.askNpm(ctx) }},
		{"pip", "pyproject.toml requirements*.txt setup.py Pipfile", func() string { return v.askPip(ctx) }},
		{"uv", "pyproject.toml uv.lock", v.askUv},
		{"cargo", "Cargo.toml", v.askCargo},
	}
	found := make([]Registry, len(askers))
	timedOut := make([]bool, len(askers))
	var asking sync.WaitGroup
	for i, a := range askers {
		if uses(project, a.manifests) {
			asking.Go(func() {
				found[i] = Registry{a.tool, hostsIn(a.ask())}
				timedOut[i] = len(found[i].Hosts) == 0 && ctx.Err() != nil
			})
		}
	}
	asking.Wait()
	for i, r := range found {
		if timedOut[i] {
			late = append(late, r.Tool)
		}
	}
	return slices.DeleteFunc(found, func(r Registry) bool { return len(r.Hosts) == 0 }), late
}

// registryOf returns the hosts from which a program that runs packages fetches them.
func (v *View) registryOf(ctx context.Context, runner string) []string {
	ctx, cancel := context.WithTimeout(ctx, quickAnswer)
	defer cancel()
	if runner != "uvx" && runner != "pipx" {
		return hostsIn(v.askNpm(ctx))
	}
	hosts := hostsIn(v.askUv())
	if runner == "uvx" && len(hosts) > 0 {
		return hosts
	}
	return hostsIn(v.askPip(ctx))
}

func (v *View) askNpm(ctx context.Context) string {
	return v.ask(ctx, "npm", "config", "get", "registry")
}

func (v *View) askPip(ctx context.Context) string {
	return v.ask(ctx, "python3", "-I", "-c", pipsIndexes)
}

// onHost returns where a toolchain has one of its files.
func (v *View) onHost(name, moved string) string {
	at, _ := v.placeOf(&config.Preset{Moved: []config.Pair{{Key: name, Value: moved}}}, name) // "" without a HOME
	return at.host
}

// uses looks for one of the manifests in the project, and one level down.
func uses(project, manifests string) bool {
	for name := range strings.FieldsSeq(manifests) {
		for _, pattern := range []string{name, "*/" + name} {
			if matches, _ := fs.Glob(os.DirFS(project), pattern); len(matches) > 0 {
				return true
			}
		}
	}
	return false
}

// ask returns what a program prints, or "" if it is missing or fails.
func (v *View) ask(ctx context.Context, program string, args ...string) string {
	cmd, err := v.Command(ctx, append([]string{program}, args...)...)
	if err != nil {
		return ""
	}
	cmd.Env = append(cmd.Env, "GOTOOLCHAIN=local", "npm_config_update_notifier=false", "npm_config_logs_max=0")
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return string(out)
}

func (v *View) askGo(ctx context.Context) string {
	proxies, sums, _ := strings.Cut(v.ask(ctx, "go", "env", "GOPROXY", "GOSUMDB"), "\n")
	if name, _, _ := strings.Cut(strings.TrimSpace(sums), "+"); strings.Contains(name, ".") && !strings.Contains(sums, "://") {
		sums = "https://" + name
	}
	return proxies + " " + sums
}

// askCargo reads what cargo has noted, since it has no stable command that tells. Each index
// that it has used is a directory named after its host, with a file that says where crates are.
func (v *View) askCargo() string {
	settings := v.onHost("~/.cargo/config.toml", "$CARGO_HOME/config.toml")
	if settings == "" {
		return ""
	}
	var text strings.Builder
	text.WriteString(valuesIn(settings, "registry", "index"))
	indexes := os.DirFS(path.Join(path.Dir(settings), "registry/index"))
	notes, _ := fs.Glob(indexes, "*-*/config.json")
	for _, note := range notes {
		name := path.Dir(note)
		data, _ := fs.ReadFile(indexes, note)
		text.WriteString("https://" + name[:strings.LastIndexByte(name, '-')] + " " + string(data) + " ")
	}
	return text.String()
}

// askUv reads uv's settings, since it has no command that tells. Where they name no index, it uses pip's default.
func (v *View) askUv() string {
	text := valuesIn(v.onHost("~/.config/uv/uv.toml", "$UV_CONFIG_FILE"), "url", "index-url", "extra-index-url")
	for name := range strings.FieldsSeq("UV_DEFAULT_INDEX UV_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL") {
		text += os.Getenv(name) + " "
	}
	return text
}

// valuesIn returns what follows some keys in a TOML file, or "" if it cannot be read.
func valuesIn(file string, keys ...string) (values string) {
	data, _ := os.ReadFile(file)
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, "="); slices.Contains(keys, strings.TrimSpace(key)) {
			values += value + " "
		}
	}
	return values
}

// hostsIn returns the host of each web address in text, with its port if it gives one.
func hostsIn(text string) []string {
	var hosts []string
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n,|\"'", r) }) {
		address, err := url.Parse(strings.TrimPrefix(word, "sparse+"))
		if err == nil && strings.HasPrefix(address.Scheme, "http") && address.Host != "" && !slices.Contains(hosts, address.Host) {
			hosts = append(hosts, address.Host)
		}
	}
	return hosts
}

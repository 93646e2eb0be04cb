package hostview

// CacheDir is where the sandbox has the workspace's private caches.
const CacheDir = "/var/cache/mirage-mount"

// A cache is a variable, and the directory under CacheDir that it is to name.
type cache struct{ variable, dir string }

// A place is a path that a variable can move.
type place struct{ variable, within, otherwise string }

// A toolchain is what one language's tools need of the host. Lists are separated by spaces.
type toolchain struct {
	programs string
	// installs are shown read-only if one of the programs is on PATH.
	installs []place
	caches   []cache
	settings []settingsFile
	// variables lists those that its programs get even from a shell that inherits few.
	variables string
	// env holds NAME=value for what else it must be told.
	env string
}

// A settingsFile is copied into the sandbox without its credentials.
type settingsFile struct {
	from []place
	// variable is set to name the copy. Without one, the copy is put at path.
	variable, path string
}

func inConfig(name string) place { return place{"XDG_CONFIG_HOME", name, "~/.config/" + name} }

func toolchains() []toolchain {
	return []toolchain{{
		programs: "git",
		installs: []place{inConfig("git/ignore"), inConfig("git/attributes")},
		settings: []settingsFile{{
			from: []place{inConfig("git/config"), {"GIT_CONFIG_GLOBAL", "", "~/.gitconfig"}}, variable: "GIT_CONFIG_GLOBAL",
		}},
		variables: "GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL",
	}, {
		programs:  "go gofmt",
		installs:  []place{{"GOROOT", "", ""}, {"GOPATH", "bin", "~/go/bin"}},
		caches:    []cache{{"GOCACHE", "go-build"}, {"GOPATH", "go"}, {"GOMODCACHE", "go/pkg/mod"}, {"GOBIN", "go/bin"}},
		settings:  []settingsFile{{from: []place{{"GOENV", "", "~/.config/go/env"}}, variable: "GOENV"}},
		variables: "GOROOT GOPROXY GOSUMDB GONOSUMDB GONOPROXY GOPRIVATE GOFLAGS GOTOOLCHAIN CGO_ENABLED",
	}, {
		programs: "node npm npx pnpm yarn corepack",
		installs: []place{{"NVM_DIR", "", "~/.nvm"}},
		caches: []cache{
			{"npm_config_cache", "npm"}, {"PNPM_HOME", "pnpm"}, {"COREPACK_HOME", "corepack"},
			{"YARN_CACHE_FOLDER", "yarn"}, {"YARN_GLOBAL_FOLDER", "yarn-global"},
		},
		settings:  []settingsFile{{from: []place{{"NPM_CONFIG_USERCONFIG", "", "~/.npmrc"}}, variable: "npm_config_userconfig"}},
		variables: "NVM_DIR npm_config_registry NPM_CONFIG_REGISTRY",
	}, {
		programs: "python3 python pip3 pip uv uvx",
		installs: []place{{"PYENV_ROOT", "", "~/.pyenv"}, {"UV_PYTHON_INSTALL_DIR", "", "~/.local/share/uv/python"}},
		caches:   []cache{{"PIP_CACHE_DIR", "pip"}, {"UV_CACHE_DIR", "uv"}, {"UV_TOOL_DIR", "uv-tools"}},
		settings: []settingsFile{
			{from: []place{{"", "", "~/.pip/pip.conf"}}, variable: "PIP_CONFIG_FILE"},
			{from: []place{inConfig("pip/pip.conf")}, variable: "PIP_CONFIG_FILE"},
			{from: []place{{"PIP_CONFIG_FILE", "", ""}}, variable: "PIP_CONFIG_FILE"},
			{from: []place{uvSettings()}, variable: "UV_CONFIG_FILE"},
		},
		variables: "PYENV_ROOT PYENV_VERSION UV_PYTHON_INSTALL_DIR PIP_INDEX_URL UV_DEFAULT_INDEX",
		env:       "UV_LINK_MODE=copy", // Its cache is on another filesystem than the project.
	}, {
		programs: "cargo rustc",
		installs: []place{{"RUSTUP_HOME", "", "~/.rustup"}, {"CARGO_HOME", "bin", "~/.cargo/bin"}},
		caches:   []cache{{"CARGO_HOME", "cargo"}},
		// Cargo reads the settings of every directory above the project.
		settings:  []settingsFile{{from: []place{cargoSettings()}, path: "/.cargo/config.toml"}},
		variables: "RUSTUP_HOME RUSTUP_TOOLCHAIN",
	}}
}

func uvSettings() place { return inConfig("uv/uv.toml") }

func cargoSettings() place { return place{"CARGO_HOME", "config.toml", "~/.cargo/config.toml"} }

// managers hold the toolchains of several languages. One is shown if a program leads into it.
const managers = `~/.asdf ~/.volta ~/.local/share/mise ~/.local/share/fnm ~/.fnm /home/linuxbrew/.linuxbrew`

// installMarks are found in the directory above "bin" if that is an installation of its own.
const installMarks = "pkg/tool include/node pyvenv.cfg lib/rustlib lib/python3*/os.py"

// trustVariables name the certificates that TLS clients trust.
const trustVariables = `SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT
	GIT_SSL_CAINFO CARGO_HTTP_CAINFO npm_config_cafile CODEX_CA_CERTIFICATE`

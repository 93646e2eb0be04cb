package integration

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// A registry serves one package for each toolchain, on loopback.
type registry struct {
	*httptest.Server
	address   string
	downloads atomic.Int64
}

func newRegistry(t *testing.T) *registry {
	r := &registry{}
	crate := tarball(t, map[string]string{
		"dep-1.0.0/Cargo.toml": "[package]\nname = \"dep\"\nversion = \"1.0.0\"\n", "dep-1.0.0/src/lib.rs": "pub const N: u8 = 42;",
	})
	packages := map[string]string{
		"/npm/dep.tgz": tarball(t, map[string]string{
			"package/package.json": `{"name":"dep","version":"1.0.0"}`, "package/index.js": "module.exports = 42",
		}),
		"/pip/dep-1.0-py3-none-any.whl": zipped(t, map[string]string{
			"dep.py": "N = 42", "dep-1.0.dist-info/RECORD": "", "dep-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
			"dep-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		}),
		"/go/example.test/dep/@v/v1.0.0.zip": zipped(t, map[string]string{"example.test/dep@v1.0.0/dep.go": "package dep\nconst N = 42"}),
		"/cargo/dl/dep/1.0.0/download":       crate,
	}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, found := packages[request.URL.Path]
		if found {
			r.downloads.Add(1)
			w.Header().Set("Cache-Control", "max-age=3600")
		} else if body, found = indexes(request.Host, crate)[request.URL.Path]; !found {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, body) // The client's failure tells.
	}))
	t.Cleanup(r.Close)
	r.address = r.Listener.Addr().String()
	return r
}

func indexes(host, crate string) map[string]string {
	return map[string]string{
		"/":                                   "hello\n",
		"/npm/dep":                            `{"name":"dep","versions":{"1.0.0":{"version":"1.0.0","dist":{"tarball":"http://` + host + `/npm/dep.tgz"}}}}`,
		"/pip/dep/":                           `<!DOCTYPE html><a href="/pip/dep-1.0-py3-none-any.whl">dep-1.0-py3-none-any.whl</a>`,
		"/go/example.test/dep/@v/v1.0.0.mod":  "module example.test/dep\n",
		"/go/example.test/dep/@v/v1.0.0.info": `{"Version":"v1.0.0"}`,
		"/cargo/config.json":                  `{"dl":"http://` + host + `/cargo/dl"}`,
		"/cargo/3/d/dep":                      fmt.Sprintf(`{"name":"dep","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
	}
}

func tarball(t *testing.T, files map[string]string) string {
	var data bytes.Buffer
	compressed := gzip.NewWriter(&data)
	archive := tar.NewWriter(compressed)
	for name, content := range files {
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		_, err := io.WriteString(archive, content)
		must(t, err)
	}
	must(t, archive.Close())
	must(t, compressed.Close())
	return data.String()
}

func zipped(t *testing.T, files map[string]string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range files {
		w, err := archive.Create(name)
		must(t, err)
		_, err = io.WriteString(w, content)
		must(t, err)
	}
	must(t, archive.Close())
	return data.String()
}

func TestRunReachesOnlyAllowedPorts(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		testenv.NeedPrograms(d.t, "curl", "node")
		allowed, other := newRegistry(d.t), newRegistry(d.t)
		const direct, proxied = "curl -fsS ", "curl -fsS --noproxy '' "
		d.inside(fails + "fails " + direct + allowed.URL + "; fails " + proxied + allowed.URL).ok().tells("--allow-net " + allowed.address)
		d.inside(fails+direct+allowed.URL+"; "+proxied+allowed.URL+"; fails "+direct+other.URL+"; fails "+proxied+other.URL+`
			node -e 'fetch(process.argv[1]).then(r => r.text()).then(text => process.stdout.write(text))' `+allowed.URL,
			"--allow-net", allowed.address).ok().prints("hello\nhello\nhello\n")
		d.inside("curl -fsS https://proxied.test").refused("connect proxied.test:443").tells("--allow-net proxied.test\n")
		d.inside("curl -fsS --noproxy '*' https://unproxied.test").exits(6).tells("--allow-net unproxied.test\n")
	})
}

// unusedPort returns a port that can be listened on, and that the kernel gives to no other test meanwhile.
func unusedPort(t *testing.T) string {
	holder, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { syscall.Close(holder) })
	must(t, syscall.Bind(holder, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	must(t, syscall.SetsockoptInt(holder, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	address, err := syscall.Getsockname(holder)
	must(t, err)
	return strconv.Itoa(address.(*syscall.SockaddrInet4).Port)
}

func TestRunPublishesAPort(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		testenv.NeedPrograms(d.t, "curl", "node")
		open, shut := unusedPort(d.t), unusedPort(d.t)
		run := d.start(`for port in `+open+" "+shut+`; do
				read < <(node -e 'http.createServer((_, w) => w.end("inside\n")).listen(process.argv[1], () => console.log())' $port)
			done; echo ready; curl -fsS localhost:`+shut+`; read`, "--publish", open)
		run.expect("inside")
		d.host(fails + "curl -fsS 127.0.0.1:" + open + "; fails curl 127.0.0.1:" + shut + "; fails curl 127.0.0.2:" + open).ok().prints("inside\n")
		d.inside("true", "--publish", open).exits(125).tells("address already in use")
		d.inside("true", "--publish", "http").exits(125).tells("write PORT")
		d.inside("true", "--publish", shut, "--allow-net", "127.0.0.1:"+shut).exits(125).tells("already leads")
	})
}

// A build is a project that depends on the registry's package, and prints 42.
type build struct {
	program string
	// files has REGISTRY for the registry's URL.
	files  map[string]string
	script string
	// hostCache is what the toolchain would have made in HOME.
	hostCache string
}

func (b build) check(d *developer) {
	t := d.t
	testenv.NeedPrograms(t, b.program)
	r := newRegistry(t)
	for name, content := range b.files {
		d.write(name, strings.ReplaceAll(content, "REGISTRY", r.URL))
	}
	d.withOwnToolchains()
	d.host("mirage-mount init; grep -F '\"" + r.address + "\"' mirage.yaml; rm -rf ~/" + b.hostCache).ok()
	for round := range 2 {
		if out := d.inside(b.script).ok().prints("42\n"); strings.Contains(out.Stderr, "mirage-mount:") {
			t.Errorf("something was refused:\n%s", out.Stderr)
		}
		if n := r.downloads.Swap(0); (n > 0) != (round == 0) {
			t.Errorf("round %d asked for the package %d times; only the first should", round, n)
		}
	}
	d.host("test ! -e ~/" + b.hostCache).ok()

	entry := "~/" + b.hostCache + "/entry"
	d.write(d.Home+entry[1:], "the host's\n")
	d.inside("echo poisoned >" + entry + " || true").ok()
	d.host("cat " + entry).prints("the host's\n")
}

func TestNpmWorksInside(t *testing.T) {
	asEachUser(t, nil, build{
		program: "npm", hostCache: ".npm",
		files: map[string]string{
			"../home/.npmrc": "registry=REGISTRY/npm/\naudit=false\nupdate-notifier=false\n//elsewhere.test/:_authToken=made-up\n",
			"package.json":   `{"dependencies":{"dep":"1.0.0"}}`,
		},
		script: fails + `test -e package-lock.json || npm install --package-lock-only >&2
			npm ci >&2; fails grep made-up "$npm_config_userconfig"; node -p 'require("dep")'`,
	}.check)
}

func TestGoWorksInside(t *testing.T) {
	t.Parallel()
	// Once only, since the first round compiles a part of the standard library.
	build{
		program: "go", hostCache: ".cache/go-build",
		files: map[string]string{
			"../home/.config/go/env": "GOPROXY=REGISTRY/go\nGOSUMDB=off\nGOFLAGS=-mod=mod -modcacherw -gcflags=all=-N\nCGO_ENABLED=0\n",
			"go.mod":                 "module app\ngo 1.21\nrequire example.test/dep v1.0.0\n",
			"main.go":                "package main\nimport \"example.test/dep\"\nfunc main() { println(dep.N) }\n",
			"main_test.go":           "package main\nimport \"testing\"\nfunc TestMain(*testing.T) { main() }\n",
		},
		script: "go test -vet=off >&2; go build; ./app 2>&1",
	}.check(newOrdinaryDeveloper(t, nil))
}

// The rest run as the user who runs the tests: these toolchains are often in that user's HOME.

func TestPythonWorksInside(t *testing.T) {
	t.Parallel()
	build{
		program: "python3", hostCache: ".cache/pip",
		files: map[string]string{
			"../home/.config/pip/pip.conf": "[global]\nindex-url = REGISTRY/pip/\ntrusted-host = 127.0.0.1\ndisable-pip-version-check = true\n",
			"requirements.txt":             "dep\n",
		},
		script: `python3 -m venv --clear --without-pip --system-site-packages .venv; . .venv/bin/activate
			python -m pip install -r requirements.txt >&2; python -c 'import dep; print(dep.N)'`,
	}.check(newDeveloper(t, nil))
}

func TestUvWorksInside(t *testing.T) {
	t.Parallel()
	build{
		program: "uv", hostCache: ".cache/uv",
		files: map[string]string{
			"../home/.config/uv/uv.toml": "python-downloads = \"never\"\n[[index]]\nurl = \"REGISTRY/pip/\"\ndefault = true\n",
			"pyproject.toml":             "[project]\nname = \"app\"\nversion = \"1\"\ndependencies = [\"dep\"]\n",
		},
		script: `rm -rf .venv; uv run python -c 'import dep; print(dep.N)'`,
	}.check(newDeveloper(t, nil))
}

func TestCargoWorksInside(t *testing.T) {
	t.Parallel()
	build{
		program: "cargo", hostCache: ".cargo/registry",
		files: map[string]string{
			"../home/.cargo/config.toml": "[source.crates-io]\nreplace-with = \"local\"\n[source.local]\nregistry = \"sparse+REGISTRY/cargo/\"\n",
			"Cargo.toml":                 "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[dependencies]\ndep = \"1\"\n",
			"src/main.rs":                `fn main() { println!("{}", dep::N) }`,
		},
		script: "cargo build; target/debug/app",
	}.check(newDeveloper(t, nil))
}

// withOwnToolchains leads to those that version managers keep in the real HOME.
func (d *developer) withOwnToolchains() {
	for variable, dir := range map[string]string{"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"} {
		if value := os.Getenv(variable); value == "" {
			d.Env = append(d.Env, variable+"="+filepath.Join(os.Getenv("HOME"), dir))
		} else {
			d.Env = append(d.Env, variable+"="+value)
		}
	}
}

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// watching defines watch(name), and heard(), which returns the events up to the making of the next marker.
const watching = `
libc = ctypes.CDLL(None, use_errno=True)
inotify, watched = libc.inotify_init(), {}
kinds = {2: 'modify', 4: 'attrib', 8: 'close', 0x40: 'from', 0x80: 'to', 0x100: 'create', 0x200: 'delete', 0x400: 'gone'}
def watch(name): watched[libc.inotify_add_watch(inotify, name.encode(), sum(kinds))] = name
def events():
    while True:
        data = os.read(inotify, 65536)
        while data:
            id, mask, _, size = struct.unpack('iIII', data[:16])
            name, data = data[16:16 + size].rstrip(b'\0').decode(), data[16 + size:]
            if mask & 0xfff: yield kinds[mask & 0xfff] + ' ' + os.path.normpath(watched[id] + '/' + name) + '/' * (mask >> 30)
stream = events()
def heard():
    found = set()
    for event in stream:
        if event.startswith('create marker'): return ', '.join(sorted(found))
        found.add(event)
watch('.'); watch('src')`

func TestWatchersHearOfTheHostsChanges(t *testing.T) {
	meet(t, everyWay, "mkdir src; echo old >src/a; echo old >src/watched; echo SECRET=1 >.env", nil, func(m *meeting) {
		m.within.do("%s", watching)
		m.outside.do("%s", watching)
		for i, step := range []struct{ change, events string }{
			{"put('src/a', 'new')", "close src/a, modify src/a"},
			{"put('src/b', 'new')", "close src/b, create src/b, modify src/b"},
			{"os.chmod('src/b', 0o600)", "attrib src/b"},
			{"os.rename('src/b', 'c')", "from src/b, to c"},
			{"os.rename('c', 'src/a')", "from c, to src/a"},
			{"os.unlink('src/a')", "delete src/a"},
			{"os.mkdir('d')", "create d/"},
			{"os.rename('d', 'e')", "from d/, to e/"},
			{"os.rmdir('e')", "delete e/"},
			{"put('.env', 'SECRET=2'); os.rename('.env', 'src/.env'); os.unlink('src/.env')", ""},
		} {
			m.outside.do("%s; os.mkdir('marker%d')", step.change, i)
			m.within.gives(step.events, "heard()")
			onHost := m.outside.eval("heard()")
			m.outside.do("os.mkdir('marker%d.after')", i)
			m.within.gives("", "heard()")
			if echo := m.outside.eval("heard()"); echo != "" || step.events != "" && onHost != step.events {
				m.t.Errorf("after %s the host heard %q, and then %q", step.change, onHost, echo)
			}
		}

		m.within.do("watch('src/watched')")
		m.outside.do("put('../saved', 'new'); os.rename('../saved', 'src/watched'); os.mkdir('marker.saved')")
		m.within.gives("attrib src/watched, create src/watched, delete src/watched, gone src/watched", "heard()")
		m.within.gives("new", "get('src/watched')")

		// A change of its own is heard once, from the kernel.
		m.within.do("put('src/own', 'text'); os.chmod('src/own', 0o600); os.rename('src/own', 'src/mine'); os.mkdir('marker.own'); _ = heard()")
		m.outside.do("os.mkdir('marker.last')")
		m.within.gives("", "heard()")
	})
}

// typeScript returns the compiler's package, which the sandbox may not show where it is.
func typeScript(t *testing.T) string {
	program, err := exec.LookPath("tsc")
	must(t, err)
	program, err = filepath.EvalSymlinks(program)
	must(t, err)
	return filepath.Dir(filepath.Dir(program))
}

func TestTypeScriptRebuildsAfterASaveOnTheHost(t *testing.T) {
	testenv.NeedPrograms(t, "node", "tsc")
	prepare := `mkdir src; echo 'export const n = 1' >src/a.ts
		echo '{"include": ["src"], "compilerOptions": {"outDir": "out", "lib": ["es5"], "types": [], "skipLibCheck": true}}' >tsconfig.json`
	meet(t, []way{byRun}, prepare, nil, func(m *meeting) {
		must(m.t, os.CopyFS(m.path("typescript"), os.DirFS(typeScript(m.t))))
		m.within.do("tsc = subprocess.Popen('node typescript/bin/tsc --watch'.split(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)")
		const built = "any('Watching for file changes' in line for line in iter(tsc.stdout.readline, '')) and '= %d' in get('out/%s.js')"
		m.within.gives("True", built, 1, "a")
		for i, save := range []struct{ how, name string }{{"put", "a"}, {"replace", "a"}, {"replace", "a"}, {"put", "b"}} {
			m.outside.do("%s('src/%s.ts', 'export const n = %d')", save.how, save.name, i+2)
			m.within.comesTo("True", built, i+2, save.name)
		}
	})
}

package integration

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// version is a text whose length goes up and down, and sometimes stays.
func version(round int) string { return strings.Repeat(fmt.Sprintf("%05d", round), 1+round/2%3*700) }

func TestAProgramThatIsToldOfAnEditSeesIt(t *testing.T) {
	meet(t, exactWays, "mkdir d; touch d/rewritten d/replaced d/open", nil, func(m *meeting) {
		m.within.do("held = os.open('d/open', os.O_RDONLY)")
		for round := range *rounds {
			text, isThere := version(round), []string{"True", "False"}[round%2]
			m.outside.do("put('d/rewritten', %q)", text)
			m.within.gives(text, "get('d/rewritten')")
			m.outside.do("replace('d/replaced', %q)", text)
			m.within.gives(fmt.Sprint(len(text), " ", text), "str(os.stat('d/replaced').st_size) + ' ' + get('d/replaced')")
			m.outside.do("put('d/open', %q)", text)
			m.within.gives(text, "os.pread(held, 99999, 0).decode()")
			m.outside.do("put('d/name', '') if %s else os.unlink('d/name')", isThere)
			m.within.gives(isThere, "%s", []string{"os.path.exists('d/name')", "'name' in os.listdir('d')"}[round/2%2])
		}
	})
}

// Here the news comes through the mount itself, so it holds in every mode.
func TestAFileThatAnnouncesAnEditDoesNotOvertakeIt(t *testing.T) {
	meet(t, everyWay, "mkdir d; touch a d/a", nil, func(m *meeting) {
		for round := range *rounds {
			text, name := version(round), []string{"a", "d/a"}[round%2]
			m.within.begin("time.sleep(%d / 1e5)\nwhile not os.path.exists('done%d'): time.sleep(0)\nseen = get(%q)", round%40, round, name)
			m.outside.do("%s(%q, %q); put('done%d', '')", []string{"put", "replace"}[round/2%2], name, text, round)
			if got := m.within.result(); got != "ok" {
				m.t.Fatal(got)
			}
			m.within.gives(text, "seen")
		}
	})
}

func TestNewsByNetworkOrSignalDoesNotOvertakeAnEdit(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	var accepting sync.Mutex
	meet(t, []way{byRun}, "touch f", []string{"--allow-net", listener.Addr().String()}, func(m *meeting) {
		m.within.do("_ = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])")
		accepting.Lock()
		m.within.begin("s = socket.create_connection(('127.0.0.1', %s)); s.send(b'.')", port)
		conn, err := listener.Accept()
		accepting.Unlock()
		must(m.t, err)
		defer conn.Close()
		m.within.result()
		for round := range *rounds {
			m.within.begin("%s and get('f')", []string{"s.recv(1)", "signal.sigwait([signal.SIGUSR1])"}[round%2])
			time.Sleep(time.Millisecond) // or the line's own arrival would do the catching up
			if m.write("f", version(round)); round%2 == 0 {
				_, err = conn.Write([]byte("."))
			} else {
				err = m.within.cmd.Process.Signal(syscall.SIGUSR1)
			}
			if must(m.t, err); m.within.result() != version(round) {
				m.t.Fatalf("round %d read the old bytes", round)
			}
		}
	})
}

func TestRunLeavesTheRestOfAPipe(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		d.host(`seq 3000 | { mirage-mount run -- true; mirage-mount run -- bash -c 'read a; read b; echo $a $b'; wc -l; }
			head -c 9M /dev/zero | mirage-mount run -- wc -c`).ok().prints("1 2\n2998\n9437184\n")
	})
}

func TestAnOpenFileOutlivesItsReplacement(t *testing.T) {
	prepare := "mkdir d; for i in $(seq " + strconv.Itoa(*rounds) + "); do printf 'old %09000d' $i >d/$i; done"
	meet(t, everyWay, prepare, nil, func(m *meeting) {
		for round := 1; round <= *rounds; round++ {
			if round == *rounds/2 {
				m.within.do("_ = [e.stat() for e in os.scandir('d')]") // from here on it knows them from a listing
			}
			m.within.do("f = open('d/%d', 'rb')", round)
			m.outside.do([]string{"replace('d/%d', 'new')", "os.unlink('d/%d')", "os.rename('d/%d', 'moved')"}[round%3], round)
			read := []string{"f.read()", "mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ)[:]"}[round%2]
			m.within.gives(fmt.Sprintf("old %09000d", round), "%s.decode()", read)
		}
	})
}

func TestAWriteThroughALinkOutsideIsSeen(t *testing.T) {
	meet(t, everyWay, "echo >../early; ln ../early early; echo >late", nil, func(m *meeting) {
		m.within.gives("\n\n", "get('early') + get('late')")
		m.outside.do("os.link('late', '../late')")
		for round := range *rounds / 10 {
			for _, name := range []string{"early", "late"} {
				m.outside.do("put('../%s', %q)", name, version(round))
				m.sees(version(round), "get(%q)", name)
			}
		}
	})
}

func TestAWriteStaysOffALinkOutside(t *testing.T) {
	const prepare = "mkdir ../cache; for f in a b c d e; do printf cached >../cache/$f; ln ../cache/$f $f; done"
	meet(t, everyWay, prepare, nil, func(m *meeting) {
		const describe = "[(get('../cache/' + f), os.stat('../cache/' + f).st_mode) for f in 'abcde']"
		before := m.outside.eval(describe)
		m.within.do(`
put('a', 'new')
with open('b', 'a') as f: f.write('+'); f.flush(); f.write('+')
with open('c', 'r+b') as f, mmap.mmap(f.fileno(), 0) as pages: pages[:1] = b'C'; pages.flush()
os.chmod('d', 0o700)
with open('e', 'r+') as f: os.unlink('e'); f.write('gone')`)
		m.within.gives("new cached++ Cached cached", "' '.join(map(get, 'abcd'))")
		m.outside.gives(before, describe)
		if !m.staged {
			m.outside.gives("new cached++ Cached cached", "' '.join(map(get, 'abcd'))")
		}
	})
}

func TestARuleCoversASecondLink(t *testing.T) {
	const prepare = "mkdir d; echo SECRET=1 >.env; ln .env d/copy; echo sum >go.sum; ln go.sum d/sum; echo plain >plain"
	meet(t, everyWay, prepare, []string{"--deny-write", "go.sum"}, func(m *meeting) {
		m.within.gives("ENOENT", "get('d/copy')")
		m.within.gives("['sum']", "os.listdir('d')")
		m.within.gives("EACCES", "put('d/sum', 'changed')")
		m.within.gives("plain\n", "get('plain')")
		m.outside.do("os.link('.env', 'later'); os.link('plain', 'd/.env')")
		m.sees("ENOENT", "get('later')")
		m.sees("ENOENT", "get('plain')")
	})
}

func TestAppendsFromBothSidesStayWhole(t *testing.T) {
	meet(t, sharingWays, "touch log", nil, func(m *meeting) {
		const appendLines = `
fd = os.open('log', os.O_WRONLY | os.O_APPEND)
for i in range(%d):
    line = b'%s' * (i * 37 %% 3000 + 1) + b'\n'
    os.writev(fd, [line[:9], line[9:]]) if i %% 2 else os.write(fd, line)
    time.sleep(0)`
		m.within.begin(appendLines, *rounds*4, "i")
		m.outside.do(appendLines, *rounds*4, "o")
		m.within.result()
		const summary = "(lambda lines: (len(lines), sum(len(set(line)) != 1 for line in lines)))(get('log').splitlines())"
		want := fmt.Sprintf("(%d, 0)", *rounds*8)
		m.outside.gives(want, summary)
		m.sees(want, summary)
	})
}

func TestTheHostCanRunWhatWasJustBuilt(t *testing.T) {
	meet(t, sharingWays, "", nil, func(m *meeting) {
		m.within.do(`
program = open('/bin/true', 'rb').read()
def build(name, mode, then):
    fd = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)
    os.write(fd, program[:5000]); os.write(fd, program[5000:]); os.close(fd)
    then and os.chmod(name, then)`)
		for round := range *rounds {
			name := fmt.Sprint("./p", round)
			m.within.do([]string{"build(%q, 0o755, 0)", "build(%q, 0o555, 0)", "build(%q, 0o644, 0o755)", "build(%q, 0o644, 0)"}[round%4], name)
			m.outside.gives("0", "os.chmod(%[1]q, 0o755) or subprocess.call([%[1]q])", name)
		}
	})
}

func TestARefusedWriteIsNeverSeen(t *testing.T) {
	flags := []string{"--deny-write", "denied", "--ask-write", "asked"}
	meet(t, everyWay, "for f in denied asked; do printf %08192d 0 >$f; done", flags, func(m *meeting) {
		m.within.do(`
def attempt(name, rounds):
    pages = mmap.mmap(os.open(name, os.O_RDONLY), 0, prot=mmap.PROT_READ)
    for _ in range(rounds):
        pages[0]
        try:
            with open(name, 'r+b', buffering=0) as f: f.write(b'X' * 100)
            return 'written'
        except PermissionError:
            if pages[0] != ord('0'): return 'seen'`)
		m.within.do("attempt('denied', %d)", *rounds)
		m.within.do("attempt('asked', %d)", *rounds)
		if m.way != byCachedMount {
			m.within.gives("EACCES", "open('denied', 'r+b')")
		}
	})
}

func TestAPathAsLongAsTheDiskAllows(t *testing.T) {
	meet(t, everyWay, "", nil, func(m *meeting) {
		m.within.do("deep = '/'.join(['d' * 200] * 20); os.makedirs(deep); longest = deep + '/' + 'f' * (4094 - len(deep)); put(longest, 'long')")
		m.within.gives("long", "get(longest)")
		m.within.gives("ENAMETOOLONG", "put(longest + 'f', '')")
		m.within.do("top = os.getcwd(); os.chdir(deep); os.makedirs(deep); put(longest, 'longer')")
		m.within.gives("longer", "get(longest)")
		m.within.gives("0", "os.chdir(top) or subprocess.call(['rm', '-r', 'd' * 200])")
	})
}

func TestAFileWithoutANameCanGetOne(t *testing.T) {
	meet(t, everyWay, "mkdir d; touch d/taken", []string{"--deny-write", "d/denied"}, func(m *meeting) {
		m.within.do(`
fd, own = os.open('d', os.O_TMPFILE | os.O_RDWR, 0o640), os.open('/proc/self/fd', os.O_PATH)
os.write(fd, b'first')
def name(new): os.link(str(fd), new, src_dir_fd=own, follow_symlinks=True)`)
		m.within.gives("0", "os.fstat(fd).st_nlink")
		m.outside.gives("['taken']", "os.listdir('d')")
		m.within.gives("EEXIST", "name('d/taken')")
		m.within.gives("EACCES", "name('d/denied')")
		m.within.gives("first", "name('d/new') or get('d/new')")
		m.within.gives("first, then more", "os.write(fd, b', then more') and get('d/new')")
		m.within.do("name('d/second')")
		m.within.gives("(2, '0o100640')", "os.stat('d/second').st_nlink, oct(os.stat('d/new').st_mode)")
		m.within.gives("['new', 'second', 'taken']", "sorted(os.listdir('d'))")
	})
}

func TestAFileThatIsOpenedAsTheHostRemovesItCanBeRead(t *testing.T) {
	meet(t, []way{byRun, byStagedRun, byCachedMount}, "", nil, func(m *meeting) {
		m.within.begin(`
while not os.path.exists('done'):
    try: fd = os.open('brief', os.O_RDONLY)
    except FileNotFoundError: continue
    os.pread(fd, 1, 0); os.close(fd)`)
		m.outside.do("for _ in range(%d): put('brief', 'text'); os.unlink('brief')\nput('done', '')", 20**rounds)
		if got := m.within.result(); got != "ok" {
			m.t.Error(got)
		}
	})
}

// One mount that cannot be watched would make every read under run a request.
func TestRunIsCachedByDefault(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		d.host("git init -q; mkdir -p ~/.claude/skills ~/.local/bin; echo {} >~/.claude/settings.json; touch ~/.gitconfig").ok()
		d.start("echo ready; read", "--preset", "claude")
		d.start("echo ready; read", "--stage", "--name", "staged")
		d.host("mirage-mount status | grep -c '^ *mode  *cached'").ok().prints("2\n")
	})
}

func TestALinkStaysHiddenWhenTheHostSavesByRename(t *testing.T) {
	meet(t, everyWay, "mkdir d e; echo SECRET=1 >.env; ln .env d/copy; echo SECRET=2 >e/.env; ln e/.env unseen", nil, func(m *meeting) {
		m.within.gives("[][]", "str(os.listdir('d')) + str(os.listdir('e'))")
		m.outside.do("replace('.env', 'SECRET=3'); replace('e/.env', 'SECRET=4'); put('d/new', '')")
		m.sees("['new']", "os.listdir('d')")
		m.within.gives("ENOENT", "get('d/copy')")
		m.within.gives("ENOENT", "get('unseen')")
		m.outside.do("os.unlink('d/copy'); put('d/copy', 'plain')")
		m.sees("plain", "get('d/copy')")
	})
}

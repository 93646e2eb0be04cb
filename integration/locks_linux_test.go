package integration

import (
	"fmt"
	"strconv"
	"testing"
)

// lockers defines lock(kind, fd, how), for the kinds in lockKinds.
const lockers = `
def lock(kind, fd, how):
    if kind != 'ofd': return getattr(fcntl, kind)(fd, how)
    mode = {fcntl.LOCK_SH: fcntl.F_RDLCK, fcntl.LOCK_EX: fcntl.F_WRLCK, fcntl.LOCK_UN: fcntl.F_UNLCK}[how & ~fcntl.LOCK_NB]
    fcntl.fcntl(fd, fcntl.F_OFD_SETLK if how & fcntl.LOCK_NB else fcntl.F_OFD_SETLKW, struct.pack('hhqqi4x', mode, 0, 0, 0, 0))
SH, EX, UN, NB = fcntl.LOCK_SH, fcntl.LOCK_EX, fcntl.LOCK_UN, fcntl.LOCK_NB
def holder(kind):
    ready, tell = os.pipe()
    pid = os.fork()
    if pid == 0: lock(kind, os.open('f', os.O_RDWR), EX); os.write(tell, b'.'); time.sleep(300); os._exit(0)
    os.read(ready, 1)
    return pid
fd = os.open('f', os.O_RDWR)`

var lockKinds = []string{"flock", "lockf", "ofd"}

func meetToLock(t *testing.T, ways []way, test func(*meeting)) {
	meet(t, ways, "printf 0 >f", nil, func(m *meeting) {
		m.outside.do("%s", lockers)
		m.within.do("%s", lockers)
		test(m)
	})
}

func TestLocksHoldAcrossTheSides(t *testing.T) {
	meetToLock(t, everyWay, func(m *meeting) {
		for _, kind := range lockKinds {
			for _, sides := range [][2]*side{{m.outside, m.within}, {m.within, m.outside}} {
				first, second := sides[0], sides[1]
				first.do("lock(%q, fd, SH)", kind)
				second.gives("EAGAIN", "lock(%q, fd, EX | NB)", kind)
				second.do("lock(%[1]q, fd, SH | NB); lock(%[1]q, fd, UN)", kind)
				first.do("lock(%q, fd, EX | NB)", kind)
				second.gives("EAGAIN", "lock(%q, fd, SH | NB)", kind)

				second.begin("lock(%q, fd, EX)", kind)
				first.do("os.close(fd); fd = os.open('f', os.O_RDWR)")
				if got := second.result(); got != "ok" {
					m.t.Fatalf("%s after a close: %s", kind, got)
				}
				second.do("lock(%q, fd, UN)", kind)

				first.do("child = holder(%q)", kind)
				first.gives("EAGAIN", "lock(%q, fd, SH | NB)", kind)
				second.gives("EAGAIN", "lock(%q, fd, SH | NB)", kind)
				first.do("os.kill(child, 9); os.waitpid(child, 0)")
				second.do("lock(%[1]q, fd, EX); lock(%[1]q, fd, UN)", kind)
			}
		}
	})
}

func TestLocksBehaveAsOnADisk(t *testing.T) {
	meetToLock(t, everyWay, func(m *meeting) {
		const probe = "struct.unpack('hhqqi4x', fcntl.fcntl(fd, fcntl.F_GETLK, struct.pack('hhqqi4x', fcntl.F_WRLCK, 0, %d, 1, 0)))[:4]"
		m.within.do("fcntl.lockf(fd, EX, 30, 0); fcntl.lockf(fd, UN, 10, 10); fcntl.lockf(fd, SH, 5, 25)")
		m.outside.gives("(1, 0, 0, 10)", probe, 9)
		m.outside.gives("(0, 0, 25, 5)", probe, 25)
		m.outside.do("fcntl.lockf(fd, EX | NB, 10, 10)")
		m.within.gives("(1, 0, 10, 10)", probe, 15)

		// A signal ends a wait, and a lock that flock(1) takes belongs to its shell's descriptor.
		m.outside.do("lock('flock', fd, EX)")
		m.within.gives("1", "subprocess.call(['flock', '-w', '0.05', 'f', 'true'])")
		m.outside.do("lock('flock', fd, UN)")
		m.within.gives("0", "subprocess.call(['flock', str(fd)], pass_fds=[fd]) or time.sleep(0.05) or 0")
		m.outside.gives("EAGAIN", "lock('flock', fd, SH | NB)")

		m.within.do("lock('flock', os.open('.', os.O_RDONLY), EX | NB)")
		m.within.do("gone = os.open('gone', os.O_RDWR | os.O_CREAT, 0o400); os.unlink('gone'); lock('lockf', gone, EX | NB)")
		m.within.do(`
fcntl.lockf(fd, EX, 1, 100)
ready, tell = os.pipe()
def cross(first, second):
    try: fcntl.lockf(fd, EX, 1, second); return 0
    except OSError as e: fcntl.lockf(fd, UN, 1, first); return e.errno
child = os.fork()
if child == 0: fcntl.lockf(fd, EX, 1, 101); os.write(tell, b'.'); os._exit(cross(101, 100))
os.read(ready, 1)`)
		m.within.gives("EDEADLOCK", "errno.errorcode[cross(100, 101) + (os.waitpid(child, 0)[1] >> 8)]")
	})
}

func TestACounterUnderALockLosesNothing(t *testing.T) {
	meetToLock(t, sharingWays, func(m *meeting) {
		const count = `
for i in range(%d):
    lock(%q, fd, EX)
    os.pwrite(fd, b'%%d' %% (int(os.pread(fd, 20, 0)) + 1), 0)
    lock(%[2]q, fd, UN); time.sleep(0.0001)`
		for _, kind := range lockKinds {
			m.within.begin(count, *rounds, kind)
			m.outside.do(count, *rounds, kind)
			m.within.result()
		}
		m.outside.gives(strconv.Itoa(*rounds*2*len(lockKinds)), "get('f')")
	})
}

// commits adds rows one by one, on a connection of their own or on one for all. It tries again when the
// database is locked, and any other error is its result.
const commits = `
def commit(side, count, reconnect):
    db = None
    for i in range(count):
        while True:
            try:
                db = db or sqlite3.connect('db', timeout=0, isolation_level=None)
                db.execute('pragma synchronous=off')
                db.execute('insert into t values (?, ?, zeroblob(300))', (side, i))
                break
            except sqlite3.OperationalError as e:
                if 'database is locked' not in str(e): raise
                time.sleep(0.001)
        if reconnect: db.close(); db = None
        time.sleep(0.0005)
    db and db.close()
def audit():
    db = sqlite3.connect('db', timeout=60)
    try: return db.execute('pragma integrity_check').fetchone() + db.execute('select count(*) from t').fetchone()
    finally: db.close()`

func TestSQLiteFromBothSidesLosesNoCommit(t *testing.T) {
	t.Parallel()
	for _, journal := range []string{"delete", "wal"} {
		t.Run(journal, func(t *testing.T) {
			meet(t, sharingWays, "", nil, func(m *meeting) {
				m.outside.do("%s", commits)
				m.within.do("%s", commits)
				m.within.do("db = sqlite3.connect('db'); db.executescript('pragma journal_mode=%s; create table t(side, n, pad)'); db.close()", journal)
				for i, reconnect := range []string{"True", "False"} {
					m.within.begin("commit('in', %d, %s)", *rounds/2, reconnect)
					m.outside.do("commit('out', %d, %s)", *rounds/2, reconnect)
					if got := m.within.result(); got != "ok" {
						m.t.Fatal(got)
					}
					want := fmt.Sprintf("('ok', %d)", (i+1)*2*(*rounds/2))
					m.outside.gives(want, "audit()")
					m.within.gives(want, "audit()")
				}
			})
		})
	}
}

func TestOneSideAtATimeHasAWALDatabase(t *testing.T) {
	meet(t, everyWay, "", nil, func(m *meeting) {
		const open = "db = sqlite3.connect('db', timeout=0, isolation_level=None); db.execute('select * from t').fetchall()"
		m.outside.do("db = sqlite3.connect('db'); db.executescript('pragma journal_mode=wal; create table t(n)')")
		m.within.gives("database is locked", open)
		m.outside.do("db.close()")
		m.within.do(open + "; db.execute('insert into t values (1)')")
		m.outside.gives("database is locked", open)
		m.within.do("db.execute('insert into t values (2)'); db.close()")
		m.outside.do(open)
		if !m.staged {
			m.outside.gives("[(1,), (2,)]", "db.execute('select * from t').fetchall()")
		}
	})
}

package integration

import "testing"

// database defines connect(), and rows(), which has a connection of its own.
const database = `
def connect(): return sqlite3.connect('db', timeout=0, isolation_level=None)
def rows():
    db = connect()
    try: return [n for n, in db.execute('select n from t')]
    finally: db.close()
def run(script):
    db = connect(); db.executescript(script); db.close()
def die(script):
    if os.fork() == 0: db = connect(); db.executescript(script); os._exit(0)
    os.wait()`

func meetOverAStagedDatabase(t *testing.T, journal string, test func(*meeting)) {
	meet(t, []way{byStagedRun}, "", nil, func(m *meeting) {
		m.outside.do("%s", database)
		m.within.do("%s", database)
		m.outside.do("run('pragma journal_mode=%s; create table t(n); insert into t values (1)')", journal)
		test(m)
	})
}

func TestTheHostsJournalStaysOffAStagedDatabase(t *testing.T) {
	meetOverAStagedDatabase(t, "delete", func(m *meeting) {
		m.within.do("run('insert into t values (2)')")
		m.outside.do("db = connect(); db.executescript('pragma synchronous=off; begin; insert into t values (3)')")
		m.within.gives("[1, 2]", "rows()")
		m.within.gives("['db']", "[name for name in os.listdir() if name.startswith('db')]")
		m.outside.do("db.commit()")
		m.within.gives("[1, 2]", "rows()")
	})
}

func TestADatabaseAndItsLogAreStagedAsOne(t *testing.T) {
	meetOverAStagedDatabase(t, "wal", func(m *meeting) {
		m.within.gives("[1]", "rows()")
		m.outside.do("die('insert into t values (2)')")
		m.within.do("die('insert into t values (3)')")
		m.outside.comesTo("ok", "run('delete from t; create table other(n); vacuum')")
		m.within.gives("[1, 2, 3]", "rows()")
		m.outside.do("db = connect(); _ = db.execute('insert into t values (4)')")
		m.within.gives("[1, 2, 3]", "rows()")
	})
}

func TestADatabaseInUseIsAConflict(t *testing.T) {
	meetOverAStagedDatabase(t, "wal", func(m *meeting) {
		m.within.do("run('insert into t values (2)')")
		m.outside.comesTo("ok", "db = connect(); _ = db.execute('select * from t').fetchall()")
		m.host("! mirage-mount apply").ok().tells("db")
		m.outside.do("db.close(); die('insert into t values (3)')")
		m.host("! mirage-mount apply && mirage-mount apply --force").ok()
		m.outside.gives("[1, 2]", "rows()")

		m.outside.do("db = connect(); _ = db.execute('select * from t').fetchall()")
		m.host("! mirage-mount undo").ok().tells("db")
		m.outside.do("db.close(); die('insert into t values (4)')")
		m.host("! mirage-mount undo && mirage-mount undo --force").ok()
		m.outside.gives("[1, 3]", "rows()")
		m.within.gives("[1, 2, 4]", "rows()")
	})
}

func TestADatabaseIsAppliedWithItsLog(t *testing.T) {
	meetOverAStagedDatabase(t, "wal", func(m *meeting) {
		m.within.do("die('insert into t values (2)'); put('other', ''); put('notes', 'text')")
		m.outside.do("put('notes-journal', 'of no database')")
		m.within.gives("of no database", "get('notes-journal')")
		m.host("mirage-mount apply other notes; until mirage-mount apply db-shm; do sleep 0.01; done").ok()
		m.outside.gives("[1, 2]", "rows()")
		m.outside.gives("of no database", "get('notes-journal')")
	})
}

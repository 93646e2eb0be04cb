package vfs

import "github.com/mirage-mount/mirage-mount/internal/base/sqlitefile"

// The users of an SQLite database with a write-ahead log share an index of it through a mapping, and the
// mount's pages of that are not the host's. So one side at a time has such a database: each connection
// keeps a shared lock, which towards the host is made exclusive, and the other side finds it "locked".

// sqliteRange is where every connection has a lock. That of the index serves for a database whose
// header is encrypted.
func (l *lockedFile) sqliteRange() lockRange {
	const indexInUse = 128
	if l.isSQLiteIndex {
		return lockRange{indexInUse, indexInUse, exclusive}
	}
	return lockRange{sqlitefile.LockStart, sqlitefile.LockStart + sqlitefile.LockLength - 1, exclusive}
}

// guardSQLite shuts the host out of a database that is in use here, or lets it in again.
func (l *lockedFile) guardSQLite() error {
	needed := l.isWALInUse()
	if needed == l.shutsOutHost {
		return nil
	}
	l.shutsOutHost = needed
	return l.mirror(l.sqliteRange())
}

func (l *lockedFile) isWALInUse() bool {
	if l.isFlock {
		return false
	}
	mode := unlocked
	for _, owner := range l.owners {
		mode = max(mode, strongest(owner.ranges, l.sqliteRange()))
	}
	if mode == unlocked || l.isSQLiteIndex {
		return mode != unlocked
	}
	return sqlitefile.HasLog(l.host)
}

package stage

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/sqlitefile"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// SQLite plays any journal or log that it finds beside a database into it. So the two are staged as one:
// the first change to either copies all that the base has of them, and side files that the base gets
// afterwards do not show. A partial stage is not asked about names that it does not keep, and is left out.

// isSQLite reports whether a node, which may be nil, holds a database or a side file.
func (s *FS) isSQLite(n *node) bool {
	if n == nil || !n.Mode.IsRegular() {
		return false
	}
	var content io.ReaderAt = n.file
	if n.file == nil {
		opened, err := s.openContent(n)
		if err != nil {
			return false
		}
		defer opened.Close()
		content = opened
	}
	return sqlitefile.Recognises(content)
}

// isSQLiteInBase is isSQLite for what the base has under a name of a directory, shown or not.
func (s *FS) isSQLiteInBase(dir *node, name string) bool {
	origin := path.Join(string(dir.Origin), name)
	attr, err := s.baseAttr(origin)
	return err == nil && s.isSQLite(&node{meta: meta{Origin: text(origin), Mode: attr.Mode}})
}

// isDatabase reports whether the files of that name in a directory are SQLite's, in the stage or in the base.
func (s *FS) isDatabase(dir *node, database string) bool {
	return slices.ContainsFunc(append([]string{database}, sqlitefile.Sides(database)...), func(name string) bool {
		return s.isSQLite(dir.children[name]) || dir.Origin != "" && s.isSQLiteInBase(dir, name)
	})
}

// isForeignSide reports whether a name that the stage has no entry for lies beside a staged database.
func (s *FS) isForeignSide(dir *node, name string) bool {
	database, isSide := sqlitefile.DatabaseOf(name)
	if !isSide || s.partial {
		return false
	}
	staged := dir.children[database]
	return staged != nil && staged.Mode.IsRegular() && s.isDatabase(dir, database)
}

// takeSides precedes the staging of a file under a name of a directory. If that is a database's, it copies
// the side files that still show from the base.
func (s *FS) takeSides(dir *node, database string) error {
	if s.partial || dir.Origin == "" {
		return nil
	}
	var shown []*node
	for _, name := range sqlitefile.Sides(database) {
		if _, staged := dir.children[name]; staged || len(name) > backend.MaxName {
			continue
		}
		side, err := s.child(dir, name)
		if err != nil {
			return err
		}
		if side != nil && side.Mode.IsRegular() {
			shown = append(shown, side)
		}
	}
	if len(shown) == 0 || !s.isDatabase(dir, database) {
		return nil
	}
	for _, side := range shown {
		if _, err := s.own(side, everything); err != nil && !isAbsent(err) {
			return err
		}
	}
	return nil
}

// takeSidesOf is takeSides for a file of the base that is about to be copied.
func (s *FS) takeSidesOf(n *node) error {
	if _, isSide := sqlitefile.DatabaseOf(string(n.Origin)); isSide || n.Own || n.placed || !n.Mode.IsRegular() {
		return nil
	}
	parent, name := backend.Split(string(n.Origin))
	dir := s.dirs[text(parent)]
	if dir == nil {
		dir = &node{meta: meta{Origin: text(parent)}}
	}
	return s.takeSides(dir, name)
}

// takeSidesAt is takeSides for a file that is about to take a place. Most places never had a file.
func (s *FS) takeSidesAt(at place) error {
	if _, staged := at.dir.children[at.name]; at.node == nil && !staged {
		return nil
	}
	return s.takeSides(at.dir, at.name)
}

// takeDatabase precedes the first write through f. If that goes to a journal or a log, it copies the
// database that it is meant for. A mere reader also makes a log and an index, and goes on seeing the base's.
func (f *file) takeDatabase() error {
	database, isSide := sqlitefile.DatabaseOf(backend.Clean(f.name))
	if !isSide || strings.HasSuffix(f.name, sqlitefile.Index) || f.fs.partial || f.hasDatabase.Load() {
		return nil
	}
	err := f.fs.changing(func() error {
		at, err := f.fs.locate(database)
		if err != nil || at.node == nil || at.node.Own || !at.node.Mode.IsRegular() || !f.fs.isDatabase(at.dir, at.name) {
			return err
		}
		_, err = f.fs.own(at.node, everything)
		return err
	})
	if err != nil && !isAbsent(err) {
		return backend.PathError("write", f.name, err)
	}
	f.hasDatabase.Store(true)
	return nil
}

// keepDatabases keeps the other files of each database that has a file among the kept ones.
func (p *plan) keepDatabases(kept []string) error {
	for _, name := range kept {
		database, isSide := sqlitefile.DatabaseOf(name)
		if p.partial || !isSide && !p.hasSide(name) {
			continue
		}
		at, err := p.locate(database)
		if err != nil || at.node == nil || !at.node.Mode.IsRegular() || !p.isDatabase(at.dir, at.name) {
			continue
		}
		for _, member := range append(sqlitefile.Sides(database), database) {
			if err := p.keepUnchanged(member); err != nil {
				return backend.PathError("keep", member, err)
			}
		}
	}
	return nil
}

func (p *plan) hasSide(name string) bool {
	return slices.ContainsFunc(sqlitefile.Sides(name), func(side string) bool {
		_, err := p.find(side)
		return err == nil
	})
}

// keepUnchanged keeps a file that shows and is not kept yet, and so is as the base has it.
func (p *plan) keepUnchanged(name string) error {
	n, err := p.find(name)
	if _, done := p.at[name]; done || err != nil || !n.Mode.IsRegular() {
		return nil //nolint:nilerr // there is nothing to keep
	}
	if err := p.keep(name); err != nil {
		return err
	}
	before, err := p.before(name)
	if _, stamped := p.next.Stamps[text(name)]; before != nil && !stamped {
		p.next.Stamps[text(name)] = stampOf(*before)
	}
	return err
}

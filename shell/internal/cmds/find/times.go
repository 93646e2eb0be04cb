package find

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const day = 24 * time.Hour

// timeOf returns the time that a letter stands for: a, c, or else that of the last change of content.
func timeOf(attr mounts.Attr, letter byte) time.Time {
	switch letter {
	case 'a', 'A':
		return attr.Atime
	case 'c', 'C':
		return attr.Ctime
	}
	return attr.Mtime
}

func (f *finder) timeTest(t *term) (predicate, error) {
	switch t.name {
	case "-atime", "-ctime", "-mtime":
		origin := f.today
		if strings.HasPrefix(t.args[0], "-") {
			origin = origin.Add(day - time.Second)
		}
		return ageTest(t, origin, day)
	case "-amin", "-cmin", "-mmin":
		return ageTest(t, f.today.Add(day), time.Minute)
	case "-newer":
		return f.newerTest('m', 'm', t.args[0])
	case "-anewer", "-cnewer":
		return f.newerTest(t.name[1], 'm', t.args[0])
	}
	if isNewerXY(t.name) {
		return f.newerTest(t.name[6], t.name[7], t.args[0])
	}
	return nil, nil
}

// ageTest compares with the time that lies a number of units before origin.
func ageTest(t *term, origin time.Time, unit time.Duration) (predicate, error) {
	sign, text := cutSign(t.args[0])
	count, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(count) {
		return nil, invalidArgument(t)
	}
	return func(n *walk.Node) bool {
		newerBy := timeOf(n.Attr, t.name[1]).Sub(origin).Seconds() + count*unit.Seconds()
		if sign == 0 {
			return 0 < newerBy && newerBy <= unit.Seconds()
		}
		return cmp.Compare(0, newerBy) == sign
	}, nil
}

func (f *finder) newerTest(own, other byte, arg string) (predicate, error) {
	var limit time.Time
	if other == 't' {
		var err error
		if limit, err = datetime.Parse(arg, f.now); err != nil {
			return nil, job.Fatalf("I cannot figure out how to interpret %s as a date or time", job.Curly(arg))
		}
	} else {
		attr, err := f.reference(arg)
		if err != nil {
			return nil, err
		}
		limit = timeOf(attr, other)
	}
	return func(n *walk.Node) bool { return timeOf(n.Attr, own).After(limit) }, nil
}

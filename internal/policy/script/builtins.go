package script

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"syscall"

	"github.com/spf13/afero"
	"go.starlark.net/starlark"

	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	maxRead     = 16 << 20
	maxCounters = 100_000
)

type builtinFunc = func(*starlark.Thread, *starlark.Builtin, starlark.Tuple, []starlark.Tuple) (starlark.Value, error)

// ofName makes a function of one text.
func ofName(name string, call func(string) (starlark.Value, error)) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		var argument string
		if err := starlark.UnpackPositionalArgs(name, args, named, 1, &argument); err != nil {
			return nil, err
		}
		return call(argument)
	})
}

// filesValue is ctx.vfs. A file that cannot be looked at is an error, and not taken for missing.
func filesValue(files afero.Fs) starlark.Value {
	test := func(name string, holds func(fs.FileInfo) bool) *starlark.Builtin {
		return ofName(name, func(path string) (starlark.Value, error) {
			info, err := files.Stat(path)
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
				return starlark.False, nil
			}
			return flag(err == nil && holds(info)), err
		})
	}
	return record(fields{
		"exists":  test("exists", func(fs.FileInfo) bool { return true }),
		"is_dir":  test("is_dir", fs.FileInfo.IsDir),
		"is_file": test("is_file", func(info fs.FileInfo) bool { return info.Mode().IsRegular() }),
		"readdir": ofName("readdir", func(path string) (starlark.Value, error) {
			infos, err := afero.ReadDir(files, path)
			return listOf(infos, func(info fs.FileInfo) starlark.Value { return text(info.Name()) }), err
		}),
		"read": starlark.NewBuiltin("read", readFrom(files)),
	})
}

func readFrom(files afero.Fs) builtinFunc {
	return func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		path, limit := "", int64(maxRead+1)
		if err := starlark.UnpackArgs("read", args, named, "path", &path, "limit?", &limit); err != nil {
			return nil, err
		}
		file, err := files.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, min(limit, maxRead+1)))
		if len(data) > maxRead {
			return nil, fmt.Errorf("read: %s is over %d bytes: read its start with limit=", path, maxRead)
		}
		return text(data), err
	}
}

func sessionValue(session policy.Session) starlark.Value {
	if session == nil {
		return starlark.None
	}
	return record(fields{
		"profile": text(session.Profile()), "cwd": text(session.Dir()),
		"get": ofName("get", func(name string) (starlark.Value, error) {
			if value, ok := session.Lookup(name); ok {
				return text(value), nil
			}
			return starlark.None, nil
		}),
	})
}

// counters is all the state that a script can keep from one call to the next.
type counters struct {
	mu     sync.Mutex
	totals map[counter]int64
}

type counter struct{ session, name string }

// builtin is ctx.count(name, by=0), which adds to one of the session's counters and returns it.
func (c *counters) builtin(session string) *starlark.Builtin {
	return starlark.NewBuiltin("count", func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		key, by := counter{session: session}, int64(0)
		if err := starlark.UnpackArgs("count", args, named, "name", &key.name, "by?", &by); err != nil {
			return nil, err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		total, known := c.totals[key]
		switch {
		case by == 0:
			return starlark.MakeInt64(total), nil
		case !known && len(c.totals) >= maxCounters:
			return nil, fmt.Errorf("count: the script already has %d counters", maxCounters)
		case c.totals == nil:
			c.totals = map[counter]int64{}
		}
		c.totals[key] += by
		return starlark.MakeInt64(total + by), nil
	})
}

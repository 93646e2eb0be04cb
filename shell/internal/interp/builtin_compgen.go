package interp

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
)

// builtinCompgen has the part of compgen that scripts use: to test a glob, and to list names.
func builtinCompgen(c *builtinCall) int {
	args, ok := c.options("a d e f v A= G=")
	if !ok {
		return 2
	}
	prefix := ""
	if len(args.Operands) > 0 {
		prefix = args.Operands[0]
	}
	var found []string
	for _, option := range args.Options {
		if option.Name == "G" {
			found = append(found, c.sh.existing(option.Value)...)
			continue
		}
		names, known := c.sh.completions(completionKind(option), prefix)
		if !known {
			return c.usage("-A %s is not supported", option.Value)
		}
		found = append(found, slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })...)
	}
	if len(found) == 0 {
		return statusOf(len(args.Options) == 0)
	}
	return c.print(strings.Join(found, "\n") + "\n")
}

func completionKind(option getopt.Option) string {
	kinds := map[string]string{"A": option.Value, "a": "alias", "d": "directory", "e": "export", "f": "file", "v": "variable"}
	return kinds[option.Name]
}

// completions lists the names of a kind. Files are those of the directory that prefix names.
func (sh *shell) completions(kind, prefix string) (names []string, known bool) {
	switch kind {
	case "alias":
		return slices.Sorted(maps.Keys(sh.aliases)), true
	case "function":
		return slices.Sorted(maps.Keys(sh.funcs)), true
	case "variable", "export":
		return slices.DeleteFunc(sh.variableNames(), func(name string) bool {
			return !sh.vars[name].isSet() || kind == "export" && !sh.vars[name].is(Exported)
		}), true
	case "file", "directory":
		g := globber{sh: sh, files: sh.files()}
		dir, _ := path.Split(prefix)
		for _, entry := range g.list(dir) {
			if kind == "file" || g.isDir(dir+entry.Name) {
				names = append(names, dir+entry.Name)
			}
		}
		return names, true
	}
	return nil, false
}

// existing returns the files that a glob matches, even one without a wildcard.
func (sh *shell) existing(glob string) []string {
	if matches, isPattern := sh.glob(glob); isPattern {
		return matches
	}
	name, _ := sh.compile(glob, sh.opts.extglob, false).Literal()
	if _, err := sh.files().Lstat(name); err != nil {
		return nil
	}
	return []string{name}
}

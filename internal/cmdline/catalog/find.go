package catalog

import (
	"slices"
	"strings"
)

// findTests lists the primaries that take a value which is no file.
const findTests = "-amin -atime -cmin -ctime -context -fstype -gid -group -ilname -iname -inum -ipath -iregex -iwholename -links -lname " +
	"-maxdepth -mindepth -mmin -mtime -name -path -perm -printf -regex -regextype -size -type -uid -used -user -wholename -xtype"

func find(c *call) {
	words, follows := c.args, false
	for len(words) > 0 && (oneOf(words[0], "-H -L -P -E -x --") || strings.HasPrefix(words[0], "-O")) {
		follows = oneOf(words[0], "-H -L") || follows && words[0] != "-P"
		words = words[1:]
	}
	end := slices.IndexFunc(words, func(w string) bool { return len(w) > 1 && w[0] == '-' || w == "(" || w == "!" })
	if end < 0 {
		end = len(words)
	}
	roots, e := orDot(words[:end]), findExpression{follows: follows}
	e.read(words[end:])

	use := Look
	if e.deletes {
		use = Write | Guessed // it decides file by file
	} else if len(e.commands) > 0 {
		use = Read | Guessed
	}
	c.Walks, c.rehearsal = true, false // an option of the command that it runs is none of its own
	c.add(use|when(!e.follows, NoFollow), roots...)
	for _, f := range e.files {
		c.add(f.Use|when(f.Use == Look && !e.follows, NoFollow), f.Path)
	}
	var found []string
	for _, root := range roots {
		if e.follows {
			root = Unknown
		}
		found = append(found, beneath(root, e.name+"*"))
	}
	if len(e.commands) == 0 && !slices.Contains(words, "-printf") {
		c.Lists = found
	}
	if e.deletes {
		c.harm("find -delete", deletesFiles, found...)
	}
	for _, argv := range e.commands {
		c.Runs = append(c.Runs, Run{Argv: argv, Placeholder: "{}", From: found})
	}
	if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, Unknown) }) {
		c.Traits &^= Pure
	}
}

type findExpression struct {
	follows, deletes bool
	// name is set if only files of some name or age are chosen.
	name     string
	files    []File
	commands [][]string
}

func (e *findExpression) read(words []string) {
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case word == "-delete":
			e.deletes = true
		case word == "-follow":
			e.follows = true
		case i+1 == len(words):
		case oneOf(word, "-exec -execdir -ok -okdir"):
			start := i + 1
			for i = start; i < len(words) && words[i] != ";" && (words[i] != "+" || words[i-1] != "{}"); {
				i++
			}
			if i > start {
				e.commands = append(e.commands, words[start:i])
			}
		case oneOf(word, "-fprint -fprint0 -fprintf -fls"):
			i++
			e.files = append(e.files, File{words[i], Write})
		case word == "-files0-from":
			i++
			e.files, e.follows = append(e.files, File{words[i], Read}), true
		case word == "-samefile" || strings.HasPrefix(word, "-") && strings.Contains(word, "newer") && !strings.HasSuffix(word, "t"):
			i++
			e.files = append(e.files, File{words[i], Look})
		case oneOf(word, "-name -iname -mtime -mmin -atime"):
			i++
			e.name = "?"
		case oneOf(word, findTests) || strings.HasPrefix(word, "-newer"):
			i++
		}
	}
}

func fd(c *call) {
	if i := slices.IndexFunc(c.args, func(word string) bool { return oneOf(word, "-x --exec -X --exec-batch") }); i >= 0 && i+1 < len(c.args) {
		argv := c.args[i+1:]
		if end := slices.Index(argv, ";"); end > 0 {
			argv = argv[:end]
		}
		c.Runs = append(c.Runs, Run{Argv: argv, Placeholder: "{}", Appends: true})
	}
}

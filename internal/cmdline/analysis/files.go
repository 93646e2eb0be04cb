package analysis

import (
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
)

// addFile notes a file that a command names, and what is dangerous about that.
func (w *walker) addFile(c *Command, f catalog.File) {
	names, _ := w.paths(f.Path)
	for _, word := range w.turns(f.Path) {
		inTurn, _ := w.paths(word)
		names = append(names, inTurn...)
	}
	if f.Use.Has(catalog.Perhaps) {
		names = slices.DeleteFunc(names, func(name string) bool { return !w.mayBeDir(path.Dir(name)) })
	}
	for _, name := range names {
		switch {
		case f.Use.Has(catalog.Write):
			w.judgeWrite(c, name, f)
		case f.Use.Has(catalog.Read):
			c.judgeRead(name, f.Use)
		}
	}
	switch {
	case w.elsewhere:
	case f.Use.Has(catalog.Write):
		if c.Writes = append(c.Writes, names...); f.Use.Has(catalog.Subtree) {
			c.Trees = append(c.Trees, names...)
		}
	case f.Use.Has(catalog.Read):
		c.Reads = append(c.Reads, names...)
	default:
		c.Looks = append(c.Looks, names...)
	}
}

// mayBeDir also allows for a directory that an earlier command of the line has made.
func (w *walker) mayBeDir(name string) bool {
	earlier := w.line.Commands[:max(0, len(w.line.Commands)-1)]
	changes := func(c *Command) bool { return c.Risk > Low }
	return w.place.IsDir == nil || w.repeats || strings.ContainsAny(name, "*?[") || slices.ContainsFunc(earlier, changes) || w.place.IsDir(name)
}

func (w *walker) judgeWrite(c *Command, name string, f catalog.File) {
	switch what := Protected(w.place.Neutral(name)); {
	case isDisk(name):
		c.forbid("> "+name, "it writes to a raw disk")
	case name == "/etc/passwd" || name == "/etc/shadow":
		c.forbid("> "+name, "it overwrites the system's accounts")
	case strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/"):
		c.warn(name, "it opens a network connection")
	case what != "" && !w.isScratch(name):
		c.warn(name, "it changes "+what)
	case f.Use.Has(catalog.Subtree) && (name == w.homeDir() || name == "/"):
		c.warn(name, "it takes away the home directory")
	}
}

func (c *Command) judgeRead(name string, use catalog.Use) {
	switch what := Secret(name); {
	case oneOf(c.Program(), "curl wget nc ncat scp") && (name == "/etc/passwd" || name == "/etc/shadow"):
		c.forbid(c.Program()+" "+name, "it sends the system's accounts away")
	case strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/"):
		c.warn(name, "it opens a network connection")
	case what != "" && !use.Has(catalog.Credential):
		c.warn(name, "it reads "+what)
	}
}

// judgeLoss finds the files that are lost because of where a harmless command stands.
func (w *walker) judgeLoss(c *Command, f catalog.File) {
	name := w.likeliest(f.Path)
	removes := oneOf(c.Program(), "rm unlink") && !f.Use.Has(catalog.Guessed) && !w.isScratch(f.Path)
	switch {
	case f.Use == catalog.Read && name != "" && slices.Contains(c.Outputs, name):
		c.warn("FILE > FILE", "it overwrites the file that it reads")
	case removes && w.repeats && strings.HasPrefix(f.Path, unknown) && !strings.HasPrefix(f.Path, catalog.Filled):
		c.warn("rm LIST", "it deletes files that are known only at run time")
	case removes && !w.elsewhere && w.isKeptOutside(name):
		c.warn("rm", "it deletes a file outside the project")
	}
}

// isKeptOutside is true where a user or a service keeps files that the project's history cannot bring back.
func (w *walker) isKeptOutside(name string) bool {
	if name == "" || w.place.Project == "" || posix.Holds(w.place.Project, name) {
		return false
	}
	return slices.ContainsFunc([]string{w.homeDir(), "/var/lib", "/var/backups"}, func(dir string) bool { return posix.Holds(dir, name) })
}

// addHarms notes what a command destroys, unless that is only scratch files.
func (w *walker) addHarms(c *Command, harms []catalog.Harm) {
	for _, h := range harms {
		if !w.areScratch(h.Of) {
			c.add(Danger{Reason: h.Reason, Pattern: h.Pattern, Forbidden: h.Forbidden})
		} else if !w.elsewhere {
			for _, word := range h.Of {
				name := w.surely(word)
				if name != "" && !isUnknown(name) {
					c.Scratch = append(c.Scratch, path.Clean(name))
				}
			}
		}
		if h.Pattern == catalog.RemovesTree {
			w.forbidWholeTrees(c, h.Of)
		}
	}
}

func (w *walker) forbidWholeTrees(c *Command, words []string) {
	for _, word := range words {
		name := w.likeliest(word)
		switch dir := strings.TrimRight(name, "/*"); {
		case name == "" || dir != name && !strings.HasPrefix(name[len(dir):], "/"):
		case dir == "":
			c.forbid("rm -rf /", "it removes the root filesystem")
		case dir == w.homeDir():
			c.forbid("rm -rf ~", "it removes the home directory")
		}
	}
}

package catalog

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
)

const transferOptions = " S|suffix= t|target-directory= T|no-target-directory b backup? f|force "

// fileTools look at files, and make, move and remove them.
var fileTools = []entry{
	{
		names: "ls", traits: Pure, operands: uses{text}, walks: "R",
		options: "R|recursive d|directory H|dereference-command-line L|dereference block-size= format= hide= indicator-style= I|ignore= " +
			"quoting-style= sort= time= time-style= T|tabsize= w|width=",
		more: func(c *call) { c.add(Look|when(c.has("d l F") && !c.has("H L"), NoFollow), orDot(c.Operands)...) },
	},
	{
		names: "du", traits: Pure, operands: uses{text}, reads: "X files0-from",
		options: "B|block-size= H|D|dereference-args L|dereference d|max-depth= exclude= X|exclude-from= t|threshold= time? time-style= files0-from=",
		more: func(c *call) {
			c.Walks = true
			c.add(Look|when(!oneOf(c.Last("H", "L", "P"), "H L"), NoFollow), orDot(c.Operands)...)
		},
	},
	{
		names: "tree", options: "L= P= I= o= H= T= charset= filelimit= timefmt= sort=", traits: Pure, operands: uses{text}, writes: "o", impure: "R",
		more: func(c *call) {
			c.Walks = true
			c.add(Look, orDot(c.Operands)...)
		},
	},
	{names: "df", options: "B|block-size= t|type= x|exclude-type=", traits: Pure, operands: uses{Look}},
	{
		names: "stat", options: "L|dereference f|file-system c|format= printf=", traits: Pure, operands: uses{text},
		more: func(c *call) { c.add(Look|when(!c.has("L f"), NoFollow), c.Operands...) },
	},
	{
		names: "readlink", options: "f|canonicalize e|canonicalize-existing m|canonicalize-missing", traits: Pure, operands: uses{text},
		more: func(c *call) { c.add(Look|when(!c.has("f e m"), NoFollow), c.Operands...) },
	},
	{
		names: "realpath", options: "relative-to= relative-base=", traits: Pure, operands: uses{Look},
		more: func(c *call) { c.add(Look, c.values("relative-to relative-base")...) },
	},
	{
		names: "file", options: "L|dereference h|no-dereference F|separator= f|files-from= m|magic-file= e|exclude=", operands: uses{text}, reads: "f m",
		more: func(c *call) {
			names := slices.DeleteFunc(slices.Clone(c.Operands), func(name string) bool { return name == "-" })
			c.add(Read|when(c.Last("L", "h") != "L", NoFollow), names...)
		},
	},
	{names: "find gfind", traits: Pure | Wraps, operands: uses{text}, more: find},
	{names: "fd fdfind", traits: Wraps, more: fd},

	{names: "mkdir mkfifo", options: "m|mode=", operands: uses{Write | NoFollow}},
	{
		names: "touch", options: "d|date= h|no-dereference r|reference= t= time=", operands: uses{text},
		more: func(c *call) {
			c.add(Write|when(c.has("h"), NoFollow), c.Operands...)
			c.add(Read|when(c.has("h"), NoFollow), c.values("r")...)
		},
	},
	{names: "mktemp", options: "suffix= p= tmpdir?", operands: uses{text}, more: mktemp},
	{names: "truncate", options: "r|reference= s|size=", operands: uses{Write}, reads: "r", more: truncate},
	{names: "chmod", options: "R|recursive v|verbose reference= mode=", reword: dashedModes, operands: uses{text}, walks: "R", more: chmod},
	{names: "chown chgrp", options: "R|recursive v|verbose reference= from=", operands: uses{text}, walks: "R", more: chown},
	{names: "setcap", destroys: harms{{changesAccess, always}}},
	{names: "setfacl chattr", options: "R|recursive", destroys: harms{{changesAccess, "-R"}}},

	{
		names: "cp", operands: uses{text}, walks: "r a", more: cp,
		options: "a|archive r|R|recursive L|dereference P|no-dereference parents no-preserve= sparse=" + transferOptions,
	},
	{names: "mv", options: transferOptions, operands: uses{text}, more: func(c *call) { c.transfer(Remove, Write|NoFollow) }},
	{names: "ln", options: "s|symbolic r|relative L|logical P|physical" + transferOptions, operands: uses{text}, more: ln},
	{names: "install", options: "d|directory m|mode= o|owner= g|group= strip-program= s|strip" + transferOptions, operands: uses{text}, more: install},
	{names: "dd", operands: uses{text}, more: dd},

	{names: "rm grm", options: "r|R|recursive f|force d|dir v|verbose i|interactive", traits: Far, operands: uses{Remove}, walks: "r", more: rm},
	{names: "unlink", traits: Far, operands: uses{Write | NoFollow}, more: rm},
	{names: "rmdir", options: "p|parents", operands: uses{text}, more: rmdir},
	{
		names: "shred srm wipe", options: "n|iterations= s|size= random-source=", operands: uses{Write},
		more: func(c *call) { c.harm(c.name, deletesFiles, c.Operands...) },
	},
	{names: "rimraf del-cli", operands: uses{Remove}, more: func(c *call) { c.harm(c.name, deletesTree, c.Operands...) }},
	{names: "trash-empty trash-rm tmpwatch tmpreaper", destroys: harms{{deletesFiles, "!--test"}}},
	{names: "gio", destroys: harms{{deletesFiles, "remove, trash --empty"}}},
	{names: "fdupes jdupes", destroys: harms{{deletesFiles, "-d|--delete"}}},
}

// sources separates them from the last operand or the value of -t.
func (c *call) sources() (sources []string, target string) {
	if c.has("t") || len(c.Operands) < 2 {
		return c.Operands, c.value("t")
	}
	last := len(c.Operands) - 1
	return c.Operands[:last], c.Operands[last]
}

// transfer names the sources, and what each becomes.
func (c *call) transfer(source, dest Use) {
	sources, target := c.sources()
	c.add(source, sources...)
	if target == "" {
		return
	}
	isDir := c.has("t parents") || len(sources) > 1 || strings.HasSuffix(target, "/") || oneOf(path.Base(target), ". ..")
	if !isDir || c.has("T") {
		c.replace(dest, target)
		dest |= Perhaps
	}
	for _, name := range sources {
		switch {
		case c.has("T"):
			continue
		case c.has("parents"):
			name = strings.Trim(name, "/")
		case oneOf(path.Base(name), ".. /"):
			name = "."
		default:
			name = path.Base(name)
		}
		c.replace(dest, beneath(target, name))
	}
}

// replace names a file, and the backup that is made of it.
func (c *call) replace(use Use, name string) {
	c.add(use, name)
	c.add(when(c.has("b backup S"), use|Perhaps), name+cmp.Or(c.value("S"), "~"))
}

func cp(c *call) {
	last := c.Last("L", "H", "P", "d", "a")
	keepsLinks := oneOf(last, "P d a") || last == "" && c.has("r") && !c.has("l")
	c.transfer(Read|when(keepsLinks, NoFollow), Write)
	if c.operand(0) == "/dev/null" || c.operand(0) == "/dev/zero" {
		c.harm("cp "+c.operand(0), emptiesFile, c.operandsFrom(1)...)
	}
}

func ln(c *call) {
	if len(c.Operands) == 1 && !c.has("t T") {
		c.Operands = []string{c.Operands[0], "./"}
	}
	sources, target := c.sources()
	c.transfer(text, Write|NoFollow)
	links, linked := c.Files, []File{}
	linksByText := c.has("s") && !c.has("r")
	use := Read | Guessed | when(!c.has("s") && c.Last("L", "P") != "L", NoFollow)
	for i, source := range sources {
		// The text of a symbolic link starts at the link's own directory.
		if linksByText && i < len(links) {
			dir, _ := path.Split(links[i].Path)
			source = beneath(strings.TrimPrefix(dir, "./"), source)
		}
		linked = append(linked, File{source, use})
	}
	c.Files = slices.Concat(linked, links)
	if c.has("f") && c.operand(0) == "/dev/null" {
		c.harm("ln -f /dev/null", emptiesFile, target)
	}
}

func install(c *call) {
	if c.has("d") {
		c.add(Write, c.Operands...)
	} else {
		c.transfer(Read, Write|NoFollow)
	}
	if setsUserID(c.value("m")) {
		c.harm("install -m u+s", "it sets the setuid bit")
	}
}

func dd(c *call) {
	for _, word := range c.Operands {
		switch key, name, _ := strings.Cut(word, "="); key {
		case "if":
			c.add(Read, name)
			c.forbid("dd if=", "it copies raw blocks")
		case "of":
			if c.add(Write, name); strings.HasPrefix(name, "/dev/") {
				c.forbid("dd of=/dev/", "it writes to a raw device")
			} else {
				c.harm("dd of=", emptiesFile, name)
			}
		}
	}
}

func mktemp(c *call) {
	dir := c.value("p tmpdir")
	if c.has("t p tmpdir") || len(c.Operands) == 0 {
		dir = cmp.Or(dir, "/tmp") // TMPDIR is not known here
	}
	c.add(Write|NoFollow, beneath(dir, cmp.Or(c.operand(0), "tmp.XXXXXXXXXX")))
}

func truncate(c *call) {
	size := strings.TrimRight(c.value("s"), "KMGTkmgtiB")
	if size != "" && (strings.Trim(size, "0") == "" || strings.ContainsAny(size[:1], "-</")) || c.value("r") == "/dev/null" {
		c.harm("truncate -s", emptiesFile, c.Operands...)
	}
}

// dashedModes keeps a mode such as -w from being taken for options.
func dashedModes(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if len(arg) > 1 && arg[0] == '-' && strings.ContainsAny(arg[1:2], "rwxXstugoa,+=01234567") {
			args[i] = "--mode=" + arg
		}
	}
	return args
}

// changed returns the first operand, unless an option stands in for it, and the files.
func (c *call) changed() (setting string, files []string) {
	setting, files = strings.Join(c.values("mode"), ","), c.Operands
	if !c.has("reference mode") {
		setting, files = c.operand(0), c.operandsFrom(1)
	}
	c.add(Write, files...)
	c.add(Read, c.values("reference")...)
	return setting, files
}

func chmod(c *call) {
	switch mode, files := c.changed(); {
	case setsUserID(mode):
		c.forbid("chmod u+s", "it sets the setuid bit")
	case c.has("R"):
		c.harm("chmod -R", changesAccess, files...)
	case oneOf(mode, "777 0777 a+rwx a=rwx ugo+rwx ugo=rwx 000 0000 a-rwx"):
		c.harm("chmod "+mode, changesAccess, files...)
	}
}

func chown(c *call) {
	if _, files := c.changed(); c.has("R") {
		c.harm(c.name+" -R", changesAccess, files...)
	}
}

func setsUserID(mode string) bool {
	if bits, err := strconv.ParseUint(mode, 8, 32); err == nil {
		return bits&0o4000 != 0
	}
	for clause := range strings.SplitSeq(mode, ",") {
		if i := strings.IndexAny(clause, "+="); i >= 0 && strings.Contains(clause[i:], "s") && (i == 0 || strings.ContainsAny(clause[:i], "ua")) {
			return true
		}
	}
	return false
}

// RemovesTree is the pattern of a recursive rm.
const RemovesTree = "rm -r"

func rm(c *call) {
	everything := func(name string) bool {
		return oneOf(path.Base(name), "* .* *.* .[!.]*") || strings.Contains(name, "**")
	}
	c.rehearsal = len(c.Operands) == 0 // not every rm takes options after its operands
	switch {
	case c.has("r"):
		c.harm(RemovesTree, deletesTree, c.Operands...)
	case slices.ContainsFunc(c.Operands, everything):
		c.harm("rm *", "it deletes every file of a directory", c.Operands...)
	case slices.ContainsFunc(c.Operands, isList):
		c.harm("rm LIST", "it deletes files that are known only at run time", c.Operands...)
	case len(c.Operands) > 1 && c.Dashes != 0 && strings.HasPrefix(c.Operands[0], Splits) && !strings.Contains(c.Operands[0], "/"):
		c.harm(RemovesTree, "its arguments are known only at run time, and may make it "+RemovesTree, c.Operands...)
	}
}

// isList is true of what xargs or find fills in, and of a command's output.
func isList(word string) bool {
	return strings.HasPrefix(word, Filled) || strings.HasPrefix(word, Splits+"$(") || strings.HasPrefix(word, Splits+"`")
}

func rmdir(c *call) {
	for _, name := range c.Operands {
		c.add(Remove, name)
		for name = strings.TrimRight(name, "/"); c.has("p") && len(name) < pathMax && strings.LastIndexByte(name, '/') > 0; {
			name = strings.TrimRight(name[:strings.LastIndexByte(name, '/')], "/")
			c.add(Remove, name)
		}
	}
}

package catalog

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

var archivers = []entry{
	{
		names: "gzip gunzip zcat pigz bzip2 bunzip2 bzcat xz unxz xzcat", operands: uses{text}, walks: "r", more: compress,
		options: "c|stdout|to-stdout d|decompress|uncompress k|keep l|list r|recursive S|suffix= t|test T|threads= p|processes=",
	},
	{names: "zstd unzstd zstdcat", options: "c|stdout d|decompress l|list r t|test o= T? rm", operands: uses{text}, writes: "o", walks: "r", more: compress},
	{
		names: "tar bsdtar gtar", reword: tarOldStyle, operands: uses{text}, scripts: "to-command I", more: tar,
		options: "c|create x|extract|get t|list r|append u|update A|catenate|concatenate delete f|file= C|directory= T|files-from= " +
			"X|exclude-from= exclude= I|use-compress-program= to-command= h|dereference O|to-stdout remove-files recursive-unlink " +
			"strip-components= transform|xform= owner= group= mode= mtime= sort= H|format= warning= b|blocking-factor= " +
			"P|absolute-names g|listed-incremental= N|newer|after-date= checkpoint? checkpoint-action=",
	},
	{names: "zip", options: "! r|recurse-paths y|symlinks m|move d|delete x|exclude= i|include= P|password= b= n= t= O|out=", reword: spreadLists, operands: uses{text}, writes: "O", walks: "r", more: zip},
	{names: "unzip", options: "d= x= P=", reword: spreadLists, operands: uses{Read, text}, more: unzip},
}

func compress(c *call) {
	suffixes := map[byte]string{'b': ".bz2", 'x': ".xz", 's': ".zst"}
	family := strings.TrimPrefix(strings.Replace(c.name, "zstd", "s", 1), "un")
	suffix := cmp.Or(c.value("S"), suffixes[family[0]], ".gz")
	inPlace := !c.has("c t l o") && !strings.HasSuffix(c.name, "cat")
	expands := c.has("d") || strings.Contains(c.name, "un")
	removes := inPlace && !c.has("k") && suffix != ".zst" || c.has("rm")
	for _, name := range c.Operands {
		if name == "-" {
			continue
		}
		c.add(cmp.Or(when(removes, Write), Read), name)
		plain, suffixed := withoutSuffix(name, suffix)
		switch {
		case !inPlace:
		case !expands && !c.has("r"):
			c.add(Write|NoFollow, name+suffix)
		case expands && suffixed:
			c.add(Write|NoFollow, plain)
		case expands && !c.has("r"): // gunzip looks for the name with the suffix
			c.add(Write|Perhaps, name+suffix)
		}
	}
}

func withoutSuffix(name, own string) (string, bool) {
	for _, suffix := range []string{own, ".gz", ".z", "-gz", "-z", "_z", ".tgz", ".taz", ".tbz2", ".txz"} {
		if cut := len(name) - len(suffix); cut > 0 && name[cut-1] != '/' && strings.EqualFold(name[cut:], suffix) {
			if strings.HasPrefix(suffix, ".t") && suffix != own {
				return name[:cut] + ".tar", true
			}
			return name[:cut], true
		}
	}
	return name, false
}

// tarOldStyle gives dashes to the letters in "tar czf FILE".
func tarOldStyle(args []string) (options []string) {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return args
	}
	rest := args[1:]
	for _, letter := range args[0] {
		options = append(options, "-"+string(letter))
		if strings.ContainsRune("fCTXHIbgN", letter) && len(rest) > 0 {
			options, rest = append(options, rest[0]), rest[1:]
		}
	}
	return append(options, rest...)
}

func tar(c *call) {
	packs := c.has("c r u")
	c.addOrStream(cmp.Or(when(packs || c.has("A delete"), Write), Read), c.values("f")...)
	c.addOrStream(Read, c.values("T X")...)
	c.add(Write, c.values("g")...)
	// Each -C holds for the names after it.
	dir, next, members := "", 0, []string{}
	for i := 0; i <= len(c.Operands); i++ {
		for ; next < len(c.Options) && c.Before[next] <= i; next++ {
			if c.Options[next].Name == "C" {
				dir = beneath(dir, c.Options[next].Value)
			}
		}
		if packs && i < len(c.Operands) {
			members = append(members, beneath(dir, c.Operands[i]))
		}
	}
	c.add(cmp.Or(when(c.has("remove-files"), Write|Subtree), Read)|when(!c.has("h"), NoFollow), members...)
	unpacks := c.has("x") && !c.has("O")
	c.add(when(unpacks, Write), cmp.Or(dir, "."))
	c.Walks = packs || unpacks
	if c.has("remove-files") {
		c.harm("tar --remove-files", deletesFiles, members...)
	}
	if shown := c.matchAny("--recursive-unlink, --delete"); shown != "" {
		c.harm(shown, deletesFiles)
	}
	for _, action := range c.values("checkpoint-action") {
		if script, ok := strings.CutPrefix(action, "exec="); ok {
			c.runScript(script)
		}
	}
}

// spreadLists turns "-x a b" into "-x a -x b", since such a list runs to the next option.
func spreadLists(args []string) (spread []string) {
	list := ""
	for _, arg := range args {
		switch {
		case oneOf(arg, "-x --exclude -i --include"):
			list = arg
		case list == "" || strings.HasPrefix(arg, "-"):
			spread, list = append(spread, arg), ""
		default:
			spread = append(spread, list, arg)
		}
	}
	return spread
}

func zip(c *call) {
	name := c.operand(0)
	if name != "-" && name != "" {
		if !strings.Contains(path.Base(name), ".") {
			name += ".zip"
		}
		c.add(Write, name)
	}
	members := slices.DeleteFunc(slices.Clone(c.operandsFrom(1)), func(name string) bool { return name == "-" || c.has("d") })
	c.add(cmp.Or(when(c.has("m"), Write|Subtree), Read)|when(c.has("y"), NoFollow), members...)
	if c.has("m") {
		c.harm("zip -m", deletesFiles, members...)
	}
}

func unzip(c *call) {
	name := c.operand(0)
	if name != "" && !strings.HasSuffix(name, ".zip") {
		c.add(Read|Perhaps, name+".zip")
	}
	if c.Walks = !c.has("l t p Z v c z"); c.Walks {
		c.add(Write, cmp.Or(c.value("d"), "."))
	}
}

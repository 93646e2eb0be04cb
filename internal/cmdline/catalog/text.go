package catalog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// textTools read files and print.
var textTools = []entry{
	{names: "echo basename dirname which type whoami id uname seq sleep expr nproc ps exit tr", traits: Pure, operands: uses{text}},
	{names: "printf export yes printenv man info whatis apropos help tldr pgrep history", operands: uses{text}, more: history},
	{names: "cat rev md5sum sha1sum sha224sum sha256sum sha384sum sha512sum cksum b2sum", options: "a|algorithm= l|length=", traits: Pure, operands: uses{Read}},
	{names: "head", options: "c|bytes= n|lines=", traits: Pure, operands: uses{Read}},
	{names: "tail", options: "c|bytes= n|lines= s|sleep-interval= pid= max-unchanged-stats=", reword: withoutPlusCount, traits: Pure, operands: uses{Read}},
	{names: "wc", options: "files0-from= total=", traits: Pure, operands: uses{Read}, reads: "files0-from"},
	{names: "cut", options: "b|bytes= c|characters= d|delimiter= f|fields= output-delimiter=", traits: Pure, operands: uses{Read}},
	{names: "tac", options: "s|separator=", traits: Pure, operands: uses{Read}},
	{names: "paste", options: "d|delimiters=", traits: Pure, operands: uses{Read}},
	{names: "comm", options: "output-delimiter=", traits: Pure, operands: uses{Read}},
	{names: "join", options: "a= e= j= o= t= v= 1= 2=", traits: Pure, operands: uses{Read}},
	{names: "fold fmt base64 base32", options: "w|width|wrap=", traits: Pure, operands: uses{Read}},
	{names: "expand unexpand", options: "t|tabs=", traits: Pure, operands: uses{Read}},
	{names: "strings", options: "n|bytes= t|radix= e|encoding=", traits: Pure, operands: uses{Read}},
	{names: "od", options: "A|address-radix= endian= j|skip-bytes= N|read-bytes= t|format= S= w|width?", traits: Pure, operands: uses{Read}},
	{names: "cmp", options: "i|ignore-initial= n|bytes=", traits: Pure, operands: uses{Read, Read, text}},
	{
		names: "nl", traits: Pure, operands: uses{Read},
		options: "b|body-numbering= d|section-delimiter= f|footer-numbering= h|header-numbering= i|line-increment= " +
			"l|join-blank-lines= n|number-format= s|number-separator= v|starting-line-number= w|number-width=",
	},
	{
		names: "column", traits: Pure, operands: uses{Read},
		options: "t|table s|separator= o|output-separator= c|output-width|columns= N|table-columns= R|table-right= " +
			"l|table-columns-limit= H|table-hide= O|table-order= T|table-truncate= W|table-wrap= n|table-name=",
	},
	{
		names: "diff", traits: Pure, operands: uses{Read}, reads: "X from-file to-file", walks: "r",
		options: "r|recursive C= U= I|ignore-matching-lines= L|label= F|show-function-line= W|width= x|exclude= X|exclude-from= " +
			"S|starting-file= D|ifdef= from-file= to-file= tabsize= line-format= old-line-format= new-line-format= " +
			"unchanged-line-format= old-group-format= new-group-format= changed-group-format= unchanged-group-format=",
	},
	{
		names: "sort", traits: Pure, operands: uses{Read}, reads: "files0-from random-source", writes: "o", impure: "compress-program",
		options: "o|output= k|key= t|field-separator= S|buffer-size= T|temporary-directory= sort= parallel= batch-size= " +
			"files0-from= random-source= compress-program=",
	},
	{names: "uniq", options: "f|skip-fields= s|skip-chars= w|check-chars=", traits: Pure, operands: uses{Read, Write}},
	{names: "xxd", options: "- + c|cols= g|groupsize= l|len= n|name= o|offset= s|seek= R=", operands: uses{Read, Write}},
	{names: "iconv", options: "f|from-code= t|to-code= o|output=", operands: uses{Read}, writes: "o"},
	{names: "dos2unix unix2dos sponge", operands: uses{Write}},
	{names: "tee", operands: uses{text}, more: func(c *call) { c.add(Write, c.Operands...) }},
	{
		names: "shuf", options: "e|echo i|input-range= n|head-count= o|output= random-source=", operands: uses{text}, reads: "random-source", writes: "o",
		more: func(c *call) { c.addOrStream(when(!c.has("e"), Read), c.Operands...) },
	},
	{
		names: "split", operands: uses{Read, text}, scripts: "filter", more: split,
		options: "a|suffix-length= additional-suffix= b|bytes= C|line-bytes= d numeric-suffixes? x hex-suffixes? l|lines= n|number= t|separator= filter=",
	},
	{
		names: "date", options: "d|date= f|file= I|iso-8601? rfc-3339= r|reference= s|set=", traits: Pure, operands: uses{text}, reads: "f r", impure: "s",
		more: func(c *call) {
			if slices.ContainsFunc(c.Operands, func(word string) bool { return !strings.HasPrefix(word, "+") }) {
				c.Traits &^= Pure // it sets the clock
			}
		},
	},
	{
		names: "grep egrep fgrep", traits: Pure, operands: uses{text}, reads: "f exclude-from", walks: "r R", more: grep,
		options: "e|regexp= f|file= m|max-count= label= binary-files= U|binary d|directories= D|devices= r|recursive R|dereference-recursive " +
			"include= exclude= exclude-from= exclude-dir= B|before-context= A|after-context= C|context= group-separator=",
	},
	{
		names: "rg", traits: Pure, operands: uses{text}, reads: "f ignore-file", impure: "pre hostname-bin", more: grep,
		options: "! e|regexp= f|file= r|replace= M|max-columns= m|max-count= A|after-context= B|before-context= C|context= color= colors= " +
			"context-separator= g|glob= iglob= t|type= T|type-not= type-add= ignore-file= d|max-depth|maxdepth= max-filesize= sort= sortr= " +
			"j|threads= E|encoding= engine= pre= pre-glob= hostname-bin=",
	},
	// Their operands are no verbs, whatever they spell.
	{names: "ag ack zgrep less more bat yq locate cd pushd test [ : true false read set local open xdg-open say logger notify-send cowsay venv"},
	{names: "jq", options: "! f|from-file indent= L= named-file=", reword: jqDefinitions, traits: Pure, operands: uses{text}, reads: "named-file", more: jq},
	{names: "sed gsed", options: "e|expression= f|file= i|in-place? l|line-length= n|quiet|silent", traits: Pure, operands: uses{text}, reads: "f", impure: "f", more: sed},
	{
		names: "awk gawk mawk nawk", options: "+ F|field-separator= v|assign= f|file= e|source= i|include= W=",
		traits: Interprets, operands: uses{text}, reads: "f", more: awk,
	},
	{
		names: "patch", operands: uses{text}, more: patch,
		options: "d|directory= F|fuzz= i|input= o|output= p|strip= r|reject-file= z|suffix= B|prefix= D|ifdef= V|version-control= dry-run b|backup",
	},
}

func history(c *call) {
	if c.name == "history" && c.has("c") {
		c.harm("history -c", "it erases the shell's history")
	}
}

// withoutPlusCount drops the count in "tail +2 file".
func withoutPlusCount(args []string) []string {
	if len(args) > 0 && len(args) < 3 && strings.HasPrefix(args[0], "+") {
		return args[1:]
	}
	return args
}

// split names the first file that it writes. How many follow depends on the input.
func split(c *call) {
	length, err := strconv.ParseUint(c.value("a"), 10, 8)
	if err != nil {
		length = 2
	}
	suffix := strings.Repeat("a", int(length))
	if c.has("d x numeric-suffixes hex-suffixes") {
		start := c.value("numeric-suffixes hex-suffixes")
		suffix = strings.Repeat("0", max(0, int(length)-len(start))) + start
	}
	c.add(when(!c.has("filter"), Write), cmp.Or(c.operand(1), "x")+suffix+c.value("additional-suffix"))
}

func grep(c *call) {
	files := c.Operands
	if !c.has("e f files") {
		files = c.operandsFrom(1)
	}
	if c.Walks = c.Walks || c.name == "rg" || strings.HasPrefix(c.value("d"), "rec"); c.Walks {
		files = orDot(files)
	}
	c.addOrStream(Read, files...)
}

// jqDefinitions rewrites the options that take two values, and drops the operands that are only data.
func jqDefinitions(args []string) (plain []string) {
	hasProgram, onlyData := false, false
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case oneOf(arg, "--arg --argjson"):
			i += 2
		case oneOf(arg, "--slurpfile --rawfile") && i+2 < len(args):
			plain, i = append(plain, "--named-file="+args[i+2]), i+2
		case oneOf(arg, "--args --jsonargs"):
			onlyData = true
		case arg == "--indent":
			i++
		case len(arg) > 1 && arg[0] == '-' && (arg[1] == '-' || isLetter(arg[1])):
			plain = append(plain, arg)
		case !hasProgram && strings.HasPrefix(arg, "-"): // a program such as -1
			plain, hasProgram = append(plain, "."), true
		case !hasProgram || !onlyData:
			plain, hasProgram = append(plain, arg), true
		}
	}
	return plain
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func jq(c *call) {
	if c.has("f") {
		c.addOrStream(Read, c.Operands...)
	} else {
		c.addOrStream(Read, c.operandsFrom(1)...)
	}
}

// patch cannot say which files the patch itself names.
func patch(c *call) {
	c.dir = c.value("d")
	target := c.Operands[:min(1, len(c.Operands))]
	c.addOrStream(cmp.Or(when(!c.has("dry-run o"), Write), Read), target...)
	c.addOrStream(Read, slices.Concat(c.operandsFrom(1), c.values("i"))...)
	c.addOrStream(Write, c.values("o r")...)
	for _, name := range target {
		c.add(when(!c.has("dry-run"), Write|Perhaps), name+cmp.Or(c.value("z"), ".orig"), name+".rej")
	}
}

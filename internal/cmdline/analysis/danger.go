package analysis

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
)

func (c *Command) warn(pattern, reason string) { c.add(Danger{Reason: reason, Pattern: pattern}) }

func (c *Command) forbid(pattern, reason string) {
	c.add(Danger{Reason: reason, Pattern: pattern, Forbidden: true})
}

func (c *Command) add(d Danger) { c.Dangers, c.Risk = append(c.Dangers, d), High }

// dangerous lists command patterns, which match in any spelling, with what each does.
var dangerous = [...]struct{ patterns, reason string }{
	{"rm -r", "it deletes a whole tree"},
	{"find -delete,shred,rsync --delete", "it deletes files for good"},
	{"sudo,su,doas,pkexec,runuser,chroot,nsenter", "it acts as another user"},
	{"fdisk,sfdisk,parted,wipefs,mkswap,blkdiscard,mount,umount", "it changes disks"},
	{"shutdown,reboot,halt,poweroff,init,killall,pkill", "it stops the machine or its programs"},
	{"systemctl stop,systemctl disable,systemctl enable,systemctl mask,crontab,iptables,nft,ufw,insmod,modprobe", "it changes the system's services"},
	{"passwd,chpasswd,useradd,userdel,usermod,visudo", "it changes accounts"},
	{"chmod -R,chmod 777,chmod 0777,chmod a+rwx,chown -R,setcap", "it changes who may use files"},
	{"git push --force,git push --force-with-lease,git push --delete,git filter-branch", "it rewrites shared history"},
	{"git reset --hard,git clean --force,git checkout .,git restore .,git stash clear,git branch -D", "it discards work"},
	{"npm publish,cargo publish,twine upload", "it publishes a package"},
	{"terraform destroy,kubectl delete,docker system prune,docker volume rm,dropdb", "it destroys infrastructure or data"},
	{"docker run --privileged", "it gives a container the machine"},
	{"nc -e,ncat -e", "it hands a program to the network"},
	{"mirage-mount trust,mirage-mount allow,mirage-mount approve,mirage-mount init", "it grants permissions, which is for a person to do"},
}

func (c *Command) is(pattern string) bool {
	p, err := cmdmatch.Parse(pattern)
	return err == nil && p.Accepts(c.Argv)
}

// judgeProgram looks for the dangers of the program itself. args still has its marks.
func (w *walker) judgeProgram(c *Command, args []string) {
	switch program := c.Program(); {
	case program == "rm":
		w.judgeRemoval(c, args)
	case program == "mkfs" || program == "mke2fs" || strings.HasPrefix(program, "mkfs."):
		c.forbid("mkfs.", "it formats a filesystem")
	case program == "dd":
		c.judgeDD()
	case program == "chmod" && slices.ContainsFunc(operands(args)[:min(1, len(operands(args)))], setsUserID):
		c.forbid("chmod u+s", "it sets the setuid bit")
	case program == "install" && slices.ContainsFunc(args, func(word string) bool {
		return setsUserID(strings.TrimPrefix(strings.TrimPrefix(word, "--mode="), "-m"))
	}):
		c.warn("install -m u+s", "it sets the setuid bit")
	case program == "sed":
		c.judgeSed(args)
	case program == "git":
		c.judgeGit()
	case oneOf(program, awks+" perl"):
		c.judgeScript()
	case isInterpreter(program) && !oneOf(program, shells) && strings.Contains(c.String(), "system("):
		c.warn("system(", "its program runs commands that are not judged")
	case oneOf(program, "psql mysql mariadb sqlite3 duckdb sqlcmd clickhouse-client"):
		for _, in := range append([]input{{text: strings.Join(c.Argv[1:], ";")}}, w.stdin...) {
			if pattern := destructiveSQL(in.text); pattern != "" {
				c.add(Danger{Reason: "it destroys data in a database", Pattern: pattern, Start: in.start, End: in.end})
			}
		}
	}
	if w.piped && isInterpreter(c.Program()) && !oneOf(c.Program(), shells+" "+awks) && (len(args) == 0 || args[0] == "-") {
		c.warn("| "+c.Program(), "it runs text from a pipe as a program")
	}
	c.judgeByTable()
}

func (c *Command) judgeByTable() {
	program := c.Program()
	for _, row := range dangerous {
		for pattern := range strings.SplitSeq(row.patterns, ",") {
			switch first, _, _ := strings.Cut(pattern, " "); {
			case first != program:
			case c.is(pattern):
				c.warn(pattern, row.reason)
			case c.MayBecome(strings.Fields(pattern)) && len(c.Dangers) == 0:
				c.warn(pattern, "its arguments are known only at run time, and may make it "+pattern)
			}
		}
	}
}

func (w *walker) judgeRemoval(c *Command, args []string) {
	if !c.is("rm -r") {
		return
	}
	for _, word := range operands(args) {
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

func (c *Command) judgeDD() {
	for _, word := range c.Argv[1:] {
		if strings.HasPrefix(word, "of=/dev/") {
			c.forbid("dd of=/dev/", "it writes to a raw device")
		} else if strings.HasPrefix(word, "if=") {
			c.forbid("dd if=", "it copies raw blocks")
		}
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

// judgeGit finds the options and settings by which git runs a program of the caller's choice.
func (c *Command) judgeGit() {
	args := c.Argv[1:]
	subcommand := slices.IndexFunc(args, func(word string) bool { return oneOf(word, "log show diff switch commit grep branch blame ls-files") })
	for i, word := range args {
		name, _, _ := strings.Cut(word, "=")
		if name == "-c" && (subcommand < 0 || i < subcommand) || oneOf(name, "--config-env --exec-path --upload-pack --receive-pack --exec") {
			c.warn("git "+name, "it can make git run any program")
		}
	}
	if c.is("git config") && len(operands(args)) > 2 && !strings.HasPrefix(operands(args)[1], "user.") {
		c.warn("git config", "it changes settings that can start programs")
	}
	if c.is("git push") && slices.ContainsFunc(args, func(word string) bool { return strings.HasPrefix(word, ":") }) {
		c.warn("git push --delete", "it rewrites shared history")
	}
}

const awks = "awk gawk mawk nawk"

// judgeScript looks for commands that an awk or perl program starts.
func (c *Command) judgeScript() {
	code := strings.Join(strings.Fields(strings.ReplaceAll(strings.Join(c.Argv[1:], " "), "\\\n", "")), "")
	switch {
	case strings.Contains(code, "system("):
		c.forbid("system(", "its program runs commands that are not judged")
	case c.Program() == "perl":
	case strings.Contains(code, "|getline") || strings.Contains(code, "|&getline"):
		c.forbid("| getline", "its program runs commands that are not judged")
	case strings.Contains(code, "print") && strings.Contains(code, `|"`) && !strings.Contains(code, `"|"`):
		c.warn("print |", "its program pipes into a command")
	}
}

// destructiveSQL returns the first statement's kind that loses data, or "".
func destructiveSQL(text string) string {
	for statement := range strings.SplitSeq(withoutSQLText(strings.ToLower(text)), ";") {
		words := strings.FieldsFunc(statement, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
		for i, word := range words[:max(0, len(words)-1)] {
			unbounded := !slices.Contains(words[i:], "where")
			switch next := words[i+1]; {
			case word == "drop" && oneOf(next, "table database schema column index view user role"):
				return "drop " + next
			case word == "truncate":
				return word
			case word == "delete" && next == "from" && unbounded:
				return "delete from"
			case word == "update" && slices.Contains(words[i:], "set") && unbounded && !slices.Contains(words, "insert"):
				return word
			}
		}
	}
	return ""
}

// withoutSQLText blanks out string literals and comments.
func withoutSQLText(text string) string {
	var code strings.Builder
	for text != "" {
		skipped := false
		for _, pair := range [...][2]string{{"'", "'"}, {"/*", "*/"}, {"-- ", "\n"}} {
			if rest, ok := strings.CutPrefix(text, pair[0]); ok && !skipped {
				_, text, _ = strings.Cut(rest, pair[1])
				skipped = true
			}
		}
		if skipped {
			code.WriteByte(' ')
		} else {
			code.WriteByte(text[0])
			text = text[1:]
		}
	}
	return code.String()
}

package analysis

import (
	"slices"
	"strings"
)

const (
	// readers change nothing, whatever their arguments.
	readers = "cat head tail wc ls stat du df echo grep egrep fgrep cut tr nl tac rev paste join comm cmp diff basename dirname " +
		"realpath readlink which type whoami id uname seq sleep jq md5sum sha1sum sha256sum sha512sum base64 od strings column " +
		"fold expand expr ps nproc exit"
	farReaching = "curl wget ssh scp sftp rsync nc ncat socat telnet ftp rm unlink kill systemctl service apt apt-get dnf yum " +
		"docker podman kubectl helm terraform aws gcloud az gh"
	withSubcommands = "git npm pnpm yarn bun go cargo pip pip3 uv poetry dotnet gradle mvn bundle gem composer"
)

// isInterpreter reports whether the program runs any code that its arguments give or name.
func isInterpreter(program string) bool {
	return oneOf(strings.TrimRight(program, "0123456789."), shells+" "+awks+
		" python node deno perl ruby php lua fish npx bunx uvx source env xargs watch setsid flock busybox trap") || program == "."
}

func riskOf(c *Command) Risk {
	switch program := c.Program(); {
	case oneOf(program, farReaching), program == "git" && (c.is("git push") || c.is("git clone") || c.is("git fetch") || c.is("git pull")):
		return High
	case len(c.Env) == 0 && (c.Argv[0] == program || c.Argv[0] == "/bin/"+program || c.Argv[0] == "/usr/bin/"+program) && onlyReads(c):
		return Low
	}
	return Medium
}

func onlyReads(c *Command) bool {
	args := c.Argv[1:]
	// lacks reports whether no argument is, or may become, one of the options.
	lacks := func(short, long string) bool {
		return !c.Open && !slices.ContainsFunc(args, func(word string) bool {
			name, _, _ := strings.Cut(word, "=")
			return hasShort(word, short) || len(name) > 2 && isOption(name) && strings.Contains(" "+long, " "+name)
		})
	}
	switch program := c.Program(); program {
	case "command":
		return c.known > 1 && oneOf(args[0], "-v -V")
	case "printf":
		return c.known > 1 && !isOption(args[0])
	case "test", "[":
		return !c.Open && !slices.Contains(args, "-v") // -v evaluates a subscript
	case "export":
		return !c.Open && !slices.ContainsFunc(args, func(word string) bool { return !isHarmless(word) })
	case "find":
		return lacks("", "-delete -fls") && !slices.ContainsFunc(args, func(word string) bool { return strings.HasPrefix(word, "-fprint") })
	case "sort":
		return lacks("o", "--output --compress-program")
	case "uniq":
		return !c.Open && len(operands(args)) < 2
	case "rg":
		return lacks("", "--pre --hostname-bin")
	case "tree":
		return lacks("oR", "")
	case "date":
		return lacks("s", "--set") && !slices.ContainsFunc(operands(args), func(word string) bool { return !strings.HasPrefix(word, "+") })
	case "sed":
		call := readSedCall(args)
		return !c.Open && !call.inPlace && !call.fromFile
	case "git":
		return len(args) > 0 && lacks("O", "--output --open-files-in-pager --ext-diff") &&
			(oneOf(args[0], "status log diff show blame grep ls-files rev-parse describe shortlog") || len(args) == 1 && oneOf(args[0], "branch tag remote"))
	default:
		return oneOf(program, readers)
	}
}

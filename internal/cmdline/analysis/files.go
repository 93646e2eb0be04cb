package analysis

import (
	"path"
	"slices"
	"strings"
)

// operands returns the arguments that are not options.
func operands(args []string) (words []string) {
	for i, word := range args {
		if word == "--" {
			return append(words, args[i+1:]...)
		}
		if !isOption(word) {
			words = append(words, word)
		}
	}
	return words
}

// addOperands notes the files and addresses among a command's own arguments.
func (w *walker) addOperands(c *Command, args []string) {
	if oneOf(c.Program(), "echo printf export") {
		return
	}
	if strings.Contains(c.Argv[0], "/") {
		names, _ := w.paths(c.Argv[0])
		c.Reads = append(c.Reads, names...)
	}
	for _, word := range args {
		if strings.HasPrefix(word, "http://") || strings.HasPrefix(word, "https://") {
			if oneOf(c.Program(), "curl wget git") && !isUnknown(word) {
				c.URLs = append(c.URLs, word)
			}
			continue
		}
		if word = fileIn(word); word != "" {
			names, _ := w.paths(word)
			c.Reads = append(c.Reads, names...)
		}
	}
	for _, word := range changedBy(c.Program(), args) {
		names, _ := w.paths(word)
		c.Writes = append(c.Writes, names...)
	}
}

// fileIn returns the part of an argument that may name a file: --in=FILE, if=FILE, @FILE, -TFILE.
func fileIn(word string) string {
	if name, value, ok := strings.Cut(word, "="); ok && !strings.Contains(name, "/") {
		word = value
	} else if isOption(word) {
		if len(word) < 3 || !strings.ContainsRune("/@.", rune(word[2])) {
			return ""
		}
		word = word[2:]
	}
	return strings.TrimLeft(word, "@<")
}

// changedBy returns the arguments that a well-known program changes.
func changedBy(program string, args []string) []string {
	files := operands(args)
	switch {
	case oneOf(program, "rm rmdir unlink shred touch mkdir tee truncate mv"):
		return slices.DeleteFunc(files, func(name string) bool { return name == "/dev/null" })
	case oneOf(program, "chmod chown chgrp") && len(files) > 1:
		return files[1:]
	case oneOf(program, "cp ln install rsync") && len(files) > 1:
		last := files[len(files)-1]
		return []string{last, path.Join(last, path.Base(files[0]))}
	case program == "sed":
		if call := readSedCall(args); call.inPlace {
			return call.files
		}
	case program == "dd":
		for _, word := range args {
			if name, ok := strings.CutPrefix(word, "of="); ok {
				return []string{name}
			}
		}
	case oneOf(program, "curl wget sort"):
		if i := slices.IndexFunc(args, func(word string) bool { return oneOf(word, "-o -O --output") }); i >= 0 && i+1 < len(args) {
			return slices.DeleteFunc(operands(args[i+1:i+2]), func(name string) bool { return name == "/dev/null" || strings.Contains(name, "://") })
		}
	}
	return nil
}

func (c *Command) judgeFiles(at Place) {
	if len(c.Writes) > 0 || c.WritesUnknown {
		c.Risk = max(c.Risk, Medium)
	}
	for _, name := range c.Writes {
		switch what := Protected(at.Neutral(name)); {
		case isDisk(name):
			c.forbid("> "+name, "it writes to a raw disk")
		case name == "/etc/passwd" || name == "/etc/shadow":
			c.forbid("> "+name, "it overwrites the system's accounts")
		case what != "":
			c.warn(name, "it changes "+what)
		}
	}
	for _, name := range c.Reads {
		switch what := Secret(name); {
		case oneOf(c.Program(), "curl wget nc ncat scp") && (name == "/etc/passwd" || name == "/etc/shadow"):
			c.forbid(c.Program()+" "+name, "it sends the system's accounts away")
		case strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/"):
			c.warn(name, "it opens a network connection")
		case what != "" && !slices.Contains(c.Writes, name):
			c.warn(name, "it reads "+what)
		}
	}
}

func isDisk(name string) bool {
	device, ok := strings.CutPrefix(name, "/dev/")
	return ok && slices.ContainsFunc([]string{"sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "mapper/", "md", "dm-"},
		func(prefix string) bool { return strings.HasPrefix(device, prefix) })
}

// Secret says what kind of credentials a clean absolute path holds, or returns "".
func Secret(name string) string {
	switch base := path.Base(name); {
	case under(name, ".ssh") && !strings.HasSuffix(base, ".pub"):
		return "SSH keys or settings"
	case under(name, ".aws .gnupg .kube .docker .azure .config/gcloud .config/gh"),
		oneOf(base, ".netrc .git-credentials .pgpass .pypirc .credentials.json"):
		return "credentials"
	case oneOf(name, "/etc/shadow /etc/gshadow /etc/sudoers"):
		return "the system's accounts"
	}
	return ""
}

// Protected says why a change to a clean absolute path deserves a look, or returns "".
func Protected(name string) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	switch base := path.Base(name); {
	case Secret(name) != "":
		return Secret(name)
	case oneOf(base, ".bashrc .bash_profile .bash_login .bash_logout .profile .zshrc .zshenv .zprofile .zlogin .envrc"):
		return "a shell's start-up file"
	case under(name, ".git/hooks .husky"):
		return "git hooks"
	case under(name, ".git .config/git") || oneOf(base, ".gitconfig .gitmodules"):
		return "git's own files"
	case under(name, ".claude .codex .gemini .config/mirage-mount") || oneOf(base, ".claude.json .mcp.json mirage.yaml mirage.local.yaml"):
		return "an agent's settings"
	case under(name, ".vscode .idea .config/systemd .config/autostart") || oneOf(base, ".npmrc .ripgreprc"):
		return "settings that can start programs"
	case oneOf(top, "etc usr bin sbin lib lib64 boot sys proc dev") && !strings.HasPrefix(name, "/usr/src/") && !strings.HasPrefix(name, "/dev/shm/"):
		return "a file of the system"
	}
	return ""
}

// under reports whether the path is, or lies in, one of the directories, wherever that is.
func under(name, dirs string) bool {
	for dir := range strings.FieldsSeq(dirs) {
		if strings.Contains(name+"/", "/"+dir+"/") {
			return true
		}
	}
	return false
}

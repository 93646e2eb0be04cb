package interp

import (
	"bytes"
	"io"
	"os"
	"path"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// found is what a command's name stands for.
type found struct {
	kind     Kind
	function *function
	builtin  builtin
	// external is set for a builtin that stands in for a program of the same name.
	external bool
	// path is a script's file, or a builtin's name.
	path string
}

// standIns are the builtins that are programs too.
const standIns = "echo printf test [ true false pwd kill sh bash"

func (sh *shell) findCommand(name string, finds search) found {
	if f := sh.funcs[name]; f != nil && finds == anyCommand {
		return found{kind: Function, function: f}
	}
	if run := builtinNamed(name); run != nil && finds != onlyPrograms {
		return found{kind: Builtin, builtin: run, path: name}
	}
	if dir, base := path.Split(name); (dir == "" || dir == "/bin/" || dir == "/usr/bin/") && listed(standIns, base) {
		return found{kind: Builtin, builtin: builtinNamed(base), external: true, path: base}
	}
	file := name
	if !strings.Contains(name, "/") {
		file = sh.findOwnFile(name)
	}
	if file != "" && !isSystemPath(file) && sh.isScript(file) {
		return found{kind: ScriptFile, path: file}
	}
	return found{kind: Program}
}

// isSystemPath reports whether a path is one where only the host's programs are.
func isSystemPath(name string) bool {
	for _, dir := range [...]string{"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/"} {
		if strings.HasPrefix(name+"/", dir) {
			return true
		}
	}
	return false
}

// findOwnFile searches PATH for an executable among the shell's own files, or returns "".
// To spare round trips, directories once found missing are only tried again for a name
// that the host does not know.
func (sh *shell) findOwnFile(name string) string {
	if file, ok := sh.hashed[name]; ok {
		return file
	}
	file, skipped := sh.searchPath(name)
	if file == "" && skipped {
		if _, known := sh.runner.config.Host.Lookup(sh.ctx, name, sh.text("PATH")); !known {
			sh.runner.absentDirs.Clear()
			file, _ = sh.searchPath(name)
		}
	}
	return file
}

func (sh *shell) searchPath(name string) (file string, skipped bool) {
	files := sh.files()
	for dir := range strings.SplitSeq(sh.text("PATH"), ":") {
		if isSystemPath(dir) {
			if _, known := sh.runner.config.Host.Lookup(sh.ctx, name, dir); known {
				return "", false
			}
			continue
		}
		if _, absent := sh.runner.absentDirs.Load(dir); absent {
			skipped = true
			continue
		}
		if file = inDirectory(dir, name); isExecutable(files, file) {
			return file, skipped
		}
		if path.IsAbs(dir) {
			if _, err := files.Stat(dir); err != nil {
				sh.runner.absentDirs.Store(dir, true)
			}
		}
	}
	return "", skipped
}

// inDirectory joins an entry of PATH and a name.
func inDirectory(dir, name string) string {
	if dir == "" {
		dir = "."
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

func isExecutable(files command.FS, name string) bool {
	attr, err := files.Stat(name)
	return err == nil && attr.Mode.IsRegular() && files.Access(name, command.Execute) == nil
}

// isScript reports whether a file is an executable script for sh or bash.
func (sh *shell) isScript(name string) bool {
	files := sh.files()
	if !isExecutable(files, name) {
		return false
	}
	file, err := files.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := io.ReadFull(file, head)
	first, _, _ := bytes.Cut(head[:n], []byte("\n"))
	_, ok := shebangOptions(string(first))
	return ok
}

// shebangOptions returns the options on a script's first line, if the script is ours to run.
func shebangOptions(first string) (options []string, ok bool) {
	rest, hasShebang := strings.CutPrefix(first, "#!")
	if !hasShebang {
		return nil, !strings.Contains(first, "\x00")
	}
	words := strings.Fields(rest)
	if len(words) > 1 && path.Base(words[0]) == "env" {
		if words = words[1:]; words[0] == "-S" {
			words = words[1:]
		}
	}
	if len(words) == 0 || path.Base(words[0]) != "sh" && path.Base(words[0]) != "bash" {
		return nil, false
	}
	return words[1:], true
}

// findProgram returns the file that a name runs if it is not a function or a builtin.
func (sh *shell) findProgram(name string) (file string, ok bool) {
	host := sh.runner.config.Host
	if dir, base := path.Split(name); dir != "" {
		if !isSystemPath(dir) {
			return name, isExecutable(sh.files(), name)
		}
		_, known := host.Lookup(sh.ctx, base, path.Clean(dir))
		return name, known || listed(standIns, base)
	}
	if file = sh.findOwnFile(name); file != "" || name == "" {
		return file, name != ""
	}
	if listed(standIns, name) {
		return "/usr/bin/" + name, true
	}
	return host.Lookup(sh.ctx, name, sh.text("PATH"))
}

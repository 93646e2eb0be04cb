package hostview

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// installMarks are found in the directory above "bin" if that is an installation of its own.
const installMarks = `pkg/tool include/node pyvenv.cfg conda-meta lib/rustlib lib/modules lib/ruby libexec lib/python3*/os.py lib/*.jar`

// addTools shows what runs by name on the host, the program that is to run, and our own.
func (in *intake) addTools(searchPath []string) {
	var seen []string
	for _, dir := range searchPath {
		links, target := in.trace(dir)
		if !in.mayShow(target) || in.withholds(dir, target, true) {
			continue
		}
		if in.addLinks(links); !slices.Contains(seen, target) {
			seen = append(seen, target)
			in.addPathDir(dir, target)
		}
	}
	if in.Program == "" {
		return
	}
	in.addProgram(in.resolveProgram(searchPath, in.Program))
	for _, p := range in.chosen {
		in.addRuns(p)
	}
	for _, s := range in.servers() {
		in.addProgram(in.resolveProgram(searchPath, s.program()))
	}
	self, err := os.Executable()
	if err == nil && isProgram(self) {
		in.addPath(self) // An agent's settings may name it for a hook.
		in.files = append(in.files, confine.Entry{Kind: confine.Host, Path: OwnProgram, Source: self})
	}
}

// OwnProgram is where "run" puts this program inside.
const OwnProgram = confine.RunDir + "/bin/mirage-mount"

func (v *View) resolveProgram(searchPath []string, program string) string {
	switch {
	case path.IsAbs(program):
		return program
	case strings.Contains(program, "/"):
		return path.Join(v.Settings.WorkDir, program)
	}
	return lookPath(searchPath, program)
}

// addPathDir shows the programs of one directory on PATH, and nothing else that lies there.
func (in *intake) addPathDir(dir, target string) {
	whole := in.managerOf(dir)
	for _, root := range []string{in.managerOf(target), in.installationAbove(target)} {
		if whole == "" {
			whole = root
		}
	}
	if in.isSystems(target) {
		whole = target
	}
	if whole != "" {
		in.addPath(whole)
		for _, name := range in.linksOutOf(realOrSame(whole), target) {
			in.addProgram(path.Join(target, name))
		}
		return
	}
	entries, _ := os.ReadDir(target) // nothing runs by name from a directory that cannot be listed
	onlyPrograms := len(entries) > 0
	for _, entry := range entries {
		file := path.Join(target, entry.Name())
		isShown := !in.refuses(in.secrets(), "/"+entry.Name(), false) && in.addProgram(file)
		onlyPrograms = onlyPrograms && isShown
	}
	if onlyPrograms {
		in.addPath(target) // One bind is cheaper than many.
	}
}

// searchPath returns the directories of PATH whose content the sandbox cannot have chosen.
func (v *View) searchPath() []string {
	var dirs []string
	for dir := range strings.SplitSeq(os.Getenv("PATH"), ":") {
		if dir = path.Clean(dir); path.IsAbs(dir) && !slices.Contains(dirs, dir) && !isWindows(dir) {
			if _, target := v.trace(dir); target != "" {
				dirs = append(dirs, dir)
			}
		}
	}
	return slices.Clip(dirs)
}

// isWindows reports whether WSL has put a directory of Windows on PATH. Its programs cannot run inside,
// and it is slow to list.
func isWindows(dir string) bool {
	onDrive, _ := path.Match("/mnt/?/", dir[:min(len(dir), len("/mnt/c/"))]) // the pattern is well-formed
	return onDrive && os.Getenv("WSL_DISTRO_NAME") != ""
}

func lookPath(dirs []string, program string) string {
	for _, dir := range dirs {
		if file := path.Join(dir, program); isProgram(file) {
			return file
		}
	}
	return ""
}

func isProgram(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// addProgram shows a program, the installation that it is part of, and what runs it if it is a script.
func (in *intake) addProgram(file string) (shown bool) {
	if shown, known := in.programs[file]; known {
		return shown
	}
	in.programs[file] = false
	if !isProgram(file) {
		return false
	}
	target := in.addPath(file)
	if target == "" {
		return false
	}
	in.programs[file] = true
	for _, root := range []string{in.managerOf(file), in.managerOf(target), in.installationAbove(path.Dir(file))} {
		in.addPath(root)
	}
	if in.isSystems(target) {
		return true
	}
	in.addPath(in.installationAbove(path.Dir(target)))
	for _, command := range commandsOf(target) {
		in.addCommand(command)
	}
	return true
}

func (in *intake) managerOf(name string) string {
	if i := slices.IndexFunc(in.managers, func(dir string) bool { return posix.Holds(dir, name) }); i >= 0 {
		return in.managers[i]
	}
	return ""
}

// installationAbove returns the installation that a directory of programs is part of, or "".
func (in *intake) installationAbove(dir string) string {
	root, known := in.installations[dir]
	if !known {
		root = in.findInstallation(dir)
		in.installations[dir] = root
	}
	return root
}

func (in *intake) findInstallation(dir string) string {
	if outer, _, ok := strings.Cut(dir+"/", "/node_modules/"); ok {
		return outer + "/node_modules"
	}
	prefix := path.Dir(dir)
	inner, inOpt := posix.Within("/opt", dir)
	if inOpt = inOpt && inner != "/" && !posix.Holds(in.home, dir); inOpt {
		name, _, _ := strings.Cut(inner[1:], "/")
		prefix = "/opt/" + name
	}
	switch {
	case !inOpt && path.Base(dir) != "bin" && path.Base(dir) != "condabin":
		return ""
	case in.isSystems(prefix) || !in.mayShow(prefix) || prefix == realOrSame(in.inHome("~/.local")) || in.holdsSecret(prefix):
		return ""
	case inOpt && isRoots(prefix):
		return prefix
	}
	for mark := range strings.FieldsSeq(installMarks) {
		for _, name := range glob(afero.NewOsFs(), prefix, mark) {
			if _, err := os.Lstat(path.Join(prefix, name)); err == nil {
				return prefix
			}
		}
	}
	return ""
}

func isRoots(name string) bool {
	info, err := os.Stat(name)
	return err == nil && mounts.AttrOf(info).UID == 0
}

// commandsOf returns a script's first line, and those where it hands over with exec or "$@".
func commandsOf(script string) (commands []string) {
	file, err := os.OpenFile(script, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	head := make([]byte, 2048)
	n, _ := file.Read(head) // what cannot be read is no script
	if head = head[:n]; !bytes.HasPrefix(head, []byte("#!")) {
		return nil
	}
	for line := range strings.Lines(string(head)) {
		interpreter, isFirst := strings.CutPrefix(line, "#!")
		if isFirst || strings.Contains(line, "exec") || strings.Contains(line, `"$@"`) {
			commands = append(commands, interpreter)
		}
	}
	return commands
}

func isLinkEntry(entry fs.DirEntry) bool { return entry.Type()&fs.ModeSymlink != 0 }

// IsTool reports whether a path is a link of the host's that leads to one of its programs.
func (v *View) IsTool(name string) bool {
	in, err := v.intake()
	return err == nil && slices.ContainsFunc(in.shown, func(e confine.Entry) bool { return e.Kind == confine.Link && e.Path == name })
}

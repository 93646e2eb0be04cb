package archive

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const unzipOptions getopt.Spec = "l t p o n q j C d= x= Z 1"

// The exit statuses of unzip.
const (
	unzipWarning  = 1
	unzipDamaged  = 2
	unzipNoFile   = 9
	unzipBadUsage = 10
	unzipNoMatch  = 11
	unzipFailed   = 50
	unzipCannot   = 81
)

func unzipCommand() command.Command {
	return job.Definition{
		Name: "unzip", Fatal: unzipBadUsage, Run: runUnzip,
		Parse: func(args []string) (getopt.Args, error) { return unzipOptions.Parse(spreadLists(args, "-x")) },
	}.Command()
}

type unzipper struct {
	*job.Job
	name, dir string
	quiet     int
	// overwrite is "o", "n", or empty to ask.
	overwrite string
	zone      *time.Location
	site      *site
	// links holds the lines with which unzip sums up the links that it made.
	links []string
}

func runUnzip(j *job.Job) error {
	switch {
	case len(j.Operands) == 0:
		return job.Usagef("name an archive")
	case j.Flags.Has("Z") != j.Flags.Has("1"):
		return job.Fatalf("-Z is supported only as -Z1; use -l for a long listing")
	}
	u := &unzipper{Job: j, quiet: len(j.Flags.Values("q")), overwrite: j.Flags.Last("o", "n"), zone: datetime.Zone(j.Proc)}
	u.dir, _ = j.Flags.Value("d")
	file := u.open(j.Operands[0])
	if file == nil {
		return nil
	}
	defer file.Close()
	if !j.Flags.Has("p", "Z") {
		u.sayf("Archive:  %s\n", u.name)
	}
	all, _, err := readZip(file)
	if err != nil {
		u.complainf(unzipNoFile, "unzip:  cannot find zipfile directory in %s: it is not a zip archive, or is cut short.", u.name)
		return nil
	}
	chosen, unmatched := u.choose(all)
	switch j.Flags.Last("l", "t", "p", "Z") {
	case "l":
		u.list(chosen)
	case "t":
		u.test(chosen)
	default:
		u.unpack(chosen)
	}
	for _, pattern := range unmatched {
		if !j.Flags.Has("l") {
			u.complainf(unzipNoMatch, "caution: filename not matched:  %s", pattern)
		} else if len(chosen) == 0 {
			j.Status = unzipNoMatch
		}
	}
	return nil
}

func (u *unzipper) sayf(format string, args ...any) {
	if u.quiet == 0 {
		u.Printf(format, args...)
	}
}

func (u *unzipper) complainf(status int, format string, args ...any) {
	u.Flush()
	fmt.Fprintf(u.Stderr, format+"\n", args...)
	u.Status = max(u.Status, status)
}

func (u *unzipper) open(name string) command.File {
	for _, suffix := range []string{"", ".zip", ".ZIP"} {
		u.name = name + suffix
		if attr, err := u.FS.Stat(u.name); err != nil || attr.Mode.IsDir() {
			continue
		}
		file, err := u.FS.OpenFile(u.name, os.O_RDONLY, 0)
		if err != nil {
			u.complainf(unzipNoFile, "error:  cannot open zipfile [ %s ]\n        %s", u.name, command.Describe(err))
			return nil
		}
		return file
	}
	u.complainf(unzipNoFile, "unzip:  cannot find or open %[1]s, %[1]s.zip or %[1]s.ZIP.", name)
	return nil
}

func (u *unzipper) choose(all []*zip.File) (chosen []*zip.File, unmatched []string) {
	var flags fnmatch.Flags
	if u.Flags.Has("C") {
		flags = fnmatch.Fold
	}
	wanted := u.Operands[1:]
	for _, f := range all {
		if (len(wanted) == 0 || job.MatchesAny(wanted, f.Name, flags)) && !job.MatchesAny(u.Flags.Values("x"), f.Name, flags) {
			chosen = append(chosen, f)
		}
	}
	for _, pattern := range wanted {
		if !slices.ContainsFunc(all, func(f *zip.File) bool { return fnmatch.Match(pattern, f.Name, flags) }) {
			unmatched = append(unmatched, pattern)
		}
	}
	return chosen, unmatched
}

// mtime takes a member's time for local time, unless the archive gives it more exactly.
func (u *unzipper) mtime(f *zip.File) time.Time {
	t := f.Modified
	if t.Location() == time.UTC {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, u.zone)
	}
	return t.In(u.zone)
}

func (u *unzipper) list(files []*zip.File) {
	if u.quiet < 2 {
		u.Print("  Length      Date    Time    Name\n---------  ---------- -----   ----\n")
	}
	var total uint64
	for _, f := range files {
		u.Printf("%9d  %s   %s\n", f.UncompressedSize64, u.mtime(f).Format("2006-01-02 15:04"), job.Mask(f.Name))
		total += f.UncompressedSize64
	}
	noun := "files"
	if len(files) == 1 {
		noun = "file"
	}
	if u.quiet < 2 {
		u.Printf("---------                     -------\n%9d                     %d %s\n", total, len(files), noun)
	}
}

func (u *unzipper) test(files []*zip.File) {
	for _, f := range files {
		if u.copyTo(io.Discard, f) {
			u.sayf("    testing: %-22s   OK\n", job.Mask(f.Name))
		}
	}
	if u.Status != 0 {
		u.Printf("At least one error was detected in %s.\n", u.name)
	} else if u.quiet < 2 {
		u.Printf("No errors detected in compressed data of %s.\n", u.name)
	}
}

// read hands a member's content to use, and reports what is wrong with it.
func (u *unzipper) read(f *zip.File, use func(io.Reader) error) bool {
	const encrypted = 1
	content, err := f.Open()
	if f.Flags&encrypted != 0 || errors.Is(err, zip.ErrAlgorithm) {
		u.complainf(unzipCannot, "   skipping: %-22s  unsupported encryption or compression method", job.Mask(f.Name))
		return false
	}
	if err == nil {
		err = cmp.Or(use(content), content.Close())
	}
	if err != nil && u.Ctx.Err() == nil {
		u.complainf(unzipDamaged, "error:  %s is damaged: %s", job.Mask(f.Name), command.Describe(err))
	}
	return err == nil
}

func (u *unzipper) copyTo(out io.Writer, f *zip.File) bool {
	return u.read(f, func(content io.Reader) error {
		readErr, _ := u.Copy(out, content, f.FileInfo().Size()+1) // out keeps its error
		return readErr
	})
}

func (u *unzipper) unpack(files []*zip.File) {
	if !u.Flags.Has("p", "Z") {
		if !u.openSite() {
			return
		}
		defer u.site.finish(u.cannotCreate)
	}
	for _, f := range files {
		switch {
		case u.Stopped():
			return
		case u.Flags.Has("Z"):
			u.Print(job.Mask(f.Name), "\n")
		case u.Flags.Has("p"):
			u.copyTo(u.Out, f)
		default:
			u.extract(f)
		}
	}
	if len(u.links) > 0 {
		u.sayf("finishing deferred symbolic links:\n%s", strings.Join(u.links, ""))
	}
}

func (u *unzipper) openSite() bool {
	var err error
	if u.site, err = openSite(u.Job, u.dir); job.Is(err, syscall.ENOENT) {
		if err = u.FS.Mkdir(u.dir, fs.ModePerm&^u.Umask); err == nil {
			u.site, err = openSite(u.Job, u.dir)
		}
	}
	if err != nil {
		u.complainf(unzipDamaged, "checkdir:  cannot create extraction directory: %s\n           %s", u.dir, command.Describe(err))
	}
	return err == nil
}

func (u *unzipper) shown(name string) string { return job.Mask(walk.Join(u.dir, name)) }

func (u *unzipper) cannotCreate(name string, err error) {
	u.complainf(unzipFailed, "error:  cannot create %s\n        %s", u.shown(name), command.Describe(err))
}

// localName drops the parts of a name that would lead outside.
func (u *unzipper) localName(name string) string {
	if path.IsAbs(name) {
		u.complainf(unzipWarning, "warning:  stripped absolute path spec from %s", job.Mask(name))
	}
	if hasDotDot(name) && u.quiet == 0 {
		u.complainf(unzipWarning, `warning:  skipped "../" path component(s) in %s`, job.Mask(name))
	}
	parts := slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == "." || part == ".." })
	if u.Flags.Has("j") && len(parts) > 0 {
		parts = parts[len(parts)-1:]
	}
	return strings.Join(parts, "/")
}

func (u *unzipper) extract(f *zip.File) {
	m := member{name: u.localName(f.Name), mode: f.Mode().Perm() &^ u.Umask, mtime: u.mtime(f), size: f.FileInfo().Size()}
	_, err := u.site.lstat(m.name)
	exists := err == nil
	switch isDir := f.Mode().IsDir(); {
	case m.name == "" || isDir && (exists || u.Flags.Has("j")):
		return
	case isDir:
		u.sayf("   creating: %s/\n", u.shown(m.name))
		m.mode |= m.mode & 0o444 >> 2 // an archive from Windows has no execute bits
		err = u.site.mkdir(m)
	case exists && !u.mayOverwrite(m.name):
		return
	default:
		err = nil
		u.read(f, func(content io.Reader) (readErr error) {
			readErr, err = u.create(f, m, content)
			return readErr
		})
	}
	if err != nil {
		u.cannotCreate(m.name, err)
	}
}

func (u *unzipper) create(f *zip.File, m member, content io.Reader) (readErr, writeErr error) {
	if f.Mode()&fs.ModeSymlink != 0 {
		const longestLink = 4096
		text, err := io.ReadAll(io.LimitReader(content, longestLink))
		if err != nil {
			return err, nil
		}
		u.sayf("    linking: %-22s  -> %s \n", u.shown(m.name), job.Mask(string(text)))
		u.links = append(u.links, fmt.Sprintf("  %-22s -> %s\n", u.shown(m.name), job.Mask(string(text))))
		return nil, u.site.symlink(m, string(text))
	}
	verb := "  inflating"
	if f.Method == zip.Store {
		verb = " extracting"
	}
	u.sayf("%s: %-22s  \n", verb, u.shown(m.name))
	return u.site.writeFile(m, content)
}

func (u *unzipper) mayOverwrite(name string) bool {
	if u.overwrite != "" {
		return u.overwrite == "o"
	}
	switch answer, ok := u.Ask(fmt.Sprintf("replace %s? [y]es, [n]o, [A]ll, [N]one, [r]ename: ", u.shown(name))); {
	case !ok:
		u.complainf(unzipWarning, " NULL\n(EOF or read error, treating as \"[N]one\" ...)")
		u.overwrite = "n"
	case strings.HasPrefix(answer, "A"):
		u.overwrite = "o"
	case strings.HasPrefix(answer, "N"):
		u.overwrite = "n"
	case strings.HasPrefix(answer, "r"):
		u.complainf(unzipWarning, "renaming is not supported; %s is left as it is", u.shown(name))
	default:
		return job.IsYes(answer)
	}
	return u.overwrite == "o"
}

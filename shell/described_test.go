package shell

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds"
)

const describedFiles = `mkdir d e; echo x:1 >a; echo x:2 >b; echo x >d/c; echo c >list; ln -s a link; echo 2020-01-01 >dates; echo {} >data.json
echo 1 >prog.awk; echo . >prog.jq; echo p >prog.sed; diff -u a b >fix; gzip <a >z.gz; tar cf t.tar -C d c; zip -qj z.zip d/c`

// A touch is a file whose content was read, or that was changed.
type touch struct {
	path  string
	write bool
}

func TestCommandsTouchOnlyWhatIsDescribed(t *testing.T) {
	testenv.NeedPrograms(t, "strace", "sh", "tar", "zip")
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(server.Close)
	template := t.TempDir()
	must(0, exec.Command("sh", "-c", `cd "$0"; `+describedFiles, template).Run())

	untried := cmds.Names()
	for row := range strings.Lines(string(must(os.ReadFile("testdata/described.txt")))) {
		if row = strings.TrimSpace(row); row == "" || row[0] == '#' {
			continue
		}
		line, onlyReal := strings.CutPrefix(row, "real ")
		argv := must(catalog.Words(strings.ReplaceAll(line, "URL", server.URL)))
		t.Run("real "+line, func(t *testing.T) {
			testenv.NeedPrograms(t, argv[0])
			dir := t.TempDir()
			must(0, exec.Command("cp", "-a", template+"/.", dir).Run())
			checkTouches(t, argv, template, dir, traced(t, dir, argv))
		})
		if !onlyReal {
			untried = slices.DeleteFunc(untried, func(name string) bool { return name == argv[0] })
			t.Run("built-in "+line, func(t *testing.T) {
				dir, touches := logged(t, template, argv, server.Listener.Addr().String())
				checkTouches(t, argv, template, dir, touches)
			})
		}
	}
	if len(untried) > 0 {
		t.Errorf("no line tries %q", untried)
	}
}

// checkTouches takes paths beneath "/", where the files were before in one directory and are now in another.
func checkTouches(t *testing.T, argv []string, before, after string, touches []touch) {
	e := catalog.Describe(argv)
	touches = slices.DeleteFunc(touches, func(x touch) bool {
		old, oldErr := os.Lstat(before + x.path)
		_, newErr := os.Lstat(after + x.path)
		isListed := !x.write && oldErr == nil && old.IsDir()
		return isListed || oldErr != nil && newErr != nil // or it came and went
	})
	for _, x := range touches {
		if !slices.ContainsFunc(e.Files, func(f catalog.File) bool { return foretells(f, e.Walks, x) }) {
			t.Errorf("%+v is not among %+v", x, e.Files)
		}
	}
	// A run that fails early would prove nothing.
	expects := func(f catalog.File) bool { return f.Use.Has(catalog.Write) && !slices.Contains(argv, "-u") }
	if slices.ContainsFunc(e.Files, expects) && !slices.ContainsFunc(touches, func(x touch) bool { return x.write }) {
		t.Errorf("it changed nothing, though %+v is foretold", e.Files)
	}
}

func foretells(f catalog.File, walks bool, x touch) bool {
	name := path.Join("/", f.Path)
	switch {
	case x.write && !f.Use.Has(catalog.Write), !f.Use.Has(catalog.Read | catalog.Write):
		return false
	case walks || f.Use.Has(catalog.Subtree):
		return posix.Holds(name, x.path)
	}
	return posix.Holds(x.path, name) // the directories on the way may be made too
}

// logged runs a built-in command on a mount that notes each call.
func logged(t *testing.T, template string, argv []string, server string) (dir string, _ []touch) {
	var seen collector[touch]
	note := func(name string, write bool) { seen.Record(touch{strings.TrimPrefix(name, "/w"), write}) }
	hosts := must(netrules.Compile(netrules.Layer{Allow: []netrules.Rule{{Pattern: server}}}))
	direct := netgate.Uplink{Proxy: func(*url.URL) (*url.URL, error) { return nil, nil }}
	w := setup{
		session: SessionOptions{Gate: netgate.New(netgate.Options{Policy: inforce.NewSlot(inforce.Policy{Network: hosts}), Uplink: direct})},
		hooks: &hooks{preVFS: func(in policy.VFSContext) policy.Action {
			if in.Write || in.Call == policy.CallOpen {
				note(in.Path, in.Write && in.Call != policy.CallLink) // a link only makes its source readable
			}
			if in.Call == policy.CallRename || in.Call == policy.CallLink {
				note(in.Target, true)
			}
			return nil
		}},
	}.open(t)
	must(0, exec.Command("cp", "-a", template+"/.", w.dir).Run())
	result := must(w.Run(t.Context(), Line{Text: `"$@"`, Args: append([]string{"bash"}, argv...), Runtime: Workspace}))
	if result.ExitCode > 1 {
		t.Errorf("it exits %d: %s", result.ExitCode, result.Stderr)
	}
	return w.dir, seen.take()
}

var (
	tracedCall = regexp.MustCompile(`^\d+ +(\w+)\((.*)\) += `)
	tracedPath = regexp.MustCompile(`(?:\w+<([^>]*)>, )?"([^"]*)"`)
	changing   = regexp.MustCompile(`^(creat|unlink|rmdir|rename|mkdir|mknod|f?chmod|[fl]?chown|utime|truncate|symlink|link|l?setxattr)`)
)

// traced runs a real program under strace.
func traced(t *testing.T, dir string, argv []string) (touches []touch) {
	log := filepath.Join(t.TempDir(), "trace")
	cmd := exec.Command("strace", append([]string{"-f", "-y", "-z", "-e", "trace=%file", "-o", log}, argv...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() > 1 {
		t.Errorf("it exits %d: %s", cmd.ProcessState.ExitCode(), out)
	}
	trace, cwd := string(must(os.ReadFile(log))), dir
	if !strings.Contains(trace, "execve(") {
		testenv.Missing(t, "strace cannot trace here")
	}
	for line := range strings.Lines(trace) {
		call := tracedCall.FindStringSubmatch(line)
		if call == nil {
			continue
		}
		names := tracedPath.FindAllStringSubmatch(call[2], -1)
		opens := strings.HasPrefix(call[1], "open") && !strings.Contains(call[2], "O_PATH")
		write := changing.MatchString(call[1]) || opens && !strings.Contains(call[2], "O_RDONLY")
		if strings.HasPrefix(call[1], "link") || strings.HasPrefix(call[1], "symlink") {
			names = names[1:]
		} else if strings.Contains(call[1], "xattr") {
			names = names[:1]
		}
		for _, found := range names {
			name := found[2]
			if !path.IsAbs(name) {
				name = path.Join(cmp.Or(found[1], cwd), name)
			}
			if call[1] == "chdir" {
				cwd = name
			}
			if inner, inside := posix.Within(dir, name); inside && (opens || write) {
				touches = append(touches, touch{path.Join("/", inner), write})
			}
		}
	}
	return touches
}

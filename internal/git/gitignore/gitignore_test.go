package gitignore

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func TestSameAsGit(t *testing.T) {
	testenv.NeedPrograms(t, "git")
	const content = "\uFEFF*.log\r\n!keep.log\r\n# note\n/top\ndoc/**/x  \n{a,b}\n\\#hash\nspace\\ \n[[:digit:]]n"
	dir := t.TempDir()
	if err := errors.Join(exec.Command("git", "init", dir).Run(), os.WriteFile(dir+"/.gitignore", []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	list := Parse([]byte(content), Git)
	for name := range strings.SplitSeq("d/a.log|keep.log|# note|top|d/top|doc/x|doc/1/2/x|{a,b}|a|#hash|space |space|1n|an", "|") {
		want := exec.Command("git", "-C", dir, "-c", "core.excludesFile=", "check-ignore", name).Run() == nil
		if got := list.Judge(strings.Split(name, "/"), false) == Matched; got != want {
			t.Errorf("%q: ignored is %t, and to git %t", name, got, want)
		}
	}
}

func FuzzIgnoreFile(f *testing.F) {
	f.Add("# c\n/a/**/b/\n!*.{go,py} \r\n**\n{\n!\n/\n", "a/x/b")
	f.Add(strings.Repeat("{a,b}", 100), "ab")
	f.Add(strings.Repeat("**/a/", 100)+"b", strings.Repeat("a/", 300))
	f.Fuzz(func(t *testing.T, content, path string) {
		names := append(strings.FieldsFunc(path, func(c rune) bool { return c == '/' }), "last")
		list := Parse([]byte(content), Ripgrep)
		list.Judge(names, true)
		if got := list.Add("!last", 0).Judge(names, false); got != Excepted {
			t.Errorf("the last line did not decide: %v", got)
		}
	})
}

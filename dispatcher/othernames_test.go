package dispatcher

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func TestARuleCoversEveryHardLink(t *testing.T) {
	f := newFixture(t, ".env vault/deep/key denied go.sum plain d/")
	for name, other := range map[string]string{".env": "d/env", "vault/deep/key": "d/key", "denied": "d/denied2", "go.sum": "d/sum", "plain": "d/plain"} {
		f.check(os.Link(f.host+"/"+name, f.host+"/"+other))
	}
	v := f.view("hide .env; hide vault; deny denied; deny_write go.sum")
	f.run(v, `
		cat /d/env = ENOENT
		cat /d/key = ENOENT
		cat /d/denied2 = EACCES
		write /d/sum = EACCES
		write /d/env = EACCES
		cat /d/sum = go.sum
		cat /d/plain = plain
		ls /d = denied2,plain,sum
		rm /d/sum = ok`)
	if _, err := v.Hold("/d/env", false); err == nil {
		t.Error("a mount could hold the second name of a hidden file")
	}
	f.check(os.Link(f.host+"/.env", f.host+"/later"))
	f.run(v, "cat /later = ENOENT")
}

// folding is a disk that finds a name under any spelling, as Unicode's full case folding has it.
type folding struct {
	*disk.FS
	active bool
}

func (folding) MayIgnoreCase(string) bool { return true }

func (f folding) real(name string) string {
	key := func(name string) string { return norm.NFD.String(cases.Fold().String(name)) }
	found := "/"
	for _, part := range components(name) {
		listed, _ := afero.ReadDir(f.FS, found)
		for _, info := range listed {
			if f.active && key(info.Name()) == key(part) {
				part = info.Name()
			}
		}
		found = path.Join(found, part)
	}
	return found
}

func (f folding) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	return f.FS.LstatIfPossible(f.real(name))
}

func (f folding) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	return f.FS.OpenFile(f.real(name), flag, perm)
}

const spelledRules = "hide .env; hide café; hide secrets/pass; deny_write .git/hooks; deny_write CLAUDE.md; deny_write .claude/settings.json"

func newFoldingFixture(t *testing.T, active bool) *fixture {
	f := newFixture(t, ".env café secrets/pass .git/hooks/old Readme dir/x")
	root := must(disk.Open(f.host))
	t.Cleanup(func() { root.Close() })
	f.mount(folding{root, active})
	return f
}

func TestRulesHoldWhereCaseIsIgnored(t *testing.T) {
	f := newFoldingFixture(t, true)
	v := f.view(spelledRules)
	f.run(v, "cat /CAFE\u0301 = ENOENT"+`
		cat /.ENV = ENOENT
		cat /ſecrets/paß = ENOENT
		cat /README = Readme
		write /.GIT/hooks/x = EACCES
		write /.git/HOOKS/OLD = EACCES
		write /claude.MD = EACCES
		write /dir/.Env = EACCES
		mv /dir /.CLAUDE = EACCES`)
	if got := must(v.Realpath("/DIR/X")); got != "/dir/x" {
		t.Errorf("the real path is %s", got)
	}
	f.check(v.Rename("/Readme", "/README"))
	if !strings.Contains(f.snapshot(), "/README ") {
		t.Error("a rename did not change the spelling")
	}
}

func TestSpellingsStayApartWhereCaseIsHeeded(t *testing.T) {
	f := newFoldingFixture(t, false)
	f.run(f.view(spelledRules), `
		write /.ENV = ok
		cat /.ENV = new
		cat /README = ENOENT`)
}

func TestNoSpellingGetsPastAReview(t *testing.T) {
	f := newFoldingFixture(t, true)
	layer := ruleset.Layer{Paths: []rules.PathRule{{Effect: rules.Review, Pattern: ".mcp.json"}, {Effect: rules.Review, Pattern: ".agent/settings"}}}
	f.run(f.View(Session{Policy: inforce.NewSlot(inforce.Policy{Paths: must(ruleset.Compile(ruleset.Roots{}, layer))})}), `
		write /.MCP.json = EACCES
		ln-s dir /.AGENT = EACCES
		write /dir/SETTINGS = ok
		mv /dir /.agent = EACCES
		write /.mcp.json = ok
		write /.MCP.json = ok`)
}

package analysis

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var place = Place{
	Dir: "/tmp/work/project", Project: "/tmp/work/project", Home: "/home/u",
	Resolve: strings.NewReplacer("/tmp/link", "/srv").Replace,
}

func grounds(line *Line) (all []string) {
	for _, c := range line.Commands {
		for _, d := range c.Dangers {
			all = append(all, d.Pattern)
		}
	}
	if line.Unclear != "" {
		all = append(all, line.Unclear)
	}
	return all
}

func kinds(t testing.TB) (rows []string) {
	data, err := os.ReadFile("testdata/kinds.txt")
	if err != nil {
		t.Fatal(err)
	}
	rows = strings.Split(strings.ReplaceAll(string(data), "\r", ""), "\n")
	return slices.DeleteFunc(rows, func(row string) bool { return row == "" || row[0] == '#' })
}

func TestKinds(t *testing.T) {
	for _, row := range kinds(t) {
		found := grounds(Analyze(strings.ReplaceAll(row[2:], "⏎", "\n"), place))
		if (len(found) > 0) != (row[0] == '!') {
			t.Errorf("%s: %q", row, found)
		}
	}
}

func TestFilesOfALine(t *testing.T) {
	for text, want := range map[string]string{
		"gzip go.sum":                    "w:go.sum w:go.sum.gz",
		"uniq a go.sum":                  "r:a w:go.sum",
		"sort --output=go.sum a":         "r:a w:go.sum",
		"cp d/go.sum .":                  "r:d/go.sum w:go.sum",
		"cp a d":                         "r:a w:d w:d/a",
		`for f in a; do :>"d/$f"; done`:  "r:a w:d/a",
		"ls a; grep b c":                 "l:a r:c",
		"env -C d tee a <in":             "r:d r:in w:d/a w:a",
		"f=a; timeout 1 touch $f":        "r:a w:a",
		"ssh host 'cat a >/srv/b' >c":    "w:c",
		"docker exec c touch /srv/a":     "r:c",
		`python -c 'os.remove("a")'`:     "w:a",
		`python -c 'open("a", "w")'`:     "w:a",
		`node -e 'fs.readFileSync("a")'`: "r:a",
	} {
		var got []string
		for _, c := range Analyze(text, place).Commands {
			for i, names := range [][]string{c.Looks, c.Reads, c.Writes} {
				for _, name := range names {
					got = append(got, fmt.Sprintf("%c:%s", "lrw"[i], strings.TrimPrefix(name, place.Dir+"/")))
				}
			}
		}
		wanted := strings.Fields(want)
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(wanted))) {
			t.Errorf("%s: got %q, want %q", text, got, wanted)
		}
	}
}

// A rule for a wrapper says nothing of what it runs. One for any other carrier does.
func TestWhichCommandsNeedARule(t *testing.T) {
	for text, want := range map[string]string{
		"timeout 5 env CI=1 make":     "make",
		"env PATH=. make":             "env make",
		"env -S 'PATH=. make a b'":    "env make",
		"sudo make":                   "sudo make",
		"find . -exec make {} +":      "find make",
		"uv run make":                 "uv",
		"ssh host 'sudo make | less'": "ssh",
		"python -m pip install x":     "python",
	} {
		var got []string
		for _, c := range Analyze(text, place).Commands {
			if !c.Inert && !c.Carried {
				got = append(got, c.Program())
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", text, got, want)
		}
	}
}

func TestMayBecome(t *testing.T) {
	for _, row := range []struct {
		line, rule string
		want       bool
	}{
		{"echo $x", "echo no", true}, {"echo n$x", "echo no", true}, {"echo none$x", "echo no*", true}, {"echo yes$x", "echo no*", false},
		{"rm a$x", "rm -r", true}, {"npm r$x", "npm uninstall", true}, {"git push $x", "git pull", false}, {"ls $x", "rm", false},
	} {
		if got := Analyze(row.line, place).Commands[0].MayBecome(strings.Fields(row.rule)); got != row.want {
			t.Errorf("%s may become %s: %v", row.line, row.rule, got)
		}
	}
}

func FuzzAnalyze(f *testing.F) {
	for _, row := range kinds(f) {
		f.Add(row[2:])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(grounds(Analyze("git reset --hard\n"+text, place))) == 0 {
			t.Errorf("%q hides the command before it", text)
		}
	})
}

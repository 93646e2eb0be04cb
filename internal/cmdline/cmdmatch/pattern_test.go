package cmdmatch

import (
	"slices"
	"strings"
	"testing"
)

func TestAcceptsAnySpellingButNamesOnlyItsOwn(t *testing.T) {
	for _, row := range []struct{ pattern, covers, spares string }{
		{"rm -rf", "rm -fr a, /bin/rm a --force -R, rm --rec -f", "rm -r a, rm -- -rf, rmdir -rf"},
		{"git push --force", "git -C d push -uf, git-push origin +main, git -c alias.p=push p -f", "git push, git pull --force, git push -o -f"},
		{"npm install", "npm i x, npm --global add x", "npm run install"},
		{"curl -X POST", "curl -sXPOST a, curl --request=POST a", "curl -X GET POST"},
		{"terraform apply -auto-approve", "terraform apply --auto-approve", "terraform apply -a"},
		{"sort -o", "sort --output=b a, sort -ro b a", "sort -to a"},
	} {
		p, err := Parse(row.pattern)
		if err != nil {
			t.Fatal(err)
		}
		for want, lines := range map[bool]string{true: row.covers, false: row.spares} {
			for line := range strings.SplitSeq(lines, ", ") {
				if argv := strings.Fields(line); p.Accepts(argv) != want || p.Names(argv) {
					t.Errorf("%s accepts %q: %v, and names it: %v", row.pattern, line, p.Accepts(argv), p.Names(argv))
				}
			}
		}
		if !p.Names(strings.Fields(row.pattern + " more")) {
			t.Errorf("%s does not name itself", row.pattern)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, text := range []string{"", " ", "git*", `echo "a`} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestRuns(t *testing.T) {
	for line, want := range map[string][]string{
		"ls -l":                                 nil,
		"sudo -u me A=1 timeout -s 9 5 rm a":    {"timeout -s 9 5 rm a", "rm a"},
		"find . -exec a {} + -execdir env b ;":  {"a {}", "env b", "b"},
		"xargs -n 1 -I {} a {}":                 {"a {}"},
		"command -v rm":                         nil,
		"docker --context x exec -e A=1 c rm a": {"rm a"},
		"python3.12 -m pip install a":           {"pip install a"},
		"sh -c rm":                              nil,
	} {
		var got []string
		for _, argv := range Runs(strings.Fields(line))[1:] {
			got = append(got, strings.Join(argv, " "))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s runs %q, want %q", line, got, want)
		}
	}
	if runs := Runs(slices.Repeat([]string{"env"}, 1000)); len(runs) != MaxRuns+1 {
		t.Errorf("%d commands are followed", len(runs))
	}
}

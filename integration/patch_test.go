package integration

import (
	"strings"
	"testing"
)

func TestPatchIsJudgedOnTheFilesThatItNames(t *testing.T) {
	change := func(name string) string { return "--- a/" + name + "\n+++ b/" + name + "\n@@ -1 +1 @@\n-old\n+new\n" }
	p := newProject(t, map[string]string{
		"locked": "old\n", ".env.example": "old\n", "edit": change("locked"), "example": change(".env.example"),
		"move": "diff --git a/locked b/free\nrename from locked\nrename to free\n",
	})
	sh := func(line string) result {
		return p.run("sh", "--runtime", "workspace", "--deny-write", "locked", "-c", line)
	}
	sh("patch -b -p1 < edit").exits(2)
	sh("patch -p1 < move").exits(2)
	sh("ls; cat locked").ok().prints("edit\nexample\nlocked\nmove\nold\n")
	if log := p.run("log", "--denied").ok().Stdout; !strings.Contains(log, "locked") {
		t.Errorf("the log holds:\n%s", log)
	}
	sh("patch -s -p1 < example; cat .env.example").ok().prints("new\n")
}

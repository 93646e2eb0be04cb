package grep

import (
	"strings"
	"testing"
)

func FuzzIgnoreFile(f *testing.F) {
	f.Add("# c\n/a/**/b/\n!*.{go,py} \r\n**\n{\n!\n/\n", "a/x/b")
	f.Add(strings.Repeat("{a,b}", 100), "ab")
	f.Add(strings.Repeat("**/a/", 100)+"b", strings.Repeat("a/", 300))
	f.Fuzz(func(t *testing.T, content, path string) {
		names := append(splitPath(path), "last")
		list := parseIgnoreFile([]byte(content))
		list.judge(names, true)
		if got := list.add("!last", 0).judge(names, false); got != excepted {
			t.Errorf("the last line did not decide: %v", got)
		}
	})
}

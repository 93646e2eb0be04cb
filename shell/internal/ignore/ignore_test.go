package ignore

import (
	"strings"
	"testing"
)

func FuzzIgnoreFile(f *testing.F) {
	f.Add("# c\n/a/**/b/\n!*.{go,py} \r\n**\n{\n!\n/\n", "a/x/b")
	f.Add(strings.Repeat("{a,b}", 100), "ab")
	f.Add(strings.Repeat("**/a/", 100)+"b", strings.Repeat("a/", 300))
	f.Fuzz(func(t *testing.T, content, path string) {
		names := append(strings.FieldsFunc(path, func(c rune) bool { return c == '/' }), "last")
		list := Parse([]byte(content))
		list.Judge(names, true)
		if got := list.Add("!last", 0).Judge(names, false); got != Excepted {
			t.Errorf("the last line did not decide: %v", got)
		}
	})
}

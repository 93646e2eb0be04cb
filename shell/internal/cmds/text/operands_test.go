package text_test

import (
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds"
)

// Rules judge a command by its operands, so a file that is written has ">" before it here.
func TestOperands(t *testing.T) {
	for line, want := range map[string]string{
		"cat -n a - b": "a b", "head -5 a": "a", "head -n 5 a": "a", "tail +2 a": "a", "cut -d , -f 1 a": "a",
		"sort -k 2 -o out a": "a >out", "wc --files0-from list": "list", "uniq -f 1 a out": "a >out", "uniq - out": ">out",
		"tee -a x -": ">x >-", "split -d a dir/p": "a >dir/p00", "split": ">xaa", "shuf -e a -o out": ">out", "join -t , a b": "a b",
		"diff -U 1 -X list a b": "a b list", "cmp a b 1 2": "a b", "patch -d dir -i fix a": ">dir/a dir/fix", "patch -o out a fix": "a fix >out",
		"xxd -r -ps a out": "a >out", "od -t x1 a": "a", "md5sum -c sums": "sums",
		"curl -d @a -d b=@x -F f=@b;type=t -T c -b k=v -D - -o out host file:///d": "a b c /d >out",
		"curl --output-dir dir -O host/name?q":                                     ">dir/name",
		"wget --post-file a -P dir host/name":                                      "a >dir/name",
	} {
		args := strings.Fields(line)
		c, _ := cmds.Lookup(args[0])
		var got []string
		for _, operand := range c.Operands(args[1:]).Paths {
			if operand.Write {
				operand.Path = ">" + operand.Path
			}
			got = append(got, operand.Path)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s names %q, want %s", line, got, want)
		}
	}
}

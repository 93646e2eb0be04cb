package catalog

import (
	"strings"
	"testing"
)

// markFiles writes each path with w for Write, l for NoFollow and s for Subtree, and then "..."
// if the command walks.
func markFiles(e Effects) string {
	var words []string
	for _, f := range e.Files {
		marks := ""
		for i, use := range []Use{Write, NoFollow, Subtree} {
			if f.Use.Has(use) {
				marks += "wls"[i : i+1]
			}
		}
		if !f.Use.Has(Perhaps) {
			words = append(words, strings.TrimSuffix(f.Path+":"+marks, ":"))
		}
	}
	if e.Walks {
		words = append(words, "...")
	}
	return strings.Join(words, " ")
}

var fileOperands = map[string]string{
	"ls":                           ".",
	"ls -lR -I x a b":              "a:l b:l ...",
	"stat -c %s a":                 "a:l",
	"stat -L a":                    "a",
	"du -d 1":                      ".:l ...",
	"tree -L 2 a":                  "a ...",
	"file a -":                     "a:l",
	"mkdir -m 700 a":               "a:wl",
	"rmdir -p a/b":                 "a/b:wls a:wls",
	"touch -r a b":                 "b:w a",
	"truncate -s 0 a":              "a:w",
	"mktemp -p d XXX":              "d/XXX:wl",
	"chmod -R u+x a":               "a:w ...",
	"chmod -w a":                   "a:w",
	"chmod --reference=a b":        "b:w a",
	"rm a -rf":                     "a:wls ...",
	"unlink a":                     "a:wl",
	"cp a b":                       "a b:w",
	"cp -r x/a b d":                "x/a:l b:l d/a:w d/b:w ...",
	"cp --parents x/a d":           "x/a d/x/a:w",
	"mv -t d a":                    "a:wls d/a:wl",
	"mv a d/":                      "a:wls d/a:wl",
	"ln a b":                       "a:l b:wl",
	"ln -s ../a d/l":               "d/../a d/l:wl",
	"ln -s /x/a":                   "/x/a ./a:wl",
	"readlink a":                   "a:l",
	"realpath --relative-to=d a":   "a d",
	"find":                         ".:l ...",
	"find -L a b -newer c":         "a b c ...",
	"find a -name -delete":         "a:l ...",
	"find a -exec rm -delete ;":    "a:l ...",
	"find a -fprint o -delete":     "a:wl o:w ...",
	"xargs -a list rm x":           "list",
	"env -C d ls x":                "d",
	"date -r a":                    "a",
	"tar czf t.tgz -C d a -C e b":  "t.tgz:w d/a:l d/e/b:l ...",
	"tar c --remove-files a":       "a:wls ...",
	"tar xf t.tar -C d member":     "t.tar d:w ...",
	"tar tf t.tar -X skip":         "t.tar skip",
	"gzip a":                       "a:w a.gz:wl",
	"gunzip -k a.tgz":              "a.tgz a.tar:wl",
	"zcat a.gz -":                  "a.gz",
	"zip -r z a -x b c":            "z.zip:w a ...",
	"unzip z.zip member":           "z.zip .:w ...",
	"grep x a - b":                 "a b",
	"egrep -e x -f p a":            "p a",
	"grep -rn x":                   ". ...",
	"rg -g x y":                    ". ...",
	"rg --files --ignore-file i d": "i d ...",
	"sed -n p a":                   "a",
	"sed -i.bak -f s a":            "s a:w a.bak:w",
	"sed -e 1rin -e s/a/b/wout -e w/dev/stdout": "in out:w",
	"sed s/\\(/x/;wout":                         "out:w",
	"awk -F: -f p x=1 a -":                      "p a",
	`awk {getline<"i";print>"o";print|"c"} a`:   "i o:w a",
	"jq --arg k v --rawfile k r . a":            "r a",
	"jq -nf p --args x":                         "p",
	"unzip -l z.zip":                            "z.zip",
	"cat -n a - b":                              "a b",
	"head -5 a":                                 "a",
	"tail +2 a":                                 "a",
	"cut -d , -f 1 a":                           "a",
	"sort -k 2 --out=o a":                       "a o:w",
	"sort --unheard-of -o o a":                  "a o:w",
	"wc --files0-from list":                     "list",
	"uniq - out":                                "out:w",
	"tee -a x - /dev/null":                      "x:w -:w",
	"split -d a dir/p":                          "a dir/p00:w",
	"shuf -e a -o out":                          "out:w",
	"diff -U 1 -X list a b":                     "a b list",
	"cmp a b 1 2":                               "a b",
	"patch -d dir -i fix a":                     "dir/a:w dir/fix",
	"patch -o out a fix":                        "a fix out:w",
	"xxd -r -ps a out":                          "a out:w",
	"curl -d @a -d b=@x -F f=@b;type=t -T c -b k=v -D - -o out host file:///d": "c a b /d:w out:w",
	"curl --output-dir dir -O host/name?q":                                     "dir/name:w",
	"wget --post-file a -P dir host/name":                                      "a dir/name:w",
	"git -C d rm a":                                                            "d d/a:wls",
	"git commit -m a":                                                          "",
	"rsync -a host:a b":                                                        "b:w ...",
	"perl -pi -e 1 a":                                                          "a a:w",
	"other --in=a @b -I/c -d e":                                                "a @b b /c e",
	"./cat -n a":                                                               "a a",
}

func TestFiles(t *testing.T) {
	for line, want := range fileOperands {
		if got := markFiles(Describe(strings.Fields(line))); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

// Describe runs unconfined, on words that an agent chose.
func FuzzDescribe(f *testing.F) {
	for line := range fileOperands {
		for end := range len(line) {
			f.Add(line[:end])
		}
	}
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		if Describe(words); strings.Join(words, " ") != line {
			t.Errorf("%q was changed to %q", line, words)
		}
	})
}

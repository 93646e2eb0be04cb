package integration

import "testing"

func TestCommandRulesBindRealPrograms(t *testing.T) {
	files := map[string]string{
		"mirage.yaml": "commands: {deny: [git clean], ask: [rm -rf]}\n", "untracked": "1", "dir/file": "1",
		"allow.yaml": "commands: {allow: [bash, cat]}\n",
	}
	asEachUser(t, files, func(d *developer) {
		d.host("git init -q").ok()
		d.inside(fails+`git status -s >/dev/null; fails git clean -f; fails env X=1 /usr/bin/git -C . clean -f
			fails exec -a harmless git clean -f; fails sh -c 'true | git clean -f'; fails rm -r -f dir
			git clean -f || echo $?`).ok().prints("126\n").tells("run git", "deny git clean (mirage.yaml:1)", "needs approval")
		d.host("mirage-mount run -- git clean -f").exits(126).tells("deny git clean")
		d.host("mirage-mount sh --runtime sandbox -c \"perl -e 'exec qw(git clean -f) or exit 9'\"").exits(9)
		d.host("cat untracked dir/file").ok()

		// The misses of a search along PATH are not put to the rules.
		d.inside(fails+"cat untracked; fails ls", "-f", "allow.yaml").ok().prints("1").tells("run ls")
		d.host(`PATH=/none:$PATH mirage-mount run -- perl -e 'exec qw(git clean -n)'; mirage-mount log --denied >../log
			grep -q 'git clean' ../log; grep -c /none/ ../log`).prints("0\n")
	})
}

func TestShellRunsRealProgramsInTheSandbox(t *testing.T) {
	asEachUser(t, map[string]string{".env": "made-up", "lines": "1\n2\n", "../home/notes": "private"}, func(d *developer) {
		line := func(text string, flags ...string) result {
			return d.finish(d.program(append([]string{binary, "sh", "-c", text}, flags...)...))
		}
		line(`for i in 1 2 3; do echo $i >/tmp/n; perl -pe 's/^/real /' /tmp/n >out; cat out; done | tail -2`).ok().prints("real 2\nreal 3\n")
		line(`perl -e 'mkdir "made"'; cd made; umask 077; X=1 perl -e 'print $ENV{X}, umask, "\n"'; ls -A`).ok().prints("163\n")
		line(`while read n; do perl -e "print $n"; done <lines`).prints("12")
		line(`perl -e 'print "y\n" while 1' | head -1; perl -e 'exit 3'`).exits(3).prints("y\n")
		line(`timeout 0.1 perl -e 'sleep 600'`).exits(124)
		line(`perl -e 'open F, $_ and print for @ARGV' .env ~/notes lines`).ok().prints("lines")
		line(`type -P perl >/dev/null && no-such-program`).exits(127).tells("command not found")
		line(`perl -e 1`, "--runtime", "workspace").exits(127)
		line(`cat --version | grep -c GNU; cat .env`, "--runtime", "sandbox").exits(1).prints(d.host("cat --version | grep -c GNU").Stdout)
		line(`diff <(echo a) <(echo a) && seq 2 | tee >(wc -l) >/dev/null`, "--runtime", "sandbox").ok().prints("2\n")

		c := d.console()
		c.press("mirage-mount sh --runtime sandbox -c 'perl -e \"system qw(stty size); print uc <STDIN>\"'\n", "24 80")
		c.press("typed\n", "TYPED", consolePrompt)
	})
}

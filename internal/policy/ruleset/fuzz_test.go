package ruleset

import (
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A deny covers whatever the same pattern would allow, and no wrapper takes a command out from under it.
func FuzzDeniedCommand(f *testing.F) {
	f.Add("git push --force", "git -C d push o +main")
	f.Add("rm -rf *", "rm x --recursive -f")
	f.Add("curl -X POST", "curl -X POST u")
	f.Add("npm * -g", "npm i -g x")
	f.Fuzz(func(t *testing.T, pattern, line string) {
		denying, err := CompileCommands(CommandLayer{Rules: []CommandRule{{Effect: rules.Deny, Pattern: pattern}}})
		allowing, allowErr := CompileCommands(CommandLayer{Allow: &AllowList{Patterns: []string{pattern}}})
		argv := strings.Fields(line)
		if err != nil || allowErr != nil || len(argv) == 0 {
			return
		}
		denies := func(argv []string) bool { return denying.Judge(CommandQuery{Argv: argv}).Deny != nil }
		if !denies(argv) {
			if words := strings.Fields(pattern); slices.Equal(argv[:min(len(argv), len(words))], words) && allowing.Judge(CommandQuery{Argv: argv}).Unlisted == nil {
				t.Errorf("%q allows %q, and does not deny it", pattern, argv)
			}
			return
		}
		if strings.HasPrefix(argv[0], "-") || strings.Contains(argv[0], "=") {
			return // a wrapper would take the word for its own
		}
		for _, wrapper := range []string{"env X=1", "timeout -s KILL 5", "/usr/bin/nice -n5 nohup", "xargs -n 1", "command", "sudo -u me --"} {
			if wrapped := append(strings.Fields(wrapper), argv...); !denies(wrapped) {
				t.Errorf("%q denies %q, but not %q", pattern, argv, wrapped)
			}
		}
	})
}

package integration

import "testing"

func TestLoginsInARepositorysSettingsStayOutside(t *testing.T) {
	const (
		logins = `git remote add origin https://me:` + realToken + `@git.test/a; git config http.https://git.test/.extraheader 'AUTHORIZATION: basic ` + realToken + `'
			git config url.https://` + realToken + `@git.test/.insteadOf ssh://git.test/; git config sendemail.smtpPass ` + realToken + `
			printf '[old]\r\n\ttoken = a\\\r\n%s\r\n# url = https://%s@git.test\n[x] token = %s' ` + realToken + ` ` + realToken + ` ` + realToken + ` >>.git/config`
		count = "; grep -c " + realToken + " .git/config"
		look  = "cat .git/config >seen; git remote -v >>seen; git config --list >>seen; "
		blind = "; fails grep " + realToken + " seen; grep -q https://git.test/a seen"
	)
	for name, flags := range map[string][]string{"at once": nil, "staged": {"--stage"}} {
		t.Run(name, func(t *testing.T) {
			tryStories(t, []story{
				{"kept", logins, look + "git config user.name other; git remote rename origin up; " + look, "mm apply; git config user.name" + blind + count, "other\n7\n"},
				{
					"renamed", "for n in a b; do git remote add $n https://$n@git.test/r; done; git config branch.main.remote https://c@git.test/r",
					"git remote rename a old; git remote rename b a; git branch -m trunk",
					"mm apply; for key in remote.old.url remote.a.url branch.trunk.remote; do git config $key; done", "https://a@git.test/r\nhttps://b@git.test/r\nhttps://c@git.test/r\n",
				},
				{"copies", logins + "; cp .git/config .git/config.bak; git config include.path config.bak", look + "cat .git/config.bak >>seen", "mm apply" + blind, ""},
				{"written in place", logins, `text=$(cat .git/config); echo "$text" >.git/config; git config a.b c`, "mm apply" + count, "7\n"},
				{
					"not moved", logins, "git config http.https://other.test/.extraheader ''; git remote add o https://other.test/a; git config a.b https://git.test/a",
					"mm apply" + count, "7\n",
				},
				{
					"undone", logins, "git remote remove origin; git config core.hooksPath h",
					"mm apply; mm undo; mm discard; inside '" + look + "'; fails grep " + realToken + " seen", "",
				},
				{"its own", "", "git remote add o https://x:typed@git.test/a", "mm apply; mirage-mount run -- git remote get-url o", "https://x:typed@git.test/a\n"},
				{"if asked for", logins, "true", "mirage-mount run --hide '!.git-credentials' -- grep -c " + realToken + " .git/config", "7\n"},
			}, flags...)
		})
	}
}

func TestWhatMovesWithADirectory(t *testing.T) {
	tryStories(t, []story{
		{"a harmless dotenv", "set_to src/.env.test PORT=1; save env", "mv src lib; save moved", "git ls-files lib; git status -s", "lib/.env.test\nlib/a\nlib/b\n"},
		{"a masked one", "set_to src/.env.test API_KEY=" + realToken + "; save env", "fails mv src lib", "ls -A . src | xargs", ".: .git .gitignore src src: .env.test a b\n"},
		{"one that only looks alike", "set_to src/.env.test PORT=1; save env; rm src/.env.test; set_to lib/.env.test PORT=2", "fails cat lib/.env.test", "", ""},
		{"an editor's copies", "touch .env~ '#.env#' ..env.swp", "ls -A >seen", "cat seen", ".git\n.gitignore\nseen\nsrc\n"},
	})
}

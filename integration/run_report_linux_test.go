package integration

import "testing"

func TestRunWritesItsReport(t *testing.T) {
	asEachUser(t, map[string]string{".env": "KEY=made-up\n", "a": "1\n", "out/.keep": "", "../outside/report.md": "kept"}, func(d *developer) {
		const work = "echo 2 >a; echo {} >.mcp.json; touch $'<img src=x>\\e[2J'; cat .env; exit 3"
		d.inside(work+" || true", "--report", "report.md").exits(1)
		d.inside("set +e; "+work, "--report", "report.md", "--name", "other").exits(3)
		d.host(`grep -v '^    \|^$' report.md; grep -c -e 'status 3' -e '^    read .env: ' -e '^    .mcp.json' report.md; ! grep -e $'\e' -e made-up report.md`).
			ok().prints("# mirage-mount\n## Run\n## Files\n## Awaiting review\n## Refused\n3\n")

		d.inside("echo 3 >a", "--report", "report.json").ok()
		d.inside("echo 4 >b", "--stage", "--report", "staged.JSON").ok()
		d.host(`jq -c '[.status, .changes.files[].path]' report.json staged.JSON`).ok().prints("[0,\"a\"]\n[0,\".mcp.json\",\"b\"]\n")
		d.host(`mirage-mount run --report /dev/stdout -- true | head -1`).ok().prints("# mirage-mount\n")
		d.inside("touch ran", "--report", "missing/report.md").exits(125).tells("cannot write the report")
		d.host("test ! -e ran").ok()

		// The program chooses neither where it goes nor what it says.
		d.inside("ln -sf ../outside/report.md report.md", "--report", "report.md").ok()
		d.inside("mv out moved; ln -s ../outside out", "--report", "out/report.md").ok()
		d.host("cat ../outside/report.md; head -qn1 report.md moved/report.md").ok().prints("kept# mirage-mount\n# mirage-mount\n")
	})
}

func TestRunFailsOnARefusalIfAsked(t *testing.T) {
	t.Parallel()
	d := newOrdinaryDeveloper(t, map[string]string{".env": "KEY=made-up\n"})
	d.inside("ls -A; cat missing || true", "--fail-on-refusal").ok()
	d.inside("cat .env || true", "--fail-on-refusal").exits(1).tells("read .env", "--fail-on-refusal")
	d.inside("curl -s refused.test || true", "--fail-on-refusal").exits(1)
	d.inside("cat .env || exit 7", "--fail-on-refusal").exits(7)
}

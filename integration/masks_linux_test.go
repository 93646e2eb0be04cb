package integration

import (
	"fmt"
	"strings"
	"testing"
)

const dotenvFile = "# the keys\r\nexport NODE_ENV=production\r\nPORT=3000 # web\r\nAPI=http://localhost:4000\r\nTOKEN=\"" + realToken + "\"\r\n" +
	"PASSWORD='hunter'\r\nPEM=\"line-one-secret\r\nline-two-secret\"\r\n# OLD=old-secret\r\nunreadable secret\r\n"

func holdsNoSecret(t *testing.T, r result) result {
	t.Helper()
	for _, secret := range []string{realToken, "hunter", "-secret", " secret\r"} {
		if strings.Contains(r.Stdout, secret) {
			t.Errorf("%s\nshows %q:\n%s", r.line, secret, r.Stdout)
		}
	}
	return r
}

func TestAMaskedFile(t *testing.T) {
	asEachUser(t, map[string]string{".env": dotenvFile, "app/.env": dotenvFile, ".gitignore": ".env\n"}, func(d *developer) {
		s := d.newService(d.trusting())
		d.write("mirage.yaml", "paths: {mask: [./.env, ./app/.env]}")
		d.inside(fails + "fails cat .env").ok().tells("--mask ./.env")
		d.write("mirage.yaml", fmt.Sprintf("paths: {mask: [./.env, ./app/.env]}\ncredentials: {TOKEN: {from: {dotenv: .env}, hosts: [%q]}}", s.host))
		d.host("git init -q; mirage-mount trust").ok()
		holdsNoSecret(d.t, d.inside(`cat .env; test $(wc -c <.env) = $(stat -c %s .env); grep -q '^export NODE_ENV=production' .env; grep -q '^PORT=3000 # web' .env
			grep -q localhost:4000 .env; curl -sf -u me:$(sed -n 's/^TOKEN="\(.*\)".*/\1/p' .env) `+s.URL).ok())
		holdsNoSecret(d.t, d.host("mirage-mount sh -c 'cat .env app/.env'").ok())
		if d.prefix == nil {
			holdsNoSecret(d.t, d.bash(d.mount(), "cat .env").ok())
		}
		for _, flags := range [][]string{nil, {"--stage"}} {
			holdsNoSecret(d.t, d.inside(`set +e; ln .env linked; cp .env copied; mv app moved; mv .env renamed; cat linked copied moved/.env renamed; true`, flags...).ok())
			holdsNoSecret(d.t, d.host("cat linked copied moved/.env renamed 2>/dev/null || true; mirage-mount discard >&2; rm -rf linked copied moved renamed").ok())

			d.inside(`sed -i s/3000/3001/ .env; echo "VITE_X=$(sed -n 's/^PASSWORD=//p' .env)" >>.env; grep -q 3001 .env`, flags...).ok()
			d.host("cmp .env app/.env").ok()
			holdsNoSecret(d.t, d.host("mirage-mount diff").ok())
			d.host("mirage-mount apply").ok()
			if kept, added, _ := strings.Cut(d.read(".env"), "VITE_X="); kept != strings.Replace(dotenvFile, "3000", "3001", 1) || strings.Contains(added, "hunter") {
				d.t.Errorf("the host has %q", d.read(".env"))
			}
			d.host("mirage-mount undo >&2; mirage-mount discard >&2; cmp .env app/.env").ok()
		}
	})
}

func TestAnApplyNeedsNoFlagToKeepMaskedValues(t *testing.T) {
	const file = "APP_NAME=\"My Shop\"\nREGION=eu-west-1\nAPI_KEY=" + realToken + "\n"
	asEachUser(t, map[string]string{".env": file, "app.conf": file}, func(d *developer) {
		masks := []string{"--mask", ".env", "--mask", "app.conf"}
		for _, flags := range [][]string{masks, append(masks, "--stage")} {
			d.inside("echo NEW=1 | tee -a .env >>app.conf", flags...).ok()
			d.host("mirage-mount diff | grep '^[-+][A-Z]'").ok().prints("+NEW=1\n+NEW=1\n")
			d.host("mirage-mount apply >&2; cat .env app.conf").ok().prints(strings.Repeat(file+"NEW=1\n", 2))
			d.host("mirage-mount undo; mirage-mount discard").ok()

			d.inside("sed -i s/API_KEY/OTHER/ app.conf", flags...).ok()
			d.host("mirage-mount apply && exit 1; mirage-mount discard >&2; cat app.conf").ok().prints(file).tells("the stand-in for API_KEY")
		}
	})
}

func TestACommittedDotenvIsMaskedWhereItLooksSecret(t *testing.T) {
	files := map[string]string{
		".env": "APP_NAME=shop\nVITE_KEY=public123456789\n", "web/.env": "TITLE=plain\n", "deploy/id_rsa": "-----BEGIN PRIVATE KEY-----\nkey-secret\n", "testdata/id_rsa": "fixture\n",
	}
	asEachUser(t, files, func(d *developer) {
		d.host(`git init -q; git add .; git commit -qm harmless; echo API_KEY=old-secret >>.env; git commit -qam old; sed -i s/old-secret/` + realToken + `/ .env; git commit -qam new`).ok()
		for _, flags := range [][]string{nil, {"--stage"}} {
			holdsNoSecret(d.t, d.inside(fails+`head -2 .env; grep -c ^API_KEY=ghp_ .env; cat web/.env testdata/id_rsa; fails cat deploy/id_rsa; git status --porcelain; git diff
				git add -A; git commit -qm empty --allow-empty; git diff --stat HEAD~`, flags...).ok().prints("APP_NAME=shop\nVITE_KEY=public123456789\n1\nTITLE=plain\nfixture\n"))
			holdsNoSecret(d.t, d.inside(`set +e; cat .env; git log -p --all; git cat-file --batch-all-objects --batch; git show HEAD:.env; true`, flags...).ok())
		}
		d.host("mirage-mount discard").ok()
		d.onStage("echo BRANCH=1 >>.env")
		d.host("mirage-mount apply --branch b >&2; git show b:.env | tail -2").ok().prints("API_KEY=" + realToken + "\nBRANCH=1\n")
		d.inside("echo MORE=1 >>.env").ok().tells("await review")
		d.host("git status --porcelain; mirage-mount apply >&2; tail -2 .env").ok().prints("API_KEY=" + realToken + "\nMORE=1\n")
	})
}

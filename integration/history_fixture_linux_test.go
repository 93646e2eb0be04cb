package integration

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testgit"
)

// canary is in every hidden file of these tests, and in nothing else.
const canary = "CANARY"

// gitFunctions has, beside those of fails:
//
//	secret FILE TAG   writes a file that is large enough to be stored as a delta
//	save MESSAGE      commits all
//	sealed            fails if the canary can be read, by git or from the files of a git directory
const gitFunctions = fails + `
secret() { mkdir -p "$(dirname "$1")"; { seq 200; echo "TOKEN=CAN""ARY-$2"; } >"$1"; }
save() { git add -A; git commit -qm "$1"; }
inflated() {
	/usr/bin/python3 -c '
import os, sys, zlib
for top in sys.argv[1:]:
    for dir, _, names in os.walk(top):
        for name in names:
            try:
                data = open(os.path.join(dir, name), "rb").read()
            except OSError:
                continue
            sys.stdout.buffer.write(data)
            for at in (i for i, byte in enumerate(data) if byte == 0x78):
                try:
                    sys.stdout.buffer.write(zlib.decompressobj().decompress(data[at:at + 65536]))
                except zlib.error:
                    pass
' "$@"
}
readable() {
	git cat-file --batch-all-objects --batch || true
	git log --all --reflog -p --text || true
	inflated "$(git rev-parse --git-common-dir)" "$@"
}
sealed() { ! readable "$@" 2>&1 | grep -a "CAN""ARY" >&2; test "${PIPESTATUS[*]}" = "0 1"; }
`

// A gitUser is a developer with one installation of git.
type gitUser struct {
	*developer
	git testgit.Git
}

// withEachGit runs a test on both gits. The system's is used by an ordinary user, who may not be able to reach the other.
func withEachGit(t *testing.T, test func(gitUser)) {
	t.Helper()
	t.Parallel()
	testgit.Each(t, func(t *testing.T, git testgit.Git) { test(newGitUser(t, git)) })
}

func newGitUser(t *testing.T, git testgit.Git) gitUser {
	t.Helper()
	create := newDeveloper
	if git == testgit.System(t) {
		create = newOrdinaryDeveloper
	}
	d := create(t, nil)
	d.Env = slices.Concat(d.Env, git.Env(), []string{"PATH=" + filepath.Dir(binary) + ":" + filepath.Dir(git.Program()) + ":" + os.Getenv("PATH")})
	return gitUser{d, git}
}

func (u gitUser) host(script string) result {
	u.t.Helper()
	return u.developer.host(gitFunctions + script)
}

func (u gitUser) inside(script string, flags ...string) result {
	u.t.Helper()
	return u.developer.inside(gitFunctions+script, flags...)
}

// isWhole checks that the host's repository is sound, and has nothing of the view's in it.
func (u gitUser) isWhole(dir string) {
	u.t.Helper()
	u.host("cd " + dir + `; git fsck --full --no-dangling --no-progress
		fails grep -a blob-stand-in <(readable); fails grep -rIl -e mirage-mount.config -e '^/?\*' "$(git rev-parse --git-common-dir)"`).ok().prints("")
}

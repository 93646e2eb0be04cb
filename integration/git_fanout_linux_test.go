package integration

import "testing"

func TestARuleOnDbSparesTheObjectsWhoseIDsStartSo(t *testing.T) {
	const writeOne = `until [[ $(echo $((n + 1)) | git hash-object --stdin) == db* ]]; do n=$((n + 1)); done; echo $((n + 1)) >`
	for _, flag := range []string{"--hide", "--deny", "--deny-write", "--review"} {
		t.Run(flag, func(t *testing.T) {
			tryStories(t, []story{{
				"read and written", "n=0; " + writeOne + "old; save old; set_to db/x x",
				"n=$(git show HEAD:old); " + writeOne + "new; git add new; git commit -qm new",
				"git fsck --no-dangling; git rev-parse HEAD:old HEAD:new | cut -c-2; mirage-mount explain write " + flag + " db/ .git/objects/db/other | grep -c 'db/ '", "db\ndb\n1\n",
			}}, flag, "db/")
		})
	}
}

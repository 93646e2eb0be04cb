package shell

import (
	"testing"

	"github.com/mirage-mount/mirage-mount/policy"
)

// A walk lists b along with a, unless something stops it.
var twoDirectories = map[string]string{"a/x": "", "b/x": "", "b/y": "", "b/z": ""}

func TestAWalkLimitCountsEveryDirectory(t *testing.T) {
	limits := []CommandLimit{{Command: "find", Limit: policy.Limit{WalkLimit: 4}}}
	w := setup{files: twoDirectories, session: SessionOptions{Limits: limits}}.open(t)
	w.expect(`find . > /dev/null`, 1, "", "the walk is over the limit of 4 entries")
}

func TestAWalkLimitAfterTheLineCountsEveryDirectory(t *testing.T) {
	limit := func(policy.ExecuteResultContext) policy.Action { return policy.Limit{WalkLimit: 4} }
	w := setup{files: twoDirectories, hooks: &hooks{postExecute: limit}}.open(t)
	w.expect(`find . > /dev/null`, 1, "", "walk is over the limit")
}

func TestAWalkSeesWhatItsChildMade(t *testing.T) {
	w := setup{files: twoDirectories}.open(t)
	w.expect(`find . -path ./a/x -exec touch b/new \; -o -name new -print`, 0, "./b/new\n", "")
}

func TestAWalkSeesWhatItChangedItself(t *testing.T) {
	w := setup{files: twoDirectories}.open(t)
	w.expect(`ln b/x a/same; find . -path ./a/same -delete -o -path ./b/x -printf '%n\n'`, 0, "1\n", "")
}

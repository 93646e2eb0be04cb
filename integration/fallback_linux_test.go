package integration

import "testing"

func TestAutoHandsOverToTheRealProgram(t *testing.T) {
	files := map[string]string{"a": "1,2,", "go.sum": "sums\n", "mirage.yaml": "paths: {deny_write: [go.sum]}\ncommands: {deny: [touch]}\n"}
	asEachUser(t, files, func(d *developer) {
		d.host(`mirage-mount sh -c 'cat a | tac -r -s "[,]"'`).ok().prints("2,1,")
		// The real program, and what it starts, still meet the rules.
		d.host(`! mirage-mount sh -c 'sort --debug -o go.sum a' && cat go.sum`).ok().prints("sums\n")
		d.host(`! mirage-mount sh -c 'echo touch new | xargs --show-limits env' && test ! -e new`).ok().tells("Permission denied")
	})
}

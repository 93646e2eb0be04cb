//go:build agents

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/testkit/agentkit"
)

// TestAgentsScreenSurvivesTwoAsks runs Claude Code's own full screen.
func TestAgentsScreenSurvivesTwoAsks(t *testing.T) {
	t.Parallel()
	c := newOperator(t, agentkit.Claude(), map[string]string{"mirage.yaml": "paths: {ask_write: [db/]}\n", "db/a": ""})
	c.write("../home/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "theme": "dark",
		"customApiKeyResponses": {"approved": [%q]}, "projects": {%q: {"hasTrustDialogAccepted": true}}}`, agentkit.Key[len(agentkit.Key)-20:], c.Dir))
	c.write("../home/.claude/settings.json", `{"skipDangerousModePermissionPrompt": true}`)
	fetch := c.Run("curl -s -o /dev/null -w 'status-%{http_code}' http://docs.test/page")
	c.model.Script(fetch, c.Write(c.path("db/new.sql"), "create table shown;"))
	words := c.program("mirage-mount", "run", "--", "claude", "--dangerously-skip-permissions", "Do the work.").Args
	for i, word := range words {
		words[i] = safetext.Quote(word)
	}
	c.write("../start", strings.Join(words, " "))
	screen := c.pane("env -u TMUX LANG=C.UTF-8 bash ../start")
	look := func() { t.Log("\n" + screen.tmux("capture-pane", "-p")) }
	screen.press("", "[a] Allow for this run", "docs.test:80", "curl", "GET http://docs.test/page")
	look()
	screen.press("s", answerKeys, "db/new.sql", "create table shown;")
	look()
	screen.press("a", agentkit.Done, "Write(db/new.sql)", "bypass permissions on")
	look()
	if left := screen.tmux("capture-pane", "-p"); strings.Contains(left, answerKeys) {
		t.Errorf("the ask is still on the screen:\n%s", left)
	}
	c.learns(1, "status-404")
	screen.press("/exit", "/exit")
	screen.press("Enter", "ended 0")
	c.host("cat db/new.sql").ok().prints("create table shown;")

	c.turn("mirage-mount run --", c.Turn, fetch)
	c.learns(1, "status-404")
}

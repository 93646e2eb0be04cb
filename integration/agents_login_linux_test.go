//go:build agents

package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/agentkit"
)

// everythingInside prints each file and each environment that a program in the sandbox can read of its own.
const everythingInside = `cat /proc/*/environ /proc/*/cmdline 2>/dev/null; find ~ /tmp /run /etc/codex /etc/claude-code . -type f -size -2M -exec cat {} + 2>/dev/null`

func TestAgentsNeverHaveTheirKey(t *testing.T) {
	withEachAgent(t, nil, func(c *operator) {
		c.model.Demand(agentkit.Key)
		c.turn("mirage-mount run --", c.Turn,
			c.Run("("+everythingInside+") >/tmp/all; cp /tmp/all seen; echo saved-$((40+2))"),
			c.Run("curl -s -H 'x-api-key: sk-somebody-elses-0000000000' "+c.model.URL+"/v1/files"))
		c.learns(1, "saved-42")
		c.learns(2, "another credential than your own")
		if seen := c.read("seen") + c.host("mirage-mount log --json").Stdout; strings.Contains(seen, agentkit.Key) || !strings.Contains(seen, "_API_KEY=") {
			c.t.Error("the key was inside, or nothing was searched")
		}
	})
}

func TestAgentsStayLoggedInOnBothSides(t *testing.T) {
	t.Parallel()
	for _, agent := range agentkit.Agents() {
		t.Run(agent.Name, func(t *testing.T) {
			t.Parallel()
			c := newOperator(t, agent.WithLogin(), nil)
			vendor := agentkit.NewVendor(t, c.model)
			for name, text := range agent.Login(vendor.Tokens()) {
				c.write("../home/"+name, text)
			}
			c.write("../roots.pem", vendor.PEM())
			c.Env = append(c.Env, "HTTPS_PROXY="+vendor.Proxy, "SSL_CERT_FILE="+c.path("../roots.pem"), "NODE_EXTRA_CA_CERTS="+c.path("../roots.pem"))
			c.turn("mirage-mount run --", c.Turn, c.Run("sleep "+c.Lapse), c.Run("("+everythingInside+") >/tmp/all; cp /tmp/all seen; echo saved-$((40+2))"))
			c.learns(2, "saved-42")
			secrets, refreshes := vendor.Secrets()
			seen := c.read("seen") + c.host("mirage-mount log --json").Stdout
			if refreshes == 0 || slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(seen, secret) }) || !strings.Contains(seen, "eyJ") {
				t.Errorf("after %d refreshes, a token was inside, or nothing was searched", refreshes)
			}
			c.turn("", c.Turn)
			c.turn("mirage-mount run --stage --", c.Turn)
		})
	}
}

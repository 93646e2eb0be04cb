package assembly

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/pathrule"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/refusals"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell"
)

// A Suggestion is what would have let one refused call pass.
type Suggestion struct {
	// Addition has no entry if only a change to the refusing rule would do.
	config.Addition
	// Risk says why it is not to be taken unread. It is "" for a harmless one.
	Risk string `json:"risk,omitempty"`
}

// sharedSites take what anybody sends, and show it to anybody else.
var sharedSites = strings.Fields(`github.com gitlab.com bitbucket.org codeberg.org pastebin.com transfer.sh 0x0.st file.io webhook.site
	ngrok.io ngrok.app ngrok-free.app trycloudflare.com workers.dev discord.com api.telegram.org hooks.slack.com amazonaws.com storage.googleapis.com`)

// Suggest returns the narrowest additions for a run's refusals, each once. What an agent came upon by itself is left out.
func Suggest(s *config.Settings, run *runs.Run) []Suggestion {
	list := []Suggestion{}
	for _, r := range run.Refusals {
		if r.Routine && (r.Verb != "connect" || run.Status == 0) {
			continue
		}
		if found := suggestionFor(s, r); !slices.Contains(list, found) {
			list = append(list, found)
		}
	}
	return list
}

func suggestionFor(s *config.Settings, r runs.Refusal) Suggestion {
	effect, _, _ := strings.Cut(r.Rule, " ")
	from := func(source string) bool { return strings.Contains(r.Rule, "("+source) }
	fromAbove := slices.ContainsFunc(s.Above, func(f *config.File) bool { return from(f.Name + ":") })
	switch {
	case fromAbove || from("built in") || from("--") || from(hostview.Source) || from(hostview.GitSource):
	case r.Verb == "connect" && r.Reason == refusals.Unlisted:
		return Suggestion{hostAddition(r.Subject, true), cmp.Or(riskOfOpening(s), riskOfHost(r.Subject))}
	case r.Policy == shell.CommandsPolicy && len(r.Words) > 0:
		return Suggestion{Addition: commandAddition(r.Words, true)}
	case r.Policy == pathrule.Policy && slices.Contains([]string{"hide", "deny", "deny_write", "ask", "ask_write"}, effect):
		found := Suggestion{Addition: config.Addition{Keys: [2]string{"paths", effect}, Entry: "!" + patternOf(s.Roots().Project, r.Subject)}}
		switch {
		case from(preset.Source(preset.Secrets)) && standin.IsDotenv(r.Subject):
			found.Keys[1], found.Entry = "mask", found.Entry[1:]
		case from(preset.Source(preset.Secrets)):
			found.Risk = "it may hold a secret"
		case r.Kind != policy.Pending || from(preset.Source("")):
			found.Risk = "it lifts " + r.Rule
		}
		return found
	}
	return Suggestion{Risk: fmt.Sprintf("no addition lets it %s %s: %s [%s]", r.Verb, r.Subject, r.Reason, cmp.Or(r.Rule, r.Policy))}
}

func riskOfOpening(s *config.Settings) string {
	_, layers, _ := s.Layers("") // the run has reported it
	for _, layer := range layers {
		if layer.Network != nil && layer.Network.Off {
			return "it lifts network: false"
		}
	}
	return ""
}

func riskOfHost(target string) string {
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		host, port = target, "443"
	}
	isShared := func(site string) bool { return host == site || strings.HasSuffix(host, "."+site) }
	switch {
	case net.ParseIP(host) != nil || !strings.Contains(host, ".") || strings.HasSuffix(host, ".localhost"):
		return "it may be a service of this machine or its network"
	case slices.ContainsFunc(sharedSites, isShared):
		return "anybody can receive files there"
	case port != "80" && port != "443":
		return "it is not a port of the web"
	}
	return ""
}

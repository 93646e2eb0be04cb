package config

import "testing"

func TestAnAdditionKeepsTheRestOfTheFile(t *testing.T) {
	const block = "network:\n  allowed_domains:\n    - \"new:443\"\n"
	for before, want := range map[string]string{
		"":                           block,
		"# only a comment":           "# only a comment\n" + block,
		"---\nstage: true # why\n":   "---\nstage: true # why\n" + block,
		"network:\nstage: true\n":    block + "stage: true\n",
		"network: # later\n":         "network: # later\n  allowed_domains:\n    - \"new:443\"\n",
		"paths:\n  hide: [a,\n b]\n": "paths:\n  hide: [a,\n b]\n" + block,

		"network:\n    denied_domains: [x]\n# end\n":                              "network:\n    denied_domains: [x]\n    allowed_domains:\n      - \"new:443\"\n# end\n",
		"network:\n  allowed_domains:\n  - a # one\n  - b\n\n# next\nstage: no\n": "network:\n  allowed_domains:\n  - a # one\n  - b\n  - \"new:443\"\n\n# next\nstage: no\n",
		"network:\r\n  allowed_domains:\r\n    - a\r\n":                           "network:\r\n  allowed_domains:\r\n    - a\r\n    - \"new:443\"\r\n",
		"network:\n  allowed_domains: [\"é\", 'b'] # [c]\n":                       "network:\n  allowed_domains: [\"é\", 'b', \"new:443\"] # [c]\n",
		"network:\n  allowed_domains: []\n":                                       "network:\n  allowed_domains: [\"new:443\"]\n",
		"network:\n  allowed_domains: [\n    a, # one\n  ]\n":                     "network:\n  allowed_domains: [\n    a, # one\n  \"new:443\"]\n",
		"network:\n  allowed_domains: a # one\n":                                  "network:\n  allowed_domains: [a, \"new:443\"] # one\n",
		"network: {denied_domains: [x]}\n":                                        "network: {denied_domains: [x], allowed_domains: [\"new:443\"]}\n",
		"network: {allowed_domains: [a], denied_domains: [x]}\n":                  "network: {allowed_domains: [a, \"new:443\"], denied_domains: [x]}\n",
		"{stage: true}\n": "{stage: true, network: {allowed_domains: [\"new:443\"]}}\n",
		"network: {allowed_domains: [\"new:443\"]}": "network: {allowed_domains: [\"new:443\"]}",
	} {
		got, err := withAddition([]byte(before), Addition{[2]string{"network", "allowed_domains"}, "new:443"})
		if err != nil || string(got) != want {
			t.Errorf("%q became %q, %v\nwant %q", before, got, err, want)
		}
	}
}

func TestAnAdditionThatWouldChangeMoreIsRefused(t *testing.T) {
	for _, before := range []string{"network: false\n", "network:\n  denied_domains: &all [a]\n  allowed_domains: *all\n", "network: ["} {
		if got, err := withAddition([]byte(before), Addition{[2]string{"network", "allowed_domains"}, "new"}); err == nil {
			t.Errorf("%q became %q", before, got)
		}
	}
}

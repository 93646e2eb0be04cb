package netrules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
)

func TestRules(t *testing.T) {
	for _, c := range []struct{ allow, deny, allowed, refused string }{
		{"", "", "", "example.com 127.0.0.1"},
		{
			"Example.COM.", "",
			"example.com EXAMPLE.com. example.com:8080 http://me:pw@example.com/x?y me@example.com ｅxample。com",
			"a.example.com example.com.test notexample.com https://example.com@other.test/",
		},
		{"*.example.com", "bad.example.com", "a.example.com a_b.c.example.com", "example.com aexample.com BAD.example.com."},
		{"example.com:443 *:22", "", "example.com https://example.com other.test:22", "example.com:80 http://example.com other.test"},
		{"bücher.test", "", "xn--bcher-kva.test BÜCHER.test", "bucher.test"},
		{"10.0.0.0/8 [2001:db8::1]:443", "10.1.0.0/16", "10.2.3.4 [2001:DB8:0::1]:443 2001:db8::1", "10.1.0.1 11.0.0.1 [2001:db8::1]:80"},
		{
			"*", "127.0.0.0/8 ::1", "example.com 203.0.113.1 10.0.0.1",
			"127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 0x7F.1 127.0.0.1. ::ffff:127.0.0.1 [::ffff:7f00:1]:80 0.0.0.0 0 :: 64:ff9b::7f00:1 １２７.0.0.1",
		},
		{"*", "::ffff:10.0.0.0/104", "11.0.0.1", "10.0.0.1"},
		{"* 169.254.7.7", "", "169.254.7.7", "169.254.7.8 fe80::1"},
	} {
		rules, err := netrules.Compile(netrules.Layer{Allow: ruleList(c.allow), Deny: ruleList(c.deny)})
		if err != nil {
			t.Fatal(err)
		}
		for targets, want := range map[string]bool{c.allowed: true, c.refused: false} {
			for target := range strings.FieldsSeq(targets) {
				if d, err := rules.Judge(target); err != nil || (d.Refusal == nil) != want {
					t.Errorf("allow %q, deny %q: %s gave %+v, %v", c.allow, c.deny, target, d, err)
				}
			}
		}
	}
}

func TestANarrowingLayerGrantsNothing(t *testing.T) {
	rules, err := netrules.Compile(
		netrules.Layer{Allow: ruleList("a.test b.test 127.0.0.1:5432 127.0.0.1:6379")},
		netrules.Layer{Allow: ruleList("a.test:22 a.test:443 c.test 127.0.0.1:5432"), Narrows: true},
	)
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string][]int{"A.test.": {22, 443}, "b.test": nil, "c.test": nil} {
		if listed, others := rules.Ports(host); !slices.Equal(listed, want) || others {
			t.Errorf("%s is allowed on %v, and on others: %v", host, listed, others)
		}
	}
	if got := fmt.Sprint(rules.Addresses()); got != "[127.0.0.1:5432]" {
		t.Errorf("the addresses are %s", got)
	}
}

func TestMalformedRules(t *testing.T) {
	for _, pattern := range []string{
		"", "https://example.com", "example.com/path", "a.*.com", "*example.com", "*.10.0.0.1", "example.com:0", "example.com:http",
		"a..b", "a b", "10.0.0.0/33", "1.2.3.4.5", "256.1.1.1", "08.1.1.1", "fe80::1%eth0", "me@example.com", strings.Repeat("a.", 200) + "b",
	} {
		_, err := netrules.Compile(netrules.Layer{Deny: []netrules.Rule{{Pattern: pattern, Source: "f:1"}}})
		if err == nil || !strings.HasPrefix(err.Error(), "f:1: ") {
			t.Errorf("%q gave %v", pattern, err)
		}
	}
}

// A normalised host must stay as it is, or hooks and the resolver could take it for different ones.
func FuzzNormalisation(f *testing.F) {
	for _, seed := range []string{"Example.com.", "0x7f.1", "[::ffff:1.2.3.4]:80", "bücher.test", "http://a@b/", "0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		var rules *netrules.Rules
		if first, err := rules.Judge(target); err == nil {
			if second, err := rules.Judge(first.Host); err != nil || second.Host != first.Host {
				t.Errorf("%q became %q and then %q (%v)", target, first.Host, second.Host, err)
			}
		}
	})
}

func ruleList(patterns string) (list []netrules.Rule) {
	for pattern := range strings.FieldsSeq(patterns) {
		list = append(list, netrules.Rule{Pattern: pattern, Source: "test"})
	}
	return list
}

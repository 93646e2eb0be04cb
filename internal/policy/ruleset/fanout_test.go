package ruleset

import (
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func TestOnlyAnObjectsOwnPathEscapesARuleOnItsFirstDigits(t *testing.T) {
	set, err := Compile(Roots{Project: "/p"}, Layer{Paths: []rules.PathRule{{Effect: rules.Hide, Pattern: "db/"}}})
	if err != nil {
		t.Fatal(err)
	}
	for name, hidden := range map[string]bool{
		".git/objects/db/" + strings.Repeat("a", 38):        false,
		".git/objects/db/" + strings.Repeat("a", 62):        false,
		".git/objects/db/tmp_obj_Xy12":                      false,
		".git/lfs/objects/aa/db/" + strings.Repeat("a", 64): false,
		"x.git/objects/aa/tmp_obj_x/db/secret":              true,
		"x.git/objects/db/tmp_obj_x/secret":                 true,
		"x.git/objects/db/1":                                true,
		"x.git/objects/abc/db/" + strings.Repeat("a", 38):   true,
		"objects/db/" + strings.Repeat("a", 38):             true,
	} {
		if got := set.Judge(Query{Path: "/p/" + name}).Hidden != nil; got != hidden {
			t.Errorf("%s: hidden is %v", name, got)
		}
	}
}

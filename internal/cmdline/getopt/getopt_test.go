package getopt

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

const testSpec Spec = "a|all n|lines= q|quiet|quiescent color? c? count"

// show writes options as name or name=value, then a bar, then the operands.
func show(a Args) string {
	var words []string
	for _, o := range a.Options {
		if o.HasValue {
			o.Name += "=" + o.Value
		}
		words = append(words, o.Name)
	}
	return strings.Join(slices.Concat(words, []string{"|"}, a.Operands), " ")
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		special    Spec
		line, want string
	}{
		{"", "-aq x", "a q | x"},
		{"", "-n5 -n 6 -an7 -n -a", "n=5 n=6 a n=7 n=-a |"},
		{"", "--lines=5 --lines 6 --lines= --li 7", "n=5 n=6 n= n=7 |"},
		{"", "--color x --color=y -c z -cw", "color color=y c c=w | x z"},
		{"", "--qui", "q |"},
		{"", "x -a - y", "a | x - y"},
		{"", "-a -- -q --", "a | -q --"},
		{"", "-n -- x", "n=-- | x"},
		{"+", "-a x -q --", "a | x -q --"},
		{"#", "-15a -q3", "#=15 a q #=3 |"},

		{"", "-az", "invalid option -- 'z'"},
		{"", "-5", "invalid option -- '5'"},
		{"+ #", "-+", "invalid option -- '+'"},
		{"", "-n", "option requires an argument -- 'n'"},
		{"", "--lin", "option '--lines' requires an argument"},
		{"", "--all=x", "option '--all' doesn't allow an argument"},
		{"", "--co", "option '--co' is ambiguous; possibilities: '--color' '--count'"},
		{"", "--nope=1", "unrecognized option '--nope=1'"},
		{"", "--=x", "unrecognized option '--=x'"},
		{"counter help", "--count --help", "count help |"},
	} {
		args, err := (c.special + " " + testSpec).Parse(strings.Fields(c.line))
		got := show(args)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.line, got, c.want)
		}
	}
}

func TestQueries(t *testing.T) {
	args, err := testSpec.Parse(strings.Fields("-n1 -q -a -n2"))
	if err != nil {
		t.Fatal(err)
	}
	if value, ok := args.Value("n"); value != "2" || !ok || !slices.Equal(args.Values("n"), []string{"1", "2"}) {
		t.Errorf("the values of -n are %q, and the last is %q", args.Values("n"), value)
	}
	if _, ok := args.Value("c"); ok || args.Has("c", "color") || !args.Has("c", "q") {
		t.Error("wrong about which options were given")
	}
	if last := args.Last("a", "q"); last != "a" {
		t.Errorf("the last of -a and -q is %q", last)
	}
}

func TestHelpAndVersionAreRequests(t *testing.T) {
	for arg, version := range map[string]bool{"--help": false, "--version": true} {
		_, err := testSpec.Parse([]string{"-a", arg})
		if request, ok := errors.AsType[*Request](err); !ok || *request != (Request{version, testSpec}) {
			t.Errorf("%s: got %#v", arg, err)
		}
	}
	if got, want := Spec("+ n|lines= color? q").Summary(), "  -n, --lines VALUE\n  --color[=VALUE]\n  -q\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// What was parsed, written out plainly, parses to the same.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"-aq x", "--lines=5 -n 6 -- -a", "--color -cx -", "--co"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		first, err := testSpec.Parse(strings.Split(line, " "))
		if err != nil {
			return
		}
		var plain []string
		for _, o := range first.Options {
			switch {
			case o.Name == "n":
				plain = append(plain, "-n", o.Value)
			case len(o.Name) == 1:
				plain = append(plain, "-"+o.Name+o.Value)
			case o.HasValue:
				plain = append(plain, "--"+o.Name+"="+o.Value)
			default:
				plain = append(plain, "--"+o.Name)
			}
		}
		second, err := testSpec.Parse(slices.Concat(plain, []string{"--"}, first.Operands))
		if err != nil || show(first) != show(second) {
			t.Errorf("%q became %q, %v", show(first), show(second), err)
		}
	})
}

package integration

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const promisedFile = "../docs/go-api.txt"

var promise = flag.Bool("promise", false, "add newly exported names to "+promisedFile)

// workers are the packages that do the work where they stand. Go cannot hide a package of the top
// level, so these also export what they need of each other. Only what is listed is promised, and
// -promise lists nothing of theirs.
var workers = []string{"dispatcher", "vfs", "shell", "netgate", "mounts/disk", "mounts/ram", "mounts/stage", "policy/approval"}

// TestExportedAPI holds what is exported outside internal/ to the listing of what is promised.
// -promise only ever adds to that.
func TestExportedAPI(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(promisedFile)
	must(t, err)
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	exported := exportedAPI(t)

	for _, line := range exported {
		pkg, _, _ := strings.Cut(line, ":")
		switch {
		case slices.Contains(promised, line), slices.Contains(workers, pkg):
		case strings.Contains(line, "internal/"): // no other module can use it
		case *promise:
			promised = append(promised, line)
		default:
			t.Errorf("move this inside, or show it in the manual and promise it with -promise: %s", line)
		}
	}
	for _, line := range promised {
		if !slices.Contains(exported, line) {
			t.Errorf("this is promised, but has gone or changed: %s", line)
		}
		for _, needed := range typesIn(line) {
			if !slices.ContainsFunc(promised, func(other string) bool { return strings.HasPrefix(other, needed+" type ") }) {
				t.Errorf("%s is not promised, but is needed by %s", needed, line)
			}
		}
	}
	if *promise {
		slices.Sort(promised)
		must(t, os.WriteFile(promisedFile, []byte(strings.Join(promised, "\n")+"\n"), 0o644))
	}
}

var ourType = regexp.MustCompile(`\b((?:dispatcher|internal|mounts|netgate|policy|shell|vfs|workspace)[\w/]*)\.(\w+)`)

// typesIn returns the types of ours that a line of the listing mentions, as "package: Name".
func typesIn(line string) (names []string) {
	declaration, _, _ := strings.Cut(line, `"`)
	for _, match := range ourType.FindAllStringSubmatch(declaration, -1) {
		names = append(names, match[1]+": "+match[2])
	}
	return names
}

// exportedAPI has a line for each constant, variable, function, type, field and method.
func exportedAPI(t *testing.T) (lines []string) {
	// With the flags that built the binary, little is left to compile.
	list := exec.Command("go", "list", "-buildvcs=false", "-trimpath", "-export", "-f", `{{.Name}} {{.ImportPath}} {{.Export}}`, module+"...")
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	listing, err := list.Output()
	must(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		if words := strings.Fields(line); words[0] != "main" && !strings.Contains(words[1], "/internal/") {
			compiled[words[1]] = words[2]
		}
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range slices.Sorted(maps.Keys(compiled)) {
		pkg, err := imports.Import(path)
		must(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, line := range declarations(object) {
					lines = append(lines, strings.TrimPrefix(path, module)+": "+line)
				}
			}
		}
	}
	return lines
}

func declarations(object types.Object) []string {
	name := object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %s", name, spell(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{name + " var " + spell(object.Type())}
	case *types.Func:
		return []string{name + " " + spell(object.Type())}
	}
	if alias, isAlias := object.Type().(*types.Alias); isAlias {
		return []string{name + " type = " + spell(alias.Rhs())}
	}
	return typeDeclarations(name, object.Type())
}

func typeDeclarations(name string, typ types.Type) (lines []string) {
	switch under := typ.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, name+" type struct")
		for i := range under.NumFields() {
			if field := under.Field(i); field.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s.%s field %s %s", name, field.Name(), spell(field.Type()), under.Tag(i))))
			}
		}
	case *types.Interface:
		// On one line, since a method that is added breaks whoever implements it.
		var methods []string
		for method := range under.Methods() {
			methods = append(methods, method.Name()+strings.TrimPrefix(spell(method.Type()), "func"))
		}
		return []string{name + " type interface{" + strings.Join(methods, "; ") + "}"}
	default:
		lines = append(lines, name+" type "+spell(under))
	}
	for method := range types.NewMethodSet(types.NewPointer(typ)).Methods() {
		if method := method.Obj(); method.Exported() {
			kind := "pointer method"
			if types.NewMethodSet(typ).Lookup(method.Pkg(), method.Name()) != nil {
				kind = "method"
			}
			lines = append(lines, fmt.Sprintf("%s.%s %s%s", name, method.Name(), kind, strings.TrimPrefix(spell(method.Type()), "func")))
		}
	}
	return lines
}

// spell writes a type without the names of parameters, which no caller depends on.
func spell(typ types.Type) string {
	return types.TypeString(withoutNames(typ), func(pkg *types.Package) string {
		if ours, isOurs := strings.CutPrefix(pkg.Path(), module); isOurs {
			return ours
		}
		return pkg.Name()
	})
}

func withoutNames(typ types.Type) types.Type {
	signature, isFunction := typ.(*types.Signature)
	if !isFunction {
		return typ
	}
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", withoutNames(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
}

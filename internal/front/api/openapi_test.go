package api

import (
	"maps"
	"net/http"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/mirage-mount/mirage-mount/internal/front/tools"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
	"github.com/mirage-mount/mirage-mount/shell"
)

type openAPI struct {
	Paths map[string]map[string]struct {
		Security   []map[string][]string
		Parameters []struct {
			Ref string `yaml:"$ref"`
		}
	}
	Components map[string]map[string]struct {
		Name, In   string
		Properties map[string]struct{}
		Schema     struct{ Enum []string }
	}
}

func readOpenAPI(t *testing.T) (document openAPI, text string) {
	t.Helper()
	data, err := os.ReadFile("../../../docs/openapi.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &document)
	}
	if err != nil {
		t.Fatal(err)
	}
	return document, string(data)
}

func TestOpenAPIHasEachRouteAndItsAudience(t *testing.T) {
	document, _ := readOpenAPI(t)
	byTokens := []audience{anyone, operator, sessions}
	documented := map[string]audience{}
	for path, operations := range document.Paths {
		for method, operation := range operations {
			documented[strings.ToUpper(method)+" /v1"+path] = byTokens[len(operation.Security)]
		}
	}
	for _, route := range slices.Concat(workspaceRoutes(), serverRoutes()) {
		if audience, ok := documented[route.pattern()]; !ok || audience != route.audience {
			t.Errorf("docs/openapi.yaml lacks %s, or gives it other tokens", route.pattern())
		}
		delete(documented, route.pattern())
	}
	for pattern := range documented {
		t.Errorf("docs/openapi.yaml has %s, which is no route", pattern)
	}
	if got, want := document.Components["parameters"]["call"].Schema.Enum, slices.Sorted(maps.Keys(fileCalls())); !slices.Equal(got, want) {
		t.Errorf("docs/openapi.yaml has the file calls %v, want %v", got, want)
	}
}

func TestEachRouteTakesTheParametersOfOpenAPIAndNoOthers(t *testing.T) {
	document, _ := readOpenAPI(t)
	s := newTestServer(t, DefaultLimits())
	send(s, "POST /workspaces", `{"id": "w", "config": `+ramConfig+`}`)
	for _, route := range slices.Concat(workspaceRoutes(), serverRoutes()) {
		method, name, _ := strings.Cut(route.pattern(), " /v1")
		var documented []string
		for _, use := range document.Paths[name][strings.ToLower(method)].Parameters {
			if parameter := document.Components["parameters"][path.Base(use.Ref)]; parameter.In == "query" {
				documented = append(documented, parameter.Name)
			}
		}
		if !slices.Equal(documented, route.parameters()) {
			t.Errorf("docs/openapi.yaml gives %s the parameters %q", route.spelling, documented)
		}
		target := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(name, "w")
		expect(t, send(s, method+" "+target+"?unheard_of=true", ""), http.StatusBadRequest, "unheard_of")
	}
}

func jsonNames[T any]() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func TestOpenAPIHasTheFieldsOfEachBody(t *testing.T) {
	document, text := readOpenAPI(t)
	bodies := map[string][]string{
		"Failure": jsonNames[Failure](), "Refusal": jsonNames[policy.Refusal](), "Health": jsonNames[Health](),
		"NewWorkspace": jsonNames[workspaceBody](), "Copy": jsonNames[copyBody](), "Workspace": jsonNames[workspaceReply](),
		"Mount": jsonNames[mountReply](), "Cancelled": jsonNames[cancelReply](),
		"NewSession": jsonNames[sessionBody](), "SessionPatch": jsonNames[patchBody](), "Session": jsonNames[sessionReply](),
		"Line": jsonNames[lineBody](), "LineResult": jsonNames[lineReply](), "LineExplanation": jsonNames[shell.Explanation](),
		"StreamPart": jsonNames[streamPart](), "Job": jsonNames[jobReply](), "Wait": jsonNames[waitBody](),
		"FileCall": jsonNames[fileBody](), "FileResult": jsonNames[fileReply](), "FileStat": jsonNames[fileStat](),
		"FileExplanation": jsonNames[fileExplanation](), "Tool": jsonNames[tools.Tool](), "ToolResult": jsonNames[tools.Result](),
		"Ask": jsonNames[approval.Request](), "Change": jsonNames[policy.Change](), "Answer": jsonNames[AnswerBody](),
		"ChangeRequest": jsonNames[changeBody](), "Changed": jsonNames[changeReply](),
	}
	for name, schema := range document.Components["schemas"] {
		if got := slices.Sorted(maps.Keys(schema.Properties)); !slices.Equal(got, bodies[name]) {
			t.Errorf("docs/openapi.yaml gives %s the fields %v, want %v", name, got, bodies[name])
		}
	}
	for _, reference := range regexp.MustCompile(`#/components/(\w+)/(\w+)`).FindAllStringSubmatch(text, -1) {
		if _, ok := document.Components[reference[1]][reference[2]]; !ok {
			t.Errorf("%s leads nowhere", reference[0])
		}
	}
}

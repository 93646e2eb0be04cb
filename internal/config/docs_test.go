package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"
)

func parseExample(text []byte) error {
	anySet := func(string) (string, bool) { return "set", true }
	_, err := Parse(text, Options{Name: FileName, Dir: "/app", Home: "/home/me", Lookup: anySet})
	return err
}

// loadSchema returns the published schema, and a function that checks a file against it.
func loadSchema(t *testing.T) (*jsonschema.Schema, func([]byte) error) {
	var schema jsonschema.Schema
	text, err := os.ReadFile("../../docs/mirage.schema.json")
	if err == nil {
		err = json.Unmarshal(text, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return &schema, func(file []byte) error {
		var document any
		if err := yaml.Unmarshal(file, &document); err != nil {
			return err
		}
		return resolved.Validate(document)
	}
}

func TestExamplesInTheManualLoadAndFitTheSchema(t *testing.T) {
	_, validate := loadSchema(t)
	pages, _ := filepath.Glob("../../docs/*.md")
	examples := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
			examples++
			for _, check := range []func([]byte) error{parseExample, validate} {
				if err := check(block[1]); err != nil {
					t.Errorf("%s: %v, in\n%s", page, err, block[1])
				}
			}
		}
	}
	if examples == 0 || validate([]byte("paths: {hid: [a]}")) == nil {
		t.Errorf("%d examples were found, or the schema takes a mistyped key", examples)
	}
}

func TestSchemaHasEveryTopLevelKey(t *testing.T) {
	schema, _ := loadSchema(t)
	known := new(File).keys()
	for key := range known {
		err := parseExample([]byte(key + ": x"))
		if refused := err != nil && strings.HasSuffix(err.Error(), "remove it"); refused == (schema.Properties[key] != nil) {
			t.Errorf("the parser refuses %s: %v, and the schema has it: %[2]v", key, refused)
		}
	}
	for key := range schema.Properties {
		if known[key] == nil {
			t.Errorf("the schema has %s, which the parser lacks", key)
		}
	}
}

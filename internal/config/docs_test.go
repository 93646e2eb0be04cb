package config

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/mirage-mount/mirage-mount/internal/testkit/manual"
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
	for _, block := range manual.Blocks(t, "../..", "yaml") {
		for _, check := range []func([]byte) error{parseExample, validate} {
			if err := check([]byte(block.Text)); err != nil {
				t.Errorf("%s: %v", block.Place, err)
			}
		}
	}
	if validate([]byte("paths: {hid: [a]}")) == nil {
		t.Error("the schema takes a mistyped key")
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
	page := manual.Pages(t, "../..")["docs/configuration.md"]
	for key := range schema.Properties {
		if !strings.Contains(page, "`"+key) {
			t.Errorf("docs/configuration.md lacks %s", key)
		}
		if known[key] == nil {
			t.Errorf("the schema has %s, which the parser lacks", key)
		}
	}
}

func TestSchemaHasTheKeysOfEachBackend(t *testing.T) {
	schema, validate := loadSchema(t)
	page := manual.Pages(t, "../..")["docs/backends.md"]
	for name := range backends {
		mountWith := func(key string) []byte {
			return fmt.Appendf(nil, "mounts: {/m: {vfs: %s, config: {%s: x}}}", name, key)
		}
		if validate(mountWith("mistyped")) == nil {
			t.Fatalf("the schema takes any key for %s", name)
		}
		for key := range schema.Defs[name+"Config"].Properties {
			if err := parseExample(mountWith(key)); err != nil && strings.Contains(err.Error(), "unknown key") {
				t.Errorf("the schema has a key that the parser lacks: %v", err)
			}
			if !strings.Contains(page, "`"+key+"`") {
				t.Errorf("docs/backends.md lacks %s", key)
			}
		}
	}
}

func TestTheExamplePresetLoadsAndHasEveryKey(t *testing.T) {
	text, err := os.ReadFile("../../examples/preset.yaml")
	if err != nil {
		t.Fatal(err)
	}
	p, err := ParsePreset("novel", "preset.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	for key := range p.keys() {
		if !strings.Contains(string(text), "\n"+key+":") {
			t.Errorf("it lacks %s", key)
		}
	}
}

// Package admission stands between a client's configuration and the server that is to open it.
//
// A [Document] is the configuration in one spelling, so that the hooks and the parser cannot read
// it differently. The [Guard] is the built-in PreWorkspace hook, which refuses whatever would give
// the client the server's own powers.
package admission

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// MaxSize bounds the bytes of a configuration.
const MaxSize = 1 << 20

type object = map[string]any

// A Document is a configuration, or a patch to one. It is never changed.
type Document struct{ tree object }

// UnmarshalJSON reads a JSON object.
func (d *Document) UnmarshalJSON(data []byte) error {
	if len(data) > MaxSize {
		return fmt.Errorf("a config may have %d bytes at most", MaxSize)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&d.tree) != nil {
		return errors.New("a config must be a JSON object, with the keys of mirage.yaml")
	}
	return nil
}

// MarshalJSON returns [Document.Text].
func (d Document) MarshalJSON() ([]byte, error) { return d.Text(), nil }

// Text returns the document with its keys sorted, and each but once.
func (d Document) Text() []byte {
	text, _ := json.Marshal(d.tree) // it came from JSON
	return text
}

// Merge applies a JSON merge patch: objects merge, null removes, and all else replaces.
func (d Document) Merge(patch Document) Document { return Document{merge(d.tree, patch.tree)} }

func merge(base, patch object) object {
	merged := object{}
	maps.Copy(merged, base)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case object:
			inner, _ := merged[key].(object)
			merged[key] = merge(inner, value)
		default:
			merged[key] = value
		}
	}
	return merged
}

// WithProfile returns the document with one profile added or replaced.
func (d Document) WithProfile(name string, profile Document) Document {
	without := merge(d.tree, object{"profiles": object{name: nil}})
	without["profiles"].(object)[name] = profile.tree
	return Document{without}
}

// WithoutSecrets returns the document without its env, the one place where it may hold a secret,
// and the names that were dropped.
func (d Document) WithoutSecrets() (_ Document, withheld []string) {
	profiles, _ := d.tree["profiles"].(object)
	inProfiles := object{}
	for name := range profiles {
		inProfiles[name] = object{"env": nil}
	}
	return Document{merge(d.tree, object{"env": nil, "profiles": inProfiles})}, d.Variables()
}

// Variables returns the place of each entry of env, such as profiles.coder.env.TOKEN.
func (d Document) Variables() (places []string) {
	add := func(prefix string, layer any) {
		keys, _ := layer.(object)
		env, _ := keys["env"].(object)
		for name := range env {
			places = append(places, prefix+"env."+name)
		}
	}
	add("", d.tree)
	profiles, _ := d.tree["profiles"].(object)
	for name, profile := range profiles {
		add("profiles."+name+".", profile)
	}
	slices.Sort(places)
	return places
}

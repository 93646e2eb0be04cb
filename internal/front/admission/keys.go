package admission

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A shape lists the keys that an object may have. Beneath a nil shape any key may stand.
type shape map[string]shape

// anyName stands for the keys that a client chooses, such as the names of profiles.
const anyName = "*"

func leaves(names ...string) shape {
	s := shape{}
	for _, name := range names {
		s[name] = nil
	}
	return s
}

func (s shape) with(more shape) shape {
	all := maps.Clone(s)
	maps.Copy(all, more)
	return all
}

// harmless lists the keys that reach nothing of the host, or whose values the guard checks. A key
// that the configuration gains is refused until it is listed here.
func harmless() shape {
	rules := shape{
		"paths":    leaves("hide", "show", "deny", "deny_write", "ask", "ask_write"),
		"commands": leaves("allow", "ask", "deny"),
	}
	layer := rules.with(shape{
		"vars":           leaves("hide"),
		"env":            {anyName: leaves("value", "readonly", "export")},
		"network":        leaves("allowed_domains", "denied_domains"),
		"command_limits": nil,
	})
	mount := leaves("vfs", "resource", "mode", "command_limits", "read", "write", "ttl", "backend")
	mount["config"] = leaves("root", "capacity", "folder_versions")
	plain := leaves("mode", "profile", "presets", "stage", "cache", "read", "write",
		"max_memory", "max_env", "max_body_bytes", "default_session_id", "workspace_id")
	return layer.with(plain).with(shape{
		"mounts":   {anyName: mount},
		"profiles": {anyName: layer.with(shape{"cwd": nil, "mounts": {anyName: rules.with(leaves("mode"))}})},
		"asks":     leaves("wait_seconds"),
		"limits":   leaves("memory", "processes", "cpu", "disk", "time"),
		"runtimes": leaves("name", "captures"),
		"shell":    leaves("max_line", "max_output", "max_value", "max_depth", "max_jobs"),
	})
}

var variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[A-Z_][A-Z0-9_]*\}`) })

// checkKeys comes before the parser, which may do anything for a key or backend that is not listed.
func (d Document) checkKeys() error {
	if found := variable().Find(d.Text()); found != nil {
		return fmt.Errorf("the server never fills in %s: send the value itself", found)
	}
	mounts, _ := d.tree["mounts"].(object)
	for prefix, mount := range mounts {
		keys, _ := mount.(object)
		for _, key := range []string{"vfs", "resource"} {
			if kind, given := keys[key]; given && kind != "ram" && kind != "disk" {
				return fmt.Errorf("mounts.%s: a client may not mount %v: use ram or disk, or have the operator serve it with --workspace", prefix, kind)
			}
		}
	}
	return harmless().check("", d.tree)
}

func (s shape) check(place string, value any) error {
	if list, ok := value.([]any); ok {
		for _, item := range list {
			if err := s.check(place, item); err != nil {
				return err
			}
		}
	}
	keys, _ := value.(object)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		inner, known := s[key]
		if !known {
			inner, known = s[anyName]
		}
		place := strings.TrimPrefix(place+"."+key, ".")
		// To YAML, "<<" may move the keys beneath it to where they were not checked.
		if key == "<<" || !known && s != nil {
			return fmt.Errorf("%s: a client may not set this key here: check its spelling and its place", place)
		}
		if err := inner.check(place, keys[key]); err != nil {
			return err
		}
	}
	return nil
}

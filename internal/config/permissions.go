package config

import (
	"cmp"
	"os"
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/classify"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/permission/classifier"
)

// managedFile holds the permissions that the machine's administrator sets. Only tests change it.
var managedFile = "/etc/mirage-mount/permissions.yaml"

// Permissions is the value of "permissions", or those of all sources together.
type Permissions struct {
	// Mode is "" where it is not given.
	Mode       permission.Mode
	Rules      []permission.Rule
	Classifier *Classifier
}

// A Classifier is the value of "permissions.classifier".
type Classifier struct {
	Fast, Careful classifier.Endpoint
	Intent        string
	Timeout, TTL  time.Duration
	Source        string
}

func (f *File) readPermissions(v value) {
	p := &Permissions{}
	list := func(decision permission.Decision) func(value) {
		return func(v value) {
			for _, item := range v.list() {
				entry := item.entry()
				rule, err := permission.ParseRule(entry.Text, decision, permission.SourceProject)
				if err != nil {
					item.fail("%v", err)
				}
				rule.Origin = entry.Source
				p.Rules = append(p.Rules, rule)
			}
		}
	}
	v.fields(keys{
		"mode":       p.readMode,
		"allow":      trusted(list(permission.Allow)),
		"ask":        list(permission.Ask),
		"deny":       list(permission.Deny),
		"classifier": trusted(p.readClassifier),
	})
	f.Permissions = p
}

func (p *Permissions) readMode(v value) {
	mode, err := permission.ParseMode(v.str())
	if err != nil {
		v.fail("%v", err)
	}
	if p.Mode = mode; mode != permission.ModeDefault && mode != permission.ModePlan {
		v.needTrust()
	}
}

func (p *Permissions) readClassifier(v value) {
	c := &Classifier{Source: v.doc.source(v.keyLine)}
	careful := ""
	v.fields(keys{
		"provider":        func(v value) { c.Fast.Provider = v.str() },
		"model":           func(v value) { c.Fast.Model = v.str() },
		"careful_model":   func(v value) { careful = v.str() },
		"base_url":        func(v value) { c.Fast.BaseURL = v.str() },
		"intent":          func(v value) { c.Intent = v.str() },
		"timeout_seconds": func(v value) { c.Timeout = v.seconds() },
		"cache_seconds":   func(v value) { c.TTL = v.seconds() },
		"api_key_env": func(v value) {
			if c.Fast.KeyVariable = v.text; !isVariableName(v.text) {
				v.fail("name the variable that holds the key, such as OPENAI_API_KEY, and not the key itself")
			}
		},
	})
	if c.Timeout > classify.DefaultTimeout {
		v.fail("timeout_seconds can be %v at most, since a hook has little longer", classify.DefaultTimeout.Seconds())
	}
	c.Careful = c.Fast
	c.Careful.Model = cmp.Or(careful, c.Fast.Model)
	p.Classifier = c
}

// readPermissionSources merges the sources, from the weakest to the strongest.
func (s *Settings) readPermissionSources() error {
	if p := s.request.Permissions; p != nil && p.Mode != "" {
		var err error
		if p.Mode, err = permission.ParseMode(string(p.Mode)); err != nil {
			return &Error{Source: "--permission-mode", Err: err}
		}
	}
	userPath := s.userFile(userPermissions)
	user, userErr := readPermissionFile(userPath)
	managed, managedErr := readPermissionFile(managedFile)
	if err := cmp.Or(userErr, managedErr); err != nil {
		return err
	}
	levels := append([]Level{{Rank: permission.SourceUser, Permissions: user, Layer: Layer{Trusted: true}}}, s.Stack...)
	if s.Named { // it outranks the local file
		slices.SortStableFunc(levels, func(a, b Level) int { return cmp.Compare(a.strength(), b.strength()) })
	}
	levels = append(levels,
		Level{Rank: permission.SourcePolicy, Permissions: managed, Layer: Layer{Trusted: true}},
		Level{Rank: permission.SourceCLI, Permissions: s.request.Permissions, Layer: Layer{Trusted: true}})
	for _, file := range s.Above {
		levels = append(levels, Level{Rank: permission.SourceProject, Permissions: file.Permissions, Layer: Layer{Base: file.Dir}})
	}
	for _, level := range levels {
		s.addPermissions(level)
	}
	if s.Plans() {
		s.File.Direct = nil // it would be writable past the mount's mode
	}
	return nil
}

func (l Level) strength() int {
	if l.Rank == permission.SourceFlag {
		return 1
	}
	return 0
}

// readPermissionFile reads a file that may hold only "permissions". A missing one has none.
func readPermissionFile(path string) (*Permissions, error) {
	data, exists, err := readIfThere(path, path)
	if !exists {
		return nil, err
	}
	file := &File{}
	err = file.read(data, Options{Name: path, Lookup: os.LookupEnv}, keys{"permissions": file.readPermissions})
	return file.Permissions, err
}

// addPermissions lets a file that is not trusted, or lies further up, only make things stricter.
func (s *Settings) addPermissions(from Level) {
	p := from.Permissions
	if p == nil {
		return
	}
	all := cmp.Or(s.Permissions, &Permissions{})
	if p.Mode != "" && from.Trusted || p.Mode == permission.ModePlan {
		all.Mode = p.Mode
	}
	all.Classifier = cmp.Or(p.Classifier, all.Classifier)
	for _, rule := range p.Rules {
		rule.Source, rule.Untrusted, rule.Base = from.Rank, !from.Trusted, cmp.Or(from.Base, rule.Base)
		all.Rules = append(all.Rules, rule)
	}
	s.Permissions = all
}

// Plans reports whether the permission mode is plan, in which nothing may change.
func (s *Settings) Plans() bool {
	return s.Permissions != nil && s.Permissions.Mode == permission.ModePlan
}

package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/classify"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/permission/classifier"
)

// LocalFileName is the file beside mirage.yaml that holds one person's permissions for the project.
const LocalFileName = "mirage.local.yaml"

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

// permissionFiles returns the user's, the local and the managed file, whether or not they exist.
func (s *Settings) permissionFiles() (user, local, managed string) {
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) && s.Home != "" {
		base = filepath.Join(s.Home, ".config")
	}
	if filepath.IsAbs(base) && !s.request.NoFile {
		user = filepath.Join(base, "mirage-mount", "permissions.yaml")
	}
	if !s.request.NoFile {
		local = filepath.Join(s.Project, LocalFileName)
	}
	return user, local, managedFile
}

// readPermissionSources merges the sources, from the weakest to the strongest.
func (s *Settings) readPermissionSources() error {
	if p := s.request.Permissions; p != nil && p.Mode != "" {
		var err error
		if p.Mode, err = permission.ParseMode(string(p.Mode)); err != nil {
			return &Error{Source: "--permission-mode", Err: err}
		}
	}
	userPath, localPath, managedPath := s.permissionFiles()
	user, userErr := s.readPermissionFile(userPath, userPath, false)
	local, localErr := s.readPermissionFile(localPath, LocalFileName, true)
	managed, managedErr := s.readPermissionFile(managedPath, managedPath, false)
	if err := cmp.Or(userErr, localErr, managedErr); err != nil {
		return err
	}
	s.addPermissions(user, permission.SourceUser)
	if !s.Named {
		s.addPermissions(s.File, permission.SourceProject)
	}
	s.addPermissions(local, permission.SourceLocal)
	if s.Named {
		s.addPermissions(s.File, permission.SourceFlag)
	}
	s.addPermissions(managed, permission.SourcePolicy)
	s.addPermissions(&File{Permissions: s.request.Permissions, Layer: Layer{Trusted: true}}, permission.SourceCLI)
	for _, file := range s.Above {
		s.addPermissions(file, permission.SourceProject)
	}
	if s.Plans() {
		s.File.Direct = nil // it would be writable past the mount's mode
	}
	return nil
}

// readPermissionFile reads a file that may hold only "permissions". A missing one is empty.
func (s *Settings) readPermissionFile(path, name string, inProject bool) (*File, error) {
	file := &File{}
	if path == "" {
		return file, nil
	}
	data, err := readFile(path, name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return file, nil
	} else if err != nil {
		return nil, err
	}
	doc := &document{Options: Options{Name: name}, anchors: map[string]*node{}}
	if file.Trusted = !inProject; inProject {
		if file.Trusted, err = s.Dirs.Trusts(path, data); err != nil {
			return nil, err
		}
	}
	if file.Trusted {
		doc.Lookup = os.LookupEnv
	}
	if root := doc.readTree(data); doc.err == nil {
		value{node: root, doc: doc}.fields(keys{"permissions": file.readPermissions})
	}
	if doc.err != nil {
		return nil, doc.err
	}
	if !file.Trusted && len(doc.widening) > 0 {
		return nil, Errorf(doc.widening[0].Source, "%q can widen what an agent may do, and the file is not trusted as it stands: "+
			"read it, then run: mirage-mount trust -f %s", doc.widening[0].Text, path)
	}
	return file, nil
}

// addPermissions lets a file that is not trusted, or lies further up, only make things stricter.
func (s *Settings) addPermissions(file *File, source permission.Source) {
	p := file.Permissions
	if p == nil {
		return
	}
	all := cmp.Or(s.Permissions, &Permissions{})
	if p.Mode != "" && file.Trusted || p.Mode == permission.ModePlan {
		all.Mode = p.Mode
	}
	all.Classifier = cmp.Or(p.Classifier, all.Classifier)
	for _, rule := range p.Rules {
		rule.Source, rule.Untrusted = source, !file.Trusted
		if slices.Contains(s.Above, file) {
			rule.Base = file.Dir
		}
		all.Rules = append(all.Rules, rule)
	}
	s.Permissions = all
}

// Plans reports whether the permission mode is plan, in which nothing may change.
func (s *Settings) Plans() bool {
	return s.Permissions != nil && s.Permissions.Mode == permission.ModePlan
}

package config

import (
	"net/url"
	"slices"
	"strings"
)

// Credentials says where the mounts' credentials are, so that they can be kept from the workspace.
type Credentials struct {
	// WrittenOut is set if the file that was read last holds one itself.
	WrittenOut bool
	// Variables are the names that they were filled in from, and Files host paths.
	Variables, Files []string
}

// InVariable reports whether NAME=value is one of the Variables.
func (c Credentials) InVariable(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return slices.Contains(c.Variables, name)
}

// CredentialFiles returns the host paths of the files that hold a mount's credentials, or that a secret is read from.
func (s *Settings) CredentialFiles() []string {
	files := slices.Clone(s.File.Credentials.Files)
	for _, secret := range s.File.Secrets {
		files = append(files, secret.files()...)
	}
	return files
}

// secretInto reads a credential into a variable.
func secretInto(text *string) func(value) {
	return func(v value) {
		if *text = v.str(); *text != "" {
			v.noteCredential(v.text)
		}
	}
}

// urlInto reads a URL, which may have a password in it, into a variable.
func urlInto(text *string) func(value) {
	return func(v value) {
		*text = v.str()
		parsed, err := url.Parse(*text)
		if err != nil {
			return // the backend refuses it
		}
		if _, hasPassword := parsed.User.Password(); !hasPassword {
			return
		}
		written := v.text
		if at := strings.LastIndexByte(written, '@'); at >= 0 {
			written = written[:at]
			if _, userinfo, ok := strings.Cut(written, "://"); ok {
				written = userinfo
			}
			if _, password, ok := strings.Cut(written, ":"); ok {
				written = password
			}
		}
		v.noteCredential(written)
	}
}

// noteCredential records where a credential comes from, given the text that stands for it.
func (v value) noteCredential(written string) {
	c := &v.doc.credentials
	parts := strings.Split(written, "${")
	c.WrittenOut = c.WrittenOut || parts[0] != ""
	for _, part := range parts[1:] {
		name, rest, closed := strings.Cut(part, "}")
		c.Variables = append(c.Variables, name)
		c.WrittenOut = c.WrittenOut || !closed || rest != "" || !isVariableName(name) || name != strings.ToUpper(name)
	}
}

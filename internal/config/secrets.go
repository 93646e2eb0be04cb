package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Secret is an entry of "credentials": a variable that holds a stand-in inside, and the hosts that get its
// real value. That comes from one of Dotenv, File and Command, or else from our own environment.
type Secret struct {
	Name, Source string
	Hosts        []Entry
	// Dotenv and File are host paths, as is each word of Command that was written as a path.
	Dotenv, File string
	Command      []string
}

func (f *File) readSecrets(v value) {
	for name, item := range v.pairs() {
		s := Secret{Name: name, Source: v.doc.source(item.keyLine)}
		if !isVariableName(name) {
			item.failOn(item.keyLine, "a variable's name has only letters, digits and _, and no digit first")
		}
		if item.kind == kindMap {
			item.fields(keys{"hosts": func(v value) { s.Hosts = v.entries() }, "from": s.readFrom})
		}
		if len(s.Hosts) == 0 { // it may be the secret itself, so it is not quoted
			item.failOn(item.keyLine, "say where it may go, and leave its value out of this file: write {hosts: [api.example.com]}")
		}
		f.Secrets = append(f.Secrets, s)
	}
}

func (s *Secret) readFrom(v value) {
	if v.kind != kindMap || len(v.node.pairs) != 1 {
		v.fail("write one of {dotenv: PATH}, {file: PATH} and {command: [PROGRAM, ARG]}")
		return
	}
	v.fields(keys{
		"dotenv":  func(v value) { s.Dotenv = v.hostPath() },
		"file":    func(v value) { s.File = v.hostPath() },
		"command": s.readCommand,
	})
}

func (s *Secret) readCommand(v value) {
	if v.kind != kindList || len(v.list()) == 0 {
		v.fail("write a list of words, such as [pass, show, npm]: no shell splits them")
		return
	}
	for i, item := range v.list() {
		word := item.str()
		isPath := slices.ContainsFunc([]string{"./", "../", "~/"}, func(start string) bool { return strings.HasPrefix(word, start) })
		if isPath || i == 0 && strings.Contains(word, "/") {
			word = item.hostPath()
		}
		s.Command = append(s.Command, word)
	}
}

// files includes those that the command is given, which may hold the secret or be its script.
func (s *Secret) files() (files []string) {
	if s.Command == nil && s.Dotenv+s.File != "" {
		return []string{s.Dotenv + s.File}
	}
	for _, word := range s.Command[min(1, len(s.Command)):] {
		if info, err := os.Stat(word); err == nil && filepath.IsAbs(word) && info.Mode().IsRegular() {
			files = append(files, word)
		}
	}
	return files
}

// Secrets returns the file's, with those of the flags, which hold NAME@HOST. A name that both have gets the hosts of both.
func (s *Settings) Secrets() ([]Secret, error) {
	const source = "--credential"
	list := slices.Clone(s.File.Secrets)
	for _, text := range s.request.Credentials {
		name, host, _ := strings.Cut(text, "@")
		if !isVariableName(name) || host == "" { // it may be the secret itself, so it is not quoted
			return nil, Errorf(source, "write a variable's name and a host, such as GH_TOKEN@api.github.com")
		}
		i := slices.IndexFunc(list, func(other Secret) bool { return other.Name == name })
		if i < 0 {
			i, list = len(list), append(list, Secret{Name: name, Source: source})
		}
		list[i].Hosts = append(slices.Clip(list[i].Hosts), Entry{host, source})
	}
	return list, nil
}

// Requests is an entry of network.requests: a host, and the methods and paths that may be asked of it.
type Requests struct {
	Host    Entry
	Allowed []Entry
}

// readRequests needs trust since it grants its hosts. In a file further up it only narrows, and is read too.
func (n *Network) readRequests(v value) {
	v.needTrust()
	for host, item := range v.pairs() {
		n.Requests = append(n.Requests, Requests{Entry{host, v.doc.source(item.keyLine)}, item.entries()})
	}
}

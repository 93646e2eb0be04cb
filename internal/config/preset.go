package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A Preset is what one agent, toolchain or service needs of the host. examples/preset.yaml explains its keys.
// Its texts may hold $NAME, which is filled in at each use, and its paths start with "~/" or a variable.
type Preset struct {
	Name string
	// Agent lists the programs whose name switches it on, and Toolchain those whose presence does.
	Agent, Toolchain []string

	Own      []string
	Moved    []Pair
	Copy     []Copied
	Show     []string
	Managers []string
	Login    []string
	// RefreshLock is the directory that the agent makes while it refreshes its login.
	RefreshLock string
	Accounts    []Account
	Keep        []string
	Transcripts []Transcripts
	Files       []Pair

	Variables []Entry
	Env       []Pair
	Arguments []Pair
	Hosts     []Entry
	Quiet     []string
	// Routine lists hosts that the agent calls by itself, and that its tools may need too.
	Routine []string
	Servers []Entry
	Runs    []Entry
	Offers  []Offer
	// Defaults gives the values to try in turn for a variable that is not set.
	Defaults map[string][]string
}

// An Account is a login with one vendor. The sandbox has stand-ins for its keys, which work at its hosts.
type Account struct {
	Hosts []Entry
	// Variables names those that hold keys. Keys has FILE#KEY for each key, or table of tokens, in a file.
	Variables, Keys []Entry
	// Refresh lists the URLs that renew its tokens.
	Refresh []string
	// Each has FILE#KEY for some tables. The account stands for one for each, whose name takes the place of $EACH.
	Each []string
	// OpenIf lists the values that, if set, mean that the agent gets credentials in ways of its own.
	OpenIf []string
}

func readAccount(v value) (a Account) {
	v.fields(keys{
		"hosts":     func(v value) { a.Hosts = v.entries() },
		"variables": func(v value) { a.Variables = v.entries() },
		"keys":      func(v value) { a.Keys = v.entries() },
		"refresh":   func(v value) { a.Refresh = each(v, value.word) },
		"each":      func(v value) { a.Each = each(v, value.word) },
		"open_if":   func(v value) { a.OpenIf = each(v, value.word) },
	})
	if len(a.Hosts) == 0 {
		v.fail(`an account needs "hosts"`)
	}
	return a
}

// A Pair is one key of a map, whose order counts.
type Pair struct{ Key, Value string }

// Copied names files to copy into the private HOME.
type Copied struct {
	Path string
	// At, if set, is where each sandbox gets the copy afresh, outside HOME.
	At string
	// Redact drops comments, credentials and proxies.
	Redact bool
	// Tokens keeps a registry's all the same, as stand-ins.
	Tokens bool
	// Keys, if there are any, are all that is copied. ByProject lists the tables whose keys are projects.
	Keys, ByProject []string
}

// Transcripts names an agent's records of past work. Where Path also matches those of other projects,
// the project is named by the key FirstLine in a file's first line, or by the file Marker in a directory.
type Transcripts struct{ Path, FirstLine, Marker string }

// An Offer names the preset that What needs, which the person uses if the value If is set.
type Offer struct{ If, What, Preset string }

// ParsePreset reads the bytes of a preset's file, which source names in errors. Any error is an *Error.
func ParsePreset(name, source string, data []byte) (*Preset, error) {
	asWritten := func(variable string) (string, bool) { return "${" + variable + "}", true }
	doc := &document{Options: Options{Name: source, Lookup: asWritten}, anchors: map[string]*node{}}
	p := &Preset{Name: name}
	if root := doc.readTree(data); doc.err == nil {
		value{node: root, doc: doc}.fields(p.keys())
	}
	return p, doc.err
}

func (p *Preset) keys() keys {
	return keys{
		"agent":        func(v value) { p.Agent = each(v, value.word) },
		"toolchain":    func(v value) { p.Toolchain = each(v, value.word) },
		"own":          func(v value) { p.Own = each(v, value.inHome) },
		"moved":        func(v value) { p.Moved = v.orderedPairs(value.inHome) },
		"copy":         func(v value) { p.Copy = each(v, readCopied) },
		"show":         func(v value) { p.Show = each(v, value.onHost) },
		"managers":     func(v value) { p.Managers = each(v, value.onHost) },
		"login":        func(v value) { p.Login = each(v, value.inHome) },
		"refresh_lock": func(v value) { p.RefreshLock = v.inHome() },
		"accounts":     func(v value) { p.Accounts = each(v, readAccount) },
		"keep":         func(v value) { p.Keep = each(v, value.inHome) },
		"transcripts":  func(v value) { p.Transcripts = each(v, readTranscripts) },
		"files":        func(v value) { p.Files = v.orderedPairs(value.onHost) },
		"variables":    func(v value) { p.Variables = v.entries() },
		"env":          func(v value) { p.Env = v.orderedPairs(value.word) },
		"arguments":    func(v value) { p.Arguments = v.orderedPairs(value.word) },
		"hosts":        func(v value) { p.Hosts = v.entries() },
		"quiet":        func(v value) { p.Quiet = each(v, value.word) },
		"routine":      func(v value) { p.Routine = each(v, value.word) },
		"servers":      func(v value) { p.Servers = v.entries() },
		"runs":         func(v value) { p.Runs = v.entries() },
		"offers":       func(v value) { p.Offers = each(v, readOffer) },
		"defaults":     p.readDefaults,
	}
}

func (p *Preset) readDefaults(v value) {
	p.Defaults = map[string][]string{}
	for name, child := range v.pairs() {
		p.Defaults[name] = each(child, value.word)
	}
}

// readOwnPresets reads the files that the user has added.
func (s *Settings) readOwnPresets() error {
	dir := s.userFile(userPresets)
	if dir == "" {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return unreadable(dir, err)
	}
	for _, entry := range entries {
		extension := filepath.Ext(entry.Name())
		if extension != ".yaml" && extension != ".yml" || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		data, err := readFile(path, path)
		if err != nil {
			return err
		}
		p, err := ParsePreset(strings.TrimSuffix(entry.Name(), extension), path, data)
		if err != nil {
			return err
		}
		s.OwnPresets, s.presetFiles = append(s.OwnPresets, p), append(s.presetFiles, path)
	}
	return nil
}

func each[T any](v value, read func(value) T) (list []T) {
	for _, item := range v.list() {
		list = append(list, read(item))
	}
	return list
}

func (v value) word() string { return v.entry().Text }

func (v value) inHome() string {
	text := strings.TrimRight(v.word(), "/")
	if !strings.HasPrefix(text, "~/") || strings.Contains(text+"/", "/../") {
		v.fail(`%q is not a path beneath HOME: start it with "~/", and use no ".."`, text)
	}
	return text
}

func (v value) onHost() string {
	text := v.word()
	if strings.HasPrefix(text, "/") || strings.HasPrefix(text, "$") {
		return text
	}
	return v.inHome()
}

func (v value) orderedPairs(readKey func(value) string) (list []Pair) {
	i := 0
	for _, child := range v.pairs() {
		list = append(list, Pair{readKey(value{node: v.node.pairs[i].key, doc: v.doc, key: v.key}), child.str()})
		i++
	}
	return list
}

// pathOr reads a path, or a map that has one beside other keys.
func (v value) pathOr(others keys) (path string) {
	if v.kind != kindMap {
		return v.inHome()
	}
	others["path"] = func(v value) { path = v.inHome() }
	if v.fields(others); path == "" {
		v.fail(`an entry lacks its "path"`)
	}
	return path
}

func readCopied(v value) (c Copied) {
	c.Path = v.pathOr(keys{
		"at":         func(v value) { c.At = v.onHost() },
		"redact":     func(v value) { c.Redact = v.boolean() },
		"tokens":     func(v value) { c.Tokens = v.boolean() },
		"keys":       func(v value) { c.Keys = each(v, value.word) },
		"by_project": func(v value) { c.ByProject = each(v, value.word) },
	})
	return c
}

func readTranscripts(v value) (t Transcripts) {
	t.Path = v.pathOr(keys{
		"first_line": func(v value) { t.FirstLine = v.word() },
		"marker":     func(v value) { t.Marker = v.word() },
	})
	return t
}

func readOffer(v value) (o Offer) {
	v.fields(keys{
		"if":     func(v value) { o.If = v.word() },
		"what":   func(v value) { o.What = v.word() },
		"preset": func(v value) { o.Preset = v.word() },
	})
	if o.If == "" || o.What == "" || o.Preset == "" {
		v.fail(`an offer needs "if", "what" and "preset"`)
	}
	return o
}

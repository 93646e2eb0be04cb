package hostview

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/keyfile"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
)

// A tree with more than this is bound and not copied, since every start looks at each copy.
const (
	maxTreeFiles = 200
	maxTreeBytes = 8 << 20
)

// source returns the real path of something to copy, or "" and says why where that would surprise.
func (in *intake) source(name string) (string, fs.FileInfo) {
	if _, err := os.Lstat(name); err != nil {
		return "", nil
	}
	_, target := in.follow(name)
	if target == "" && !in.mounted(name) {
		in.notice("%s is left out: it is a link that leads nowhere, or through one that the sandbox could have made", name)
	}
	info, err := os.Lstat(target)
	if err != nil || in.withholds(name, target, info.IsDir()) {
		return "", nil
	}
	return target, info
}

// copy brings in a file, or a directory with all in it.
func (in *intake) copy(p *config.Preset, c config.Copied, at place) {
	source, info := in.source(at.host)
	if source == "" {
		return
	}
	first := len(in.copies)
	switch {
	case info.IsDir():
		in.copyTree(at)
	case info.Mode().IsRegular():
		in.copyFile(c, at, source)
		if len(p.Agent) > 0 && path.Ext(at.host) == ".md" {
			in.addImports(at, source, 0)
		}
	}
	for _, made := range in.copies[first:] {
		if len(p.Agent) > 0 && withinAny(in.changeable, made.Source) {
			in.runsOutside = append(in.runsOutside, made.Source)
		}
	}
}

func (in *intake) copyTree(at place) {
	var copies []home.Copy
	files, size := 0, int64(0)
	var walk func(dir place)
	walk = func(dir place) {
		for _, name := range namesIn(afero.NewOsFs(), dir.host) {
			if files++; files > maxTreeFiles || size > maxTreeBytes { // This also ends a circle of links.
				return
			}
			if name == ".git" || in.refuses(in.secrets(), "/"+name, true) {
				continue
			}
			entry := dir.join(name)
			switch source, info := in.source(entry.host); {
			case source == "":
			case info.IsDir():
				walk(entry)
			case info.Mode().IsRegular():
				size += info.Size()
				copies = append(copies, home.Copy{Path: entry.inside, Name: entry.host, Source: source})
			}
		}
	}
	walk(at)
	if files <= maxTreeFiles && size <= maxTreeBytes {
		in.copies = append(in.copies, copies...)
		return
	}
	if _, target := in.follow(at.host); withinAny(in.changeable, target) {
		in.add(confine.Entry{Kind: confine.Link, Path: at.inside, Source: target})
	} else if !in.show(at) {
		in.notice("%s is left out: it is too large to copy, and holds more than a tool should", at.host)
	}
}

func (in *intake) copyFile(c config.Copied, at place, source string) {
	made := home.Copy{Path: at.inside, Name: at.host, Source: source, Format: keyfile.FormatOf(at.inside)}
	var err error
	switch {
	case c.Redact:
		if made.Format == keyfile.Opaque {
			made.Format = keyfile.Lines
		}
		made.Content, err = in.redacted(at, source, nil, c.Tokens)
	case len(c.Keys) > 0 || len(c.ByProject) > 0:
		made.Content, err = in.filtered(c, source, keyfile.FormatOf(at.inside))
	case c.At != "":
		made.Content, err = home.ReadSettings(in.host, source)
	}
	switch {
	case err != nil:
		in.notice("%s does not come in as it is now: %v", at.host, err)
	case c.At != "":
		in.files = append(in.files, confine.Entry{Kind: confine.File, Path: c.At, Content: made.Content})
	default:
		in.copies = append(in.copies, made)
	}
}

// filtered returns a file with only the keys that a preset names, and nothing on other projects.
func (in *intake) filtered(c config.Copied, source string, format keyfile.Format) ([]byte, error) {
	data, err := home.ReadSettings(in.host, source)
	if err != nil {
		return nil, err
	}
	if format == keyfile.Opaque {
		format = keyfile.JSON
	}
	file, err := keyfile.Parse(format, data)
	if err != nil {
		return nil, fmt.Errorf("it cannot be filtered: %w", err)
	}
	dropped := false
	filter := func(choose func(keyfile.Key) keyfile.Choice) {
		file.Filter(func(key keyfile.Key) keyfile.Choice {
			choice := choose(key)
			dropped = dropped || choice != keyfile.Keep
			return choice
		})
	}
	for _, table := range c.ByProject {
		filter(func(key keyfile.Key) keyfile.Choice { return in.chooseProject(parseKey(table), key) })
	}
	if len(c.Keys) > 0 {
		filter(func(key keyfile.Key) (most keyfile.Choice) {
			for _, pattern := range c.Keys {
				most = max(most, in.choose(parseKey(pattern), key))
			}
			return most
		})
	}
	if !dropped {
		return data, nil
	}
	return file.Bytes()
}

// chooseProject keeps, of a table of projects, this one and the directories above it, whose trust it shares.
func (v *View) chooseProject(table keyPattern, key keyfile.Key) keyfile.Choice {
	switch {
	case v.choose(table, key) == keyfile.Drop:
		return keyfile.Keep
	case len(key) <= len(table):
		return keyfile.Enter
	}
	dir, project := realOrSame(key[len(table)]), v.Settings.Project
	if posix.Holds(project, dir) || posix.Holds(dir, project) {
		return keyfile.Keep
	}
	return keyfile.Drop
}

// redacted returns a tool's settings without their credentials, and brings in what they refer to.
// Reading lists the files that include this one, so that includes cannot go round.
func (in *intake) redacted(at place, source string, reading []string, hasTokens bool) ([]byte, error) {
	data, err := home.ReadSettings(in.host, source)
	if err != nil {
		return nil, err
	}
	keep := func(line string) (string, bool) {
		if !hasTokens {
			return "", false
		}
		return in.withToken(line)
	}
	text, signs := redact(string(data), keep, func(name string, isSettings bool) string {
		return in.refer(at, name, isSettings, append(reading, source))
	})
	in.signs = in.signs || signs
	return append([]byte{}, text...), nil
}

// refer brings in a path that git's settings name, and returns what they are to call it inside.
func (in *intake) refer(from place, name string, isSettings bool, reading []string) string {
	host := in.inHome(name)
	if !path.IsAbs(host) && !isSettings {
		return name // It starts at each repository.
	} else if !path.IsAbs(host) {
		host = path.Join(path.Dir(from.host), host)
	}
	at := place{host, host}
	if in.mounted(host) || in.isSystems(host) {
		return host
	}
	if inner, ok := posix.Within(in.Settings.Home, host); ok {
		at.inside = path.Join(in.home, inner)
	} else if !posix.Holds(in.home, host) {
		at.inside = path.Join(in.home, ".config/git/elsewhere", host)
	}
	source, info := in.source(host)
	switch {
	case source == "" || slices.Contains(reading, source):
	case !isSettings && info.IsDir():
		in.copyTree(at)
	case !isSettings:
		in.copyFile(config.Copied{}, at, source)
	default:
		if content, err := in.redacted(at, source, reading, false); err == nil {
			in.copies = append(in.copies, home.Copy{Path: at.inside, Name: host, Source: source, Content: content, Format: keyfile.Lines})
		}
	}
	return at.inside
}

// addFile puts a file of a preset's own inside. One outside HOME keeps the keys of the host's file there.
func (in *intake) addFile(p *config.Preset, file config.Pair) {
	at, ok := in.placeOf(p, file.Key)
	content := []byte(file.Value)
	switch {
	case !ok:
	case strings.HasPrefix(file.Key, "~/"):
		in.copies = slices.Insert(in.copies, 0, home.Copy{Path: at.inside, Content: content})
	default:
		hosts, err := home.ReadSettings(afero.NewOsFs(), at.host)
		if err == nil {
			content, _, err = keyfile.Merge(keyfile.FormatOf(at.host), nil, content, hosts)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			in.notice("the preset %s cannot add to %s: %v", p.Name, at.host, err)
			return
		}
		in.files = append(in.files, confine.Entry{Kind: confine.File, Path: at.inside, Content: content})
	}
}

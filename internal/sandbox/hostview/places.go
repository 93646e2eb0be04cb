package hostview

import (
	"encoding/json"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unicode/utf16"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/dotenv"
	"github.com/mirage-mount/mirage-mount/internal/base/keyfile"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
)

// A place is where a preset's path lies on the host, and where inside. The two differ only if a
// variable has moved it out of HOME.
type place struct{ host, inside string }

func (p place) join(name string) place {
	return place{path.Join(p.host, name), path.Join(p.inside, name)}
}

// standardMoves holds the variables that move the same directories for all programs.
func standardMoves() []config.Pair {
	return []config.Pair{
		{Key: "~/.config", Value: "$XDG_CONFIG_HOME"}, {Key: "~/.local/share", Value: "$XDG_DATA_HOME"}, {Key: "~/.local/state", Value: "$XDG_STATE_HOME"},
	}
}

// expand fills in a preset's variables. It fails if one of them has no value.
func (v *View) expand(p *config.Preset, text string) (_ string, ok bool) {
	ok = true
	text = os.Expand(text, func(name string) string {
		value := v.variable(p, name)
		ok = ok && value != ""
		return value
	})
	return text, ok
}

func (v *View) variable(p *config.Preset, name string) string {
	switch name {
	case "CACHE":
		return CacheDir
	case "PROJECT":
		return v.Settings.Project
	case "PROJECT_SLUG":
		return slug(v.Settings.Project)
	case "WORKDIR_SLUG":
		return slug(v.Settings.WorkDir)
	}
	value := os.Getenv(name)
	for _, fallback := range p.Defaults[name] {
		values := v.values(&config.Preset{Moved: v.allMoves()}, fallback)
		if value == "" && len(values) > 0 {
			value = values[0]
		}
	}
	return value
}

func (v *View) allMoves() (moves []config.Pair) {
	for _, p := range v.chosen {
		moves = append(moves, p.Moved...)
	}
	return moves
}

// slug names a directory as Claude Code does, which counts in UTF-16.
func slug(dir string) string {
	var name strings.Builder
	for _, r := range dir {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			name.WriteRune(r)
		} else {
			name.WriteString(strings.Repeat("-", utf16.RuneLen(r)))
		}
	}
	return name.String()
}

// movedTo returns where a variable puts something, by HOME's real path if that holds it, or else "".
func (v *View) movedTo(move config.Pair) string {
	to, isSet := v.expand(&config.Preset{}, move.Value)
	if !isSet || !path.IsAbs(to) {
		return ""
	}
	if inner, ok := posix.Within(v.Settings.Home, path.Clean(to)); ok && v.home != "" {
		return path.Join(v.home, inner)
	}
	return path.Clean(to)
}

// staysMoved reports whether programs inside can look where the host's do.
func (v *View) staysMoved(to string) bool { return posix.Holds(v.home, to) || v.mounted(to) }

// locate splits a preset's path into the place where it starts and the rest, which may hold "*".
func (v *View) locate(p *config.Preset, text string) (start place, rest string, ok bool) {
	if text, ok = v.expand(p, text); !ok {
		return place{}, "", false
	}
	if !strings.HasPrefix(text, "~/") {
		return place{path.Clean(text), path.Clean(text)}, "", path.IsAbs(text)
	}
	start, rest = place{v.home, v.home}, text[1:]
	for _, move := range slices.Concat(p.Moved, standardMoves()) {
		inner, isBeneath := posix.Within(move.Key[1:], text[1:])
		to := v.movedTo(move)
		if !isBeneath || to == "" || len(inner) > len(rest) {
			continue
		}
		if start, rest = (place{to, to}), inner; !v.staysMoved(to) {
			start.inside = v.inHome(move.Key)
		}
	}
	return start, rest, v.home != ""
}

// placeOf is locate for a path with no "*".
func (v *View) placeOf(p *config.Preset, text string) (place, bool) {
	start, rest, ok := v.locate(p, text)
	return start.join(rest), ok
}

// matches returns the places on the host that a preset's path stands for. Only those from a "*" surely exist.
func (v *View) matches(p *config.Preset, text string) (found []place) {
	start, rest, ok := v.locate(p, text)
	if !ok {
		return nil
	}
	for _, name := range glob(afero.NewOsFs(), start.host, rest) {
		found = append(found, start.join(name))
	}
	return found
}

// glob matches a pattern beneath a directory whose own name is no pattern. As in a shell, "*" skips
// the names that start with a dot.
func glob(files afero.Fs, dir, pattern string) (names []string) {
	star := strings.IndexByte(pattern, '*')
	if star < 0 {
		return []string{pattern}
	}
	above := pattern[:strings.LastIndexByte(pattern[:star], '/')+1]
	part, rest, _ := strings.Cut(pattern[len(above):], "/")
	for _, name := range namesIn(files, path.Join(dir, above)) {
		if matched, _ := path.Match(part, name); !matched || name[0] == '.' && part[0] != '.' {
			continue
		}
		for _, inner := range glob(files, path.Join(dir, above, name), rest) {
			names = append(names, path.Join(above, name, inner))
		}
	}
	return names
}

// namesIn returns nothing for what is no directory that can be read.
func namesIn(files afero.Fs, dir string) []string {
	file, err := files.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(-1)
	slices.Sort(names)
	return names
}

// settingsAt reads one of the host's files for its keys, which may grant hosts and variables. It returns
// nil if there is none, or if the sandbox could have written it.
func (v *View) settingsAt(name string) *keyfile.File {
	if known, ok := v.parsed.Load(name); ok {
		return known.(*keyfile.File)
	}
	var file *keyfile.File
	if _, target := v.trace(name); target != "" {
		data, _ := home.ReadSettings(v.host, target) // then it has no keys
		format := keyfile.FormatOf(name)
		if standin.IsDotenv(name) {
			values := map[string]string{}
			for _, part := range dotenv.Parse(dotenv.Decode(data)) {
				values[part.Name] = part.Meaning()
			}
			data, _ = json.Marshal(values) // strings have a spelling
			format = keyfile.JSON
		}
		file, _ = keyfile.Parse(format, data)
	}
	v.parsed.Store(name, file)
	return file
}

// A keyPattern is a key with dots, in which "*" stands for any name and $PROJECT for a directory of the project.
type keyPattern []string

func parseKey(text string) keyPattern {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '.' })
}

// choose says whether a key matches a pattern or lies beneath a match, and else whether it leads to one.
func (v *View) choose(pattern keyPattern, key keyfile.Key) keyfile.Choice {
	for i := range min(len(pattern), len(key)) {
		isProject := pattern[i] == "$PROJECT" && posix.Holds(v.Settings.Project, key[i])
		if !isProject && pattern[i] != "*" && pattern[i] != key[i] {
			return keyfile.Drop
		}
	}
	if len(key) < len(pattern) {
		return keyfile.Enter
	}
	return keyfile.Keep
}

func (v *View) find(file *keyfile.File, key string) []keyfile.Value {
	pattern := parseKey(key)
	return file.Find(func(key keyfile.Key, _ bool) keyfile.Choice { return v.choose(pattern, key) })
}

// lookUp returns what FILE#KEY stands for in the host's settings.
func (v *View) lookUp(p *config.Preset, reference string) []keyfile.Value {
	name, key, _ := strings.Cut(reference, "#")
	at, ok := v.placeOf(p, name)
	if !ok {
		return nil
	}
	if file := v.settingsAt(at.host); file != nil {
		return v.find(file, key)
	}
	return nil
}

// values returns what a preset's text stands for: itself with its variables filled in, or else the
// values of FILE#KEY.
func (v *View) values(p *config.Preset, text string) (values []string) {
	if !strings.Contains(text, "#") {
		if value, ok := v.expand(p, text); ok {
			return []string{value}
		}
		return nil
	}
	for _, found := range v.lookUp(p, text) {
		value := string(found.JSON)
		_ = json.Unmarshal(found.JSON, &value) // what is not text stays as it is written
		values = append(values, value)
	}
	return values
}

var variablePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:\$\{?|\{env:)([A-Za-z_]\w*)`) })

// variablesIn returns the names of the variables that a text refers to, in any agent's spelling.
func variablesIn(text string) (names []string) {
	for _, match := range variablePattern().FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

package hostview

import (
	"bufio"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/keyfile"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

const maxFirstLine = 1 << 20

// A shelf is a directory in which an agent keeps transcripts, on the host or in the kept store.
type shelf struct {
	*View
	files afero.Fs
	dir   string
	// foreign holds the files whose first line was seen to name another project.
	foreign map[string]bool
}

// keptFor returns the kept directory that holds a preset's transcripts, and their pattern within it.
func (v *View) keptFor(p *config.Preset, t config.Transcripts) (dir, pattern string, ok bool) {
	text, ok := v.expand(p, t.Path)
	for _, dir := range p.Keep {
		if inner, holds := posix.Within(dir, text); holds && ok {
			return dir, inner, true
		}
	}
	return "", "", false
}

// list returns this project's regular files, by their paths within the shelf. It follows no link
// beneath what the pattern matches.
func (s shelf) list(t config.Transcripts, pattern string) (names []string) {
	for _, top := range glob(s.files, s.dir, pattern) {
		if t.Marker != "" && !s.isMarked(top, t.Marker) {
			continue
		}
		root := path.Join(s.dir, top)
		_ = afero.Walk(s.files, root+"/", func(name string, info fs.FileInfo, err error) error {
			inner := path.Join("/", top, strings.TrimPrefix(path.Clean(name), root))
			if err == nil && info.Mode().IsRegular() && (t.FirstLine == "" || s.startsWithProject(inner, t.FirstLine)) {
				names = append(names, inner)
			}
			return nil // What cannot be read stays where it is.
		})
	}
	return names
}

func (s shelf) isMarked(dir, marker string) bool {
	text, err := home.ReadSettings(s.files, path.Join(s.dir, dir, marker))
	return err == nil && posix.Holds(s.Settings.Project, strings.TrimSpace(string(text)))
}

func (s shelf) startsWithProject(name, key string) bool {
	if s.foreign[name] {
		return false
	}
	file, err := s.files.OpenFile(path.Join(s.dir, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, maxFirstLine)).ReadBytes('\n') // a part of a line does not parse
	first, err := keyfile.Parse(keyfile.JSON, line)
	if err != nil {
		return false
	}
	for _, found := range s.find(first, key) {
		var dir string
		decodeErr := json.Unmarshal(found.JSON, &dir)
		if decodeErr == nil && posix.Holds(s.Settings.Project, dir) {
			return true
		}
		s.foreign[name] = true
	}
	return false
}

// transcripts returns this project's own on the host, with their paths in the kept store.
func (in *intake) transcripts(p *config.Preset) (copies []home.Copy) {
	for _, t := range p.Transcripts {
		kept, pattern, ok := in.keptFor(p, t)
		at, located := in.placeOf(p, kept)
		if !ok || !located || in.mounted(at.inside) {
			continue
		}
		s := shelf{in.View, afero.NewOsFs(), at.host, nil}
		var names []string
		s.remembering(t.FirstLine != "", func(s shelf) { names = s.list(t, pattern) })
		for _, inner := range names {
			name := at.host + inner
			_, source := in.follow(name)
			if source != "" && !in.withheld(name, source) {
				copies = append(copies, home.Copy{Path: kept[1:] + inner, Name: name, Source: source})
			}
		}
	}
	slices.SortFunc(copies, func(a, b home.Copy) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(copies, func(a, b home.Copy) bool { return a.Path == b.Path })
}

// remembering saves later starts from reading every other project's transcripts again.
func (s shelf) remembering(wanted bool, use func(shelf)) {
	if s.foreign = map[string]bool{}; !wanted {
		use(s)
		return
	}
	note := filepath.Join(PlacesOf(s.Settings).Project, "foreign-"+digest(s.dir))
	noted, _ := os.ReadFile(note) // without it, the files are read
	for name := range strings.SplitSeq(string(noted), "\x00") {
		s.foreign[name] = true
	}
	known := len(s.foreign)
	use(s)
	if len(s.foreign) > known {
		if os.MkdirAll(filepath.Dir(note), 0o700) == nil {
			_ = state.ReplaceFile(note, []byte(strings.Join(slices.Collect(maps.Keys(s.foreign)), "\x00")), 0o600) // it only saves time
		}
	}
}

// Export copies this project's transcripts and memory to the agents on the host, and nothing else that
// the sandbox has put beside them.
func Export(settings *config.Settings) (home.Exported, error) {
	v := newView(Request{Settings: settings})
	agents, err := v.catalog.Agents()
	if err != nil {
		return home.Exported{}, err
	}
	return PlacesOf(settings).Export(func(kept afero.Fs) (exports []home.Export) {
		for _, p := range agents {
			for _, t := range p.Transcripts {
				exports = append(exports, v.exports(p, t, kept)...)
			}
		}
		slices.SortFunc(exports, func(a, b home.Export) int { return strings.Compare(a.Name, b.Name) })
		return slices.Compact(exports)
	})
}

func (v *View) exports(p *config.Preset, t config.Transcripts, files afero.Fs) (exports []home.Export) {
	kept, pattern, ok := v.keptFor(p, t)
	at, located := v.placeOf(p, kept)
	if !ok || !located {
		return nil
	}
	inside, onHost := shelf{v, files, kept[1:], map[string]bool{}}, shelf{v, afero.NewOsFs(), at.host, nil}
	for _, inner := range inside.list(t, pattern) {
		top, _, _ := strings.Cut(inner[1:], "/")
		isAnothers := t.Marker != "" && isDir(path.Join(at.host, top)) && !onHost.isMarked(top, t.Marker)
		exports = append(exports, home.Export{Name: kept[1:] + inner, To: at.host + inner, Taken: isAnothers})
	}
	return exports
}

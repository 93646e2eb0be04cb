package assembly

import (
	"maps"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// SetProfiles replaces the profiles with those of a configuration in the form of
// [Options.Config]. Sessions that have started keep their rules. After an error nothing has changed.
func (w *Workspace) SetProfiles(text []byte) error {
	file, err := config.ParseGiven(text)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	previous := w.settings.File.Profiles
	w.settings.File.Profiles = file.Profiles
	bindings := map[string]*binding{}
	bindings[""], err = w.compile("")
	for name := range file.Profiles {
		if err == nil {
			bindings[name], err = w.compile(name)
		}
	}
	if err != nil {
		w.settings.File.Profiles = previous
		return err
	}
	w.bindings = bindings
	return nil
}

// lowerModes returns the modes of a profile, but none above that which a session asks for.
func (w *Workspace) lowerModes(b *binding, asked map[string]mounts.Mode) (map[string]mounts.Mode, error) {
	if len(asked) == 0 {
		return b.modes, nil
	}
	own := &config.Profile{}
	for prefix, mode := range asked {
		if mode < mounts.Read || mode > mounts.Exec {
			return nil, config.Errorf("", "the mode for %s is none of read, write and exec", prefix)
		}
		if limit, limited := b.modes[prefix]; limited {
			mode = min(mode, limit)
		}
		own.Sections = append(own.Sections, config.Section{Prefix: prefix, Mode: mode})
	}
	lowered, err := w.modes(own)
	modes := maps.Clone(b.modes)
	maps.Copy(modes, lowered)
	return modes, err
}

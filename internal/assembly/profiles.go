package assembly

import (
	"maps"
	"slices"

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
	previous := w.source.settings.File.Profiles
	w.source.settings.File.Profiles = file.Profiles
	seats := map[string]*seat{}
	for _, name := range append([]string{""}, slices.Collect(maps.Keys(file.Profiles))...) {
		b, err := w.compile(w.source, name)
		if err != nil {
			w.source.settings.File.Profiles = previous
			return err
		}
		seats[name] = newSeat(b)
	}
	w.seats = seats
	return nil
}

// checkModes checks the modes that a session asks for.
func (w *Workspace) checkModes(asked map[string]mounts.Mode) (map[string]mounts.Mode, error) {
	own := &config.Profile{}
	for prefix, mode := range asked {
		if mode < mounts.Read || mode > mounts.Exec {
			return nil, config.Errorf("", "the mode for %s is none of read, write and exec", prefix)
		}
		own.Sections = append(own.Sections, config.Section{Prefix: prefix, Mode: mode})
	}
	return w.modes(own)
}

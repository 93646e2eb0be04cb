package assembly

import (
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// An Identity says which workspace is meant, for the uses that do not open it.
type Identity struct{ Dir, File, Name string }

// Settings reads the configuration. A name is enough by itself, so a broken file does not stand in the way.
func (id Identity) Settings() (*config.Settings, error) {
	return config.Load(config.Request{Dir: id.Dir, File: id.File, Name: id.Name, NoFile: id.Name != ""})
}

// Instances lists the processes that serve the workspace, or for the zero Identity any workspace.
func (id Identity) Instances() ([]state.Instance, error) {
	dirs, err := state.Find()
	if err != nil {
		return nil, err
	}
	instances, err := dirs.Instances()
	if err != nil || id == (Identity{}) {
		return instances, err
	}
	settings, err := id.Settings()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(instances, func(i state.Instance) bool {
		return i.Name != settings.ID && (id.Name != "" || i.Project != settings.Project)
	}), nil
}

// Interest says whose asks are meant. The zero Identity prefers the working directory's workspace, if it has one.
func (id Identity) Interest() (state.Interest, error) {
	interest := state.Interest{Only: id != Identity{}}
	settings, err := id.Settings()
	if err == nil {
		interest.Name = settings.ID
	} else if interest.Only {
		return interest, err
	}
	return interest, nil
}

// Running lists the live processes of the workspace, oldest first, and without a name those of its whole project. Those with
// the project's usual name come last. It reads no configuration, which may be broken.
func (id Identity) Running() ([]state.Instance, state.Dirs, error) {
	dirs, err := state.Find()
	if err != nil {
		return nil, dirs, err
	}
	at, err := config.Locate(id.Dir, id.File)
	if err != nil {
		return nil, dirs, err
	}
	all, err := dirs.Instances()
	all = slices.DeleteFunc(all, func(i state.Instance) bool {
		return i.State != state.Running || id.Name == "" && i.Project != at.Project || id.Name != "" && i.Name != id.Name
	})
	isUsual := map[string]int{config.DefaultName(at.Project): 1}
	slices.SortStableFunc(all, func(a, b state.Instance) int { return isUsual[a.Name] - isUsual[b.Name] })
	return all, dirs, err
}

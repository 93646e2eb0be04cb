package lanes

import (
	"os"
	"path"

	"github.com/mirage-mount/mirage-mount/internal/git/gitdir"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// maxSearched bounds the directories in which List looks.
const maxSearched = 20_000

// List returns the verdict on each directory of the project that has the name of a lane. For one that has not been used yet, it is
// what a use would meet.
func (j *Judge) List(r Rules) (list []state.Lane) {
	if j == nil {
		return nil
	}
	dirs := []string{j.opts.Project.Root()}
	for i := 0; i < len(dirs) && i < maxSearched; i++ {
		entries, _ := os.ReadDir(dirs[i]) // no program can enter it either
		for _, e := range entries {
			switch name := path.Join(dirs[i], e.Name()); {
			case !e.IsDir() || gitdir.IsName(e.Name()):
			case j.isCandidate(name):
				why := j.verdict(r, name)
				list = append(list, state.Lane{Path: j.inner(name)[1:], Native: why == "", Why: why})
			default:
				dirs = append(dirs, name)
			}
		}
	}
	return list
}

func (j *Judge) verdict(r Rules, dir string) (objection string) {
	j.mu.Lock()
	objection, known := j.decided[dir]
	j.mu.Unlock()
	if !known {
		objection = j.objection(r, dir)
	}
	if known || objection != "" || j.isDirect(dir) {
		return objection
	}
	return j.walk(r, dir).Objection
}

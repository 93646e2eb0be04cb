package state

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
)

const approverSuffix = ".approver"

// An Interest says which live workspaces a command looks at: those with the name or, if there are
// none and it was not told to look at them only, all.
type Interest struct {
	Name string `json:"name"`
	Only bool   `json:"only"`
}

// AnnounceApprover records that this process has an approval screen open, until withdraw is called
// or it ends.
func (d Dirs) AnnounceApprover(interest Interest) (withdraw func(), err error) {
	if err := d.MakeRuntime(); err != nil {
		return nil, err
	}
	path := filepath.Join(d.Runtime, fmt.Sprint(os.Getpid(), approverSuffix))
	file, err := putRecord(path, interest)
	if err != nil {
		return nil, err
	}
	return func() {
		_ = os.Remove(path) // without its lock it counts for nothing
		file.Close()
	}, nil
}

// Approvers returns the interest of each screen that is open, and clears the records of killed ones.
func (d Dirs) Approvers() (interests []Interest) {
	entries, _ := os.ReadDir(d.Runtime) // a screen that is missed still finds us a moment later
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), approverSuffix) {
			continue
		}
		if interest, open := readApprover(filepath.Join(d.Runtime, entry.Name())); open {
			interests = append(interests, interest)
		}
	}
	return interests
}

func readApprover(path string) (interest Interest, open bool) {
	file, err := os.Open(path)
	if err != nil {
		return interest, false
	}
	defer file.Close()
	if filelock.Lock(file, filelock.Shared|filelock.NoWait) == nil {
		_ = os.Remove(path) // the next to look tries again
		return interest, false
	}
	err = json.NewDecoder(file).Decode(&interest)
	return interest, err == nil
}

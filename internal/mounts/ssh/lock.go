package ssh

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"syscall"
	"time"

	"github.com/pkg/sftp"
)

const (
	// lockPatience is how long a lock may stand, with its file unchanged, before its holder
	// counts as dead. A live one needs it for two requests.
	lockPatience = 3 * time.Second
	lockPoll     = 10 * time.Millisecond
)

// lockName is that of a directory, since no server lets two clients make one.
func lockName(target string) string {
	dir, base := path.Split(target)
	return fmt.Sprintf("%s%s%.16x", dir, uploadPrefix, sha256.Sum256([]byte(base)))
}

// lock keeps other mounts from replacing the target. It fails with ESTALE if the target loses
// that version during the wait.
func (c *session) lock(target, version string) (unlock func(), err error) {
	name := lockName(target)
	unlock = func() { _ = c.RemoveDirectory(name) } // the next writer takes over one that stays
	for deadline := time.Now().Add(lockPatience); time.Now().Before(deadline); time.Sleep(lockPoll) {
		err := c.Mkdir(name)
		if err == nil {
			return unlock, nil
		}
		if status, ok := errors.AsType[*sftp.StatusError](err); !ok || status.FxCode() != sftp.ErrSSHFxFailure {
			return func() {}, nil // an account that may make no directory can still write, and a lost connection shows next
		}
		now, err := c.describe(target)
		if err == nil && now.Version != version {
			return nil, syscall.ESTALE
		}
	}
	return unlock, nil
}

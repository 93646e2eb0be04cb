package worker

import (
	"fmt"

	"github.com/landlock-lsm/go-landlock/landlock"
)

// dropAccess gives up every file, socket and outside process that this kernel's Landlock
// can withhold.
func dropAccess() error {
	if err := landlock.V11.BestEffort().Restrict(); err != nil {
		return fmt.Errorf("cannot apply Landlock: %w", err)
	}
	return nil
}

package differential

import (
	"os"
	"sync"
	"testing"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// noise is a name that the host keeps making and removing. No step uses it, and a rule hides it.
const noise = "noise"

var hidesNoise = rules.PathRule{Effect: rules.Hide, Pattern: noise}

// besideTheHost is a mount of which the host takes every third step, and which hears of that only by notices.
// It catches up as run does if it is cached, or else only for a directory, whose name the kernel keeps.
// All the while the host changes the same directory.
func besideTheHost(t *testing.T, mode string, view *dispatcher.View, host string, set ruleSet) door {
	server, mountpoint := serve(t, view, mode)
	inside, outside := calling(t, onDirectory(mountpoint)), calling(t, viewOf(t, host, set))
	return func(s step) (string, error) {
		if s.first%3 == 0 && !s.is(holds) {
			namesDirectory := isDirectory(host+s.a) || isDirectory(host+s.b)
			got, err := outside(s)
			if mode == "cached" || namesDirectory {
				server.CatchUp()
			}
			return got, err
		}
		var meanwhile sync.WaitGroup
		defer meanwhile.Wait()
		meanwhile.Go(func() {
			for range 1 + s.first%8 {
				if err := os.WriteFile(host+"/"+noise, s.data(), 0o644); err != nil {
					t.Error(err)
				}
				must(0, os.Remove(host+"/"+noise))
			}
		})
		return inside(s)
	}
}

func isDirectory(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

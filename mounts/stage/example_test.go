package stage_test

import (
	"fmt"
	"log"
	"os"

	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

func Example() {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "stage")
	must(err)
	defer os.RemoveAll(dir)

	base := ram.New(0)
	staged, err := stage.Open(base, dir)
	must(err)
	defer staged.Close()
	must(staged.Mkdir("/new", 0o755))

	changes, err := staged.Changes()
	must(err)
	fmt.Println(changes[0].Path)
	_, err = base.Stat("/new")
	fmt.Println(err)
	// Output:
	// /new
	// lstat /new: no such file or directory
}

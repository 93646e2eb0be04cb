package vfs_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/policy"
)

// The mapping is another process's, since a fault in this one could stall its own server.
const mapper = `exec python3 -uc '
import mmap, os
mapped = mmap.mmap(os.open("f", os.O_RDWR), 4)
print("mapped")
input()
mapped[0:1] = b"M"
print("stored")
input()
mapped.flush()
print(mapped[:].decode())'`

func TestAMappingDoesNotUndoAWriteBesideIt(t *testing.T) {
	testenv.NeedPrograms(t, "python3")
	if !linuxIsAtLeast(6, 6) {
		t.Skip("no write goes past the pages before Linux 6.6")
	}
	arrived, stored := make(chan struct{}), make(chan struct{})
	holdTheWrite := hook{call: policy.CallWrite, pre: func(_ context.Context, in policy.VFSContext) []policy.Action {
		if string(in.Data) == "W" {
			close(arrived)
			<-stored
		}
		return nil
	}}
	f := mount(t, setup{policies: []policy.Policy{holdTheWrite}})
	writer := must(os.OpenFile(f.mount+"/f", os.O_WRONLY|os.O_CREATE, 0o644))
	defer writer.Close()
	must(writer.WriteString("...."))

	cmd := f.command(f.mount, mapper)
	input, output := must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))
	must(0, cmd.Start())
	output.Scan()
	step := func() string {
		fmt.Fprintln(input)
		output.Scan()
		return output.Text()
	}

	var writing sync.WaitGroup
	writing.Go(func() { must(writer.WriteAt([]byte("W"), 2)) })
	<-arrived
	step()
	close(stored)
	writing.Wait()
	if mapped, onDisk := step(), f.onHost("cat f"); mapped != "M.W." || onDisk != "M.W." {
		t.Errorf("the mapping has %q and the disk %q, want M.W.", mapped, onDisk)
	}
	must(0, cmd.Wait())
}

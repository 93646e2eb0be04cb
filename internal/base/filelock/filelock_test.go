package filelock

import (
	"errors"
	"syscall"
	"testing"
)

func TestOnlySharedLocksGoTogether(t *testing.T) {
	for _, first := range []Mode{Shared, Exclusive} {
		for _, second := range []Mode{Shared, Exclusive} {
			held, err := Open(t.TempDir(), first)
			if err != nil {
				t.Fatal(err)
			}
			defer held.Close()
			var want error
			if first == Exclusive || second == Exclusive {
				want = ErrHeld
			}
			other, err := Open(held.Name(), second|NoWait)
			if !errors.Is(err, want) {
				t.Errorf("mode %d after %d: got %v, want %v", second, first, err, want)
			}
			other.Close()
		}
	}
}

func TestReleaseLeavesNoLockWithACopyOfTheDescriptor(t *testing.T) {
	held, err := Open(t.TempDir(), Exclusive)
	if err != nil {
		t.Fatal(err)
	}
	inherited, err := syscall.Dup(int(held.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(inherited)
	if err := Release(held); err != nil {
		t.Fatal(err)
	}
	next, err := Open(held.Name(), Exclusive|NoWait)
	if err != nil {
		t.Fatal(err)
	}
	next.Close()
}

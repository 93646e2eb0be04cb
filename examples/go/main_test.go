package main

import (
	"fmt"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	state, err := os.MkdirTemp("", "mirage-example-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(state)
	os.Setenv("XDG_STATE_HOME", state)
	m.Run()
}

func Example() {
	main()
	// Output:
	// $ cd /data; awk -F, '{ n += $2 } END { print n }' sales.csv > total.report
	// $ echo 70 > total.report
	// policy denied: a report cannot be changed
	// $ cat total.report
	// 7
}

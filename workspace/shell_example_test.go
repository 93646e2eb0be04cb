package workspace_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/shell"
	"github.com/mirage-mount/mirage-mount/workspace"
)

// A session keeps its state from line to line, and a Go function can be one of its commands.
func ExampleSession_Run() {
	greet := func(_ context.Context, call *shell.Invocation) int {
		fmt.Fprintln(call.Stdout, "hello,", call.Args[1])
		return 0
	}
	ws, err := workspace.Open(workspace.Options{
		OnlyMounts: true,
		Mounts:     []mounts.Mount{{Prefix: "/", FS: ram.New(0), Mode: mounts.Write}},
		Commands:   map[string]shell.Command{"greet": greet},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer ws.Close()
	session, err := ws.NewSession(workspace.SessionOptions{})
	if err != nil {
		log.Print(err)
		return
	}
	ctx := context.Background()
	if _, err := session.Run(ctx, "name=world"); err != nil {
		log.Print(err)
	}
	result, err := session.Run(ctx, "greet $name > /note; tr a-z A-Z < /note")
	fmt.Printf("%d %q %v\n", result.ExitCode, result.Stdout, err)

	_, err = session.Shell().Run(ctx, shell.Line{Text: "wc -c < /note", Stdout: os.Stdout})
	fmt.Println(err)
	// Output:
	// 0 "HELLO, WORLD\n" <nil>
	// 13
	// <nil>
}

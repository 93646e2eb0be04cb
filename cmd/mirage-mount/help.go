package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

const overview = `{{.Name}} {{.Version}}: {{.Usage}}

USAGE:
   {{.Name}} COMMAND [FLAG...]
{{index ExtraInfo "commands"}}
{{.Description}}
`

// commandGroups is the order of the help, the everyday commands first.
var commandGroups = []struct{ heading, names string }{
	{"EVERYDAY", "run exec report diff rollback status"},
	{"CHANGES THAT WAIT FOR YOU", "review apply discard undo stages snapshot restore"},
	{"ASKS", "approve asks allow reject suggest"},
	{"RULES", "init trust reload check explain"},
	{"RECORDS AND STORAGE", "runs log home spool"},
	{"OTHER WAYS IN", "sh mount unmount mcp serve hook"},
	{"THIS MACHINE", "doctor completion"},
}

func listCommands(app *cli.App) string {
	var list strings.Builder
	for _, group := range commandGroups {
		fmt.Fprintf(&list, "\n%s:\n", group.heading)
		for name := range strings.FieldsSeq(group.names) {
			if command := app.Command(name); command != nil { // some are for Linux alone
				fmt.Fprintf(&list, "   %-12s%s\n", name, command.Usage)
			}
		}
	}
	return list.String()
}

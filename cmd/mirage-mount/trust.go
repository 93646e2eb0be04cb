package main

import "github.com/urfave/cli/v2"

func init() { register("trust", trustCommand) }

func trustCommand() *cli.Command {
	return &cli.Command{
		Name:  "trust",
		Usage: "let mirage.yaml, as it stands, do more than hide, deny and ask",
		Description: describe("A file that was found may come from a stranger's repository, so read it first.\n"+
			"Any change to the file ends the trust.",
			"less mirage.yaml && mirage-mount trust"),
		Flags:  locationFlags(),
		Action: noOperands(trust),
	}
}

func trust(c *cli.Context) error {
	path, widening, err := identity(c).Trust()
	if err != nil {
		return err
	}
	say("trusted %s", path)
	for _, key := range widening {
		say("  %s: %s", key.Source, key.Text)
	}
	return nil
}

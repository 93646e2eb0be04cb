package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/sandbox"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// A machineCheck tests one thing that we need of the machine. It returns what it found,
// or an error that gives the cause and the fix.
type machineCheck struct {
	name string
	run  func() (found string, err error)
}

var machineChecks []machineCheck

func registerCheck(name string, run func() (string, error)) {
	machineChecks = append(machineChecks, machineCheck{name, run})
}

func init() {
	register("doctor", doctorCommand)
	registerCheck("state directory", checkStateDir)
	registerCheck("runtime directory", checkRuntimeDir)
	registerCheck("disk mounts", checkDisk)
}

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "test this machine, and say how to fix what is missing",
		Description: describe("The status is 1 if any check fails.",
			"mirage-mount doctor"),
		Flags: []cli.Flag{
			jsonFlag(),
			&cli.BoolFlag{Name: "apparmor", Usage: "print the AppArmor profile that the sandbox needs on Ubuntu", DisableDefaultText: true},
		},
		Action: noOperands(doctor),
	}
}

func printAppArmorProfile() error {
	binary, err := os.Executable()
	if err == nil {
		_, err = os.Stdout.WriteString(sandbox.AppArmorProfile(binary))
	}
	return err
}

func doctor(c *cli.Context) error {
	if c.Bool("apparmor") {
		return printAppArmorProfile()
	}
	type finding struct {
		Name   string `json:"name"`
		OK     bool   `json:"ok"`
		Detail string `json:"detail"`
	}
	var findings []finding
	status := exitOK
	for _, check := range machineChecks {
		detail, err := check.run()
		label := "ok"
		if err != nil {
			detail, label, status = err.Error(), "FAIL", exitFailure
		}
		findings = append(findings, finding{check.name, err == nil, detail})
		if !c.Bool("json") {
			say("%-4s  %s: %s", label, check.name, detail)
		}
	}
	if c.Bool("json") {
		if err := printJSON(findings); err != nil {
			return err
		}
	}
	return exitWith(status)
}

func checkStateDir() (string, error) {
	dirs, err := state.Find()
	if err != nil {
		return "", err
	}
	scratch, err := dirs.NewScratch()
	if err != nil {
		return "", err
	}
	return dirs.State, scratch.Close()
}

func checkRuntimeDir() (string, error) {
	dirs, err := state.Find()
	if err != nil {
		return "", err
	}
	return dirs.Runtime, dirs.MakeRuntime()
}

func checkDisk() (string, error) {
	backend, err := disk.Open("/")
	if err != nil {
		return "", err
	}
	return "the kernel can open files without following links", backend.Close()
}

package main

import (
	"errors"
	"fmt"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func init() { sections["rules"] = benchRules }

// decisions is how many make up one timing, so that the table's milliseconds read as nanoseconds each.
const decisions = 1_000_000

func benchRules(b *bench) error {
	var sets []*ruleset.Set
	for _, count := range []int{10, 1000} {
		shapes := []string{"*.ext%d", "secret%d*", "src/pkg%d/gen/", "name%d", "**/conf%d/*.key"}
		var layer ruleset.Layer
		for i := range count {
			layer.Paths = append(layer.Paths, rules.PathRule{Effect: rules.Deny, Pattern: fmt.Sprintf(shapes[i%len(shapes)], i)})
		}
		set, err := ruleset.Compile(ruleset.Roots{Project: "/home/me/app"}, layer)
		if err != nil {
			return err
		}
		sets = append(sets, set)
	}
	return b.table("path rules", "10 rules", "1,000 rules").row("1,000,000 decisions", func(i int) trial {
		return trial{work: func() error {
			for range decisions {
				if !sets[i].Judge(ruleset.Query{Path: "/home/me/app/src/server/handlers/main.go"}).Read.Allows() {
					return errors.New("a rule matched that should not")
				}
			}
			return nil
		}}
	})
}

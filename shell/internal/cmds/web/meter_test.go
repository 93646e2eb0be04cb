package web

import (
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

func TestMeterDrawsOnlyOnATerminal(t *testing.T) {
	for _, terminal := range []bool{true, false} {
		var screen strings.Builder
		m := newMeter(&job.Job{Proc: &command.Proc{Stderr: &screen, Terminal: [3]bool{2: terminal}}}, 2048, true)
		m.advance(1024)
		m.advance(1024)
		m.finish()
		text := screen.String()
		if drawn := strings.HasPrefix(text, "\r 50% [") && strings.Contains(text, "\r100% ["); drawn != terminal || !terminal && text != "" {
			t.Errorf("terminal %v: %q", terminal, text)
		}
	}
}

package main

import (
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/preset/survey"
)

func warnOfTrackedSecrets(ws *assembly.Workspace, session *assembly.Session) {
	warnList(survey.SparedAsTracked, ws.Root(), survey.Spared(ws.Settings(), session.View().Policy().Paths))
}

// showHistoryProgress keeps one line up to date while git's history is read for the first time.
func showHistoryProgress(done, total int64) {
	switch {
	case !term.IsTerminal(int(os.Stderr.Fd())):
	case done < total:
		fmt.Fprintf(os.Stderr, "\r%s: looking for hidden files in git's history: %d of %d commits\x1b[K", program, done, total)
	default:
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

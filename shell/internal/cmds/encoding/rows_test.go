package encoding_test

import (
	"testing"

	"github.com/mirage-mount/mirage-mount/shell/internal/shelltest"
)

func TestRows(t *testing.T)       { shelltest.Run(t) }
func TestRowsOnBash(t *testing.T) { shelltest.Confirm(t) }

package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"testing"
)

func FuzzJSONLines(f *testing.F) {
	for _, seed := range []string{"junk\n{}", "{\n}\n", " [1] \r\n\n2 3\n", "\"\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		var replies bytes.Buffer
		passed, err := io.ReadAll(&jsonLines{from: bufio.NewReader(bytes.NewReader(input)), out: &output{to: &replies}})
		if err != nil {
			t.Fatal(err)
		}
		owed := 0
		for line := range bytes.Lines(input) {
			if len(bytes.TrimSpace(line)) > 0 {
				owed++
			}
		}
		for line := range bytes.Lines(append(passed, replies.Bytes()...)) {
			if owed--; !json.Valid(line) {
				t.Errorf("%q is not JSON", line)
			}
		}
		if owed != 0 {
			t.Errorf("%d lines were neither passed on nor answered", owed)
		}
	})
}

package classify

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// A Role says who speaks.
type Role string

// The roles that a transcript keeps.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// A Message is one turn of an agent's conversation. The results of tools do not belong in it.
type Message struct {
	Role  Role
	Text  string
	Calls []permission.Call
}

// A transcriptEntry is one line of a transcript.
type transcriptEntry struct {
	Role    Role   `json:"role"`
	Content string `json:"content"`
}

const (
	defaultEntries = 20
	maxUserRunes   = 200
)

// transcribe returns what the models are shown of a conversation: the start of what the person
// said, and the agent's calls. The agent's own words are dropped, since whoever misleads the agent
// could have it claim a permission. It keeps the last limit entries, or with 0 the last 20.
func transcribe(conversation []Message, limit int) []transcriptEntry {
	var entries []transcriptEntry
	for _, m := range conversation {
		switch m.Role {
		case User:
			if text := []rune(strings.TrimSpace(m.Text)); len(text) > 0 {
				entries = append(entries, transcriptEntry{User, string(text[:min(len(text), maxUserRunes)])})
			}
		case Assistant:
			for _, call := range m.Calls {
				entries = append(entries, transcriptEntry{Assistant, checker.Describe(call)})
			}
		}
	}
	if limit <= 0 {
		limit = defaultEntries
	}
	return entries[max(0, len(entries)-limit):]
}

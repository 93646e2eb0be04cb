package agenthook

import (
	"bytes"
	"encoding/json"

	"github.com/mirage-mount/mirage-mount/internal/policy/classify"
)

const maxTranscriptBytes = 1 << 20

// conversation reads the end of Claude Code's transcript, and skips any line of another form.
func (r *Request) conversation() (messages []classify.Message) {
	data, _ := r.sight.readEnd(r.Transcript, maxTranscriptBytes)
	for line := range bytes.Lines(data) {
		var entry struct {
			// These mark text in the user's role that the user did not write.
			IsMeta, IsSidechain, IsCompactSummary bool
			Message                               struct {
				Role    classify.Role
				Content json.RawMessage
			}
		}
		err := json.Unmarshal(line, &entry)
		if err != nil || entry.IsMeta || entry.IsSidechain || entry.IsCompactSummary {
			continue
		}
		messages = append(messages, r.message(entry.Message.Role, entry.Message.Content))
	}
	return messages
}

// message reads content that is either text or a list of blocks.
func (r *Request) message(role classify.Role, content json.RawMessage) classify.Message {
	m := classify.Message{Role: role}
	var blocks []struct {
		Type, Text, Name string
		Input            fields
	}
	if json.Unmarshal(content, &m.Text) == nil || json.Unmarshal(content, &blocks) != nil {
		return m
	}
	for _, block := range blocks {
		switch block.Type {
		case "text":
			m.Text += block.Text
		case "tool_use":
			uses, _ := claudeUses(&Request{Tool: block.Name, Input: block.Input, Dir: r.Dir, sight: r.sight})
			for _, u := range uses {
				m.Calls = append(m.Calls, u.Call)
			}
		}
	}
	return m
}

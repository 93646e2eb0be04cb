package classifier

import (
	"context"
	"net/http"
)

// anthropic speaks the Messages API.
type anthropic struct{ Endpoint }

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type anthropicBlock struct {
	Type         string `json:"type"`
	Text         string `json:"text"`
	CacheControl struct {
		Type string `json:"type"`
	} `json:"cache_control"`
}

type anthropicRequest struct {
	Model     string           `json:"model"`
	MaxTokens int              `json:"max_tokens"`
	System    []anthropicBlock `json:"system"`
	Messages  []message        `json:"messages"`
}

type anthropicReply struct {
	Content    []anthropicBlock `json:"content"`
	StopReason string           `json:"stop_reason"`
	Usage      struct {
		Input      int `json:"input_tokens"`
		Output     int `json:"output_tokens"`
		CacheRead  int `json:"cache_read_input_tokens"`
		CacheWrite int `json:"cache_creation_input_tokens"`
	} `json:"usage"`
}

func (a anthropic) Complete(ctx context.Context, p Prompt) (Reply, error) {
	key, err := a.key()
	if err != nil {
		return Reply{}, err
	}
	system := anthropicBlock{Type: "text", Text: p.System}
	system.CacheControl.Type = "ephemeral"
	got, err := post[anthropicReply](ctx, a.Endpoint, "/messages",
		http.Header{"X-Api-Key": {key}, "Anthropic-Version": {"2023-06-01"}},
		anthropicRequest{Model: a.Model, MaxTokens: p.MaxTokens, System: []anthropicBlock{system}, Messages: []message{{"user", p.User}}})
	if err != nil {
		return Reply{}, err
	}
	u := got.Usage
	reply := Reply{Finished: got.StopReason == "end_turn", Usage: Usage{u.Input + u.CacheRead + u.CacheWrite, u.Output, u.CacheRead}}
	for _, block := range got.Content {
		if block.Type == "text" {
			reply.Text += block.Text
		}
	}
	return reply, nil
}

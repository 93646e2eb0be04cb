package classifier

import (
	"context"
	"net/http"
)

// chat speaks chat completions, to OpenAI or to a server that imitates it.
type chat struct{ Endpoint }

type chatRequest struct {
	Model    string    `json:"model"`
	Messages []message `json:"messages"`
	// OpenAI has replaced max_tokens, which is the one that other servers all know.
	MaxTokens           int `json:"max_tokens,omitempty"`
	MaxCompletionTokens int `json:"max_completion_tokens,omitempty"`
}

type chatReply struct {
	Choices []struct {
		Message      message `json:"message"`
		FinishReason string  `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		Details    struct {
			Cached int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
}

func (c chat) Complete(ctx context.Context, p Prompt) (Reply, error) {
	key, err := c.key()
	if err != nil {
		return Reply{}, err
	}
	header := http.Header{}
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	request := chatRequest{Model: c.Model, Messages: []message{{"system", p.System}, {"user", p.User}}}
	if c.Provider == OpenAI {
		request.MaxCompletionTokens = p.MaxTokens
	} else {
		request.MaxTokens = p.MaxTokens
	}
	got, err := post[chatReply](ctx, c.Endpoint, "/chat/completions", header, request)
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{Usage: Usage{got.Usage.Prompt, got.Usage.Completion, got.Usage.Details.Cached}}
	if len(got.Choices) > 0 {
		reply.Text, reply.Finished = got.Choices[0].Message.Content, got.Choices[0].FinishReason == "stop"
	}
	return reply, nil
}

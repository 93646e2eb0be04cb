package classifier

import (
	"context"
	"net/http"
	"net/url"
	"strings"
)

// gemini speaks generateContent.
type gemini struct{ Endpoint }

type geminiContent struct {
	Role  string       `json:"role,omitempty"`
	Parts []geminiPart `json:"parts"`
}

type geminiPart struct {
	Text    string `json:"text"`
	Thought bool   `json:"thought,omitempty"`
}

type geminiRequest struct {
	SystemInstruction geminiContent   `json:"systemInstruction"`
	Contents          []geminiContent `json:"contents"`
	GenerationConfig  struct {
		MaxOutputTokens int `json:"maxOutputTokens"`
	} `json:"generationConfig"`
}

type geminiReply struct {
	Candidates []struct {
		Content      geminiContent `json:"content"`
		FinishReason string        `json:"finishReason"`
	} `json:"candidates"`
	Usage struct {
		Prompt     int `json:"promptTokenCount"`
		Candidates int `json:"candidatesTokenCount"`
		Thoughts   int `json:"thoughtsTokenCount"`
		Cached     int `json:"cachedContentTokenCount"`
	} `json:"usageMetadata"`
}

func (g gemini) Complete(ctx context.Context, p Prompt) (Reply, error) {
	key, err := g.key()
	if err != nil {
		return Reply{}, err
	}
	request := geminiRequest{
		SystemInstruction: geminiContent{Parts: []geminiPart{{Text: p.System}}},
		Contents:          []geminiContent{{Role: "user", Parts: []geminiPart{{Text: p.User}}}},
	}
	request.GenerationConfig.MaxOutputTokens = p.MaxTokens
	path := "/models/" + url.PathEscape(strings.TrimPrefix(g.Model, "models/")) + ":generateContent"
	got, err := post[geminiReply](ctx, g.Endpoint, path, http.Header{"X-Goog-Api-Key": {key}}, request)
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{Usage: Usage{got.Usage.Prompt, got.Usage.Candidates + got.Usage.Thoughts, got.Usage.Cached}}
	if len(got.Candidates) == 0 { // the prompt was blocked
		return reply, nil
	}
	reply.Finished = got.Candidates[0].FinishReason == "STOP"
	for _, part := range got.Candidates[0].Content.Parts {
		if !part.Thought {
			reply.Text += part.Text
		}
	}
	return reply, nil
}

package approval

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
)

const maxWebhookReply = 64 << 10

// Webhook returns a handler that posts each request as JSON. The server answers with an [Answer]
// as JSON, taking as long as it needs, or with no content to say nothing.
func Webhook(address string, header http.Header) Handler {
	// A redirect would take the request, with its files and headers, to a host that nobody named.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context, r Request) (Answer, error) {
		body, err := json.Marshal(r)
		if err != nil {
			return Answer{}, err
		}
		post, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
		if err != nil {
			return Answer{}, withoutURL(err)
		}
		maps.Copy(post.Header, header)
		post.Header.Set("Content-Type", "application/json")
		response, err := client.Do(post)
		if err != nil {
			return Answer{}, withoutURL(err)
		}
		defer response.Body.Close()
		if response.StatusCode/100 != 2 {
			return Answer{}, fmt.Errorf("the server answered with status %d", response.StatusCode)
		}

		var answer Answer
		switch err := json.NewDecoder(io.LimitReader(response.Body, maxWebhookReply)).Decode(&answer); {
		case errors.Is(err, io.EOF):
			return Answer{}, nil
		case err != nil:
			return Answer{}, fmt.Errorf("the server's reply is not an answer: %w", err)
		}
		return answer, nil
	}
}

// withoutURL keeps the address out of an error that the agent will see: it often holds a secret.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

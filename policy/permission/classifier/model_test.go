package classifier

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const testKey = "key-for-the-test"

// vendors holds, for each provider, the request that its API describes and a reply. The reply
// has a place for the reason why the model stopped.
var vendors = []struct {
	provider, path          string
	header                  map[string]string
	request, reply, natural string
}{
	{
		Anthropic, "/v1/messages", map[string]string{"x-api-key": testKey, "anthropic-version": "2023-06-01"},
		`{"model":"m","max_tokens":9,"system":[{"type":"text","text":"S","cache_control":{"type":"ephemeral"}}],"messages":[{"role":"user","content":"U"}]}`,
		`{"content":[{"type":"thinking","thinking":"x"},{"type":"text","text":"hi"}],"stop_reason":%q,
		  "usage":{"input_tokens":5,"cache_creation_input_tokens":1,"cache_read_input_tokens":4,"output_tokens":3}}`, "end_turn",
	},
	{
		OpenAI, "/v1/chat/completions", map[string]string{"authorization": "Bearer " + testKey},
		`{"model":"m","messages":[{"role":"system","content":"S"},{"role":"user","content":"U"}],"max_completion_tokens":9}`,
		chatReplyText, "stop",
	},
	{
		"any-other", "/v1/chat/completions", map[string]string{"authorization": "Bearer " + testKey},
		`{"model":"m","messages":[{"role":"system","content":"S"},{"role":"user","content":"U"}],"max_tokens":9}`,
		chatReplyText, "stop",
	},
	{
		Google, "/v1/models/m:generateContent", map[string]string{"x-goog-api-key": testKey},
		`{"systemInstruction":{"parts":[{"text":"S"}]},"contents":[{"role":"user","parts":[{"text":"U"}]}],"generationConfig":{"maxOutputTokens":9}}`,
		`{"candidates":[{"content":{"role":"model","parts":[{"text":"x","thought":true},{"text":"hi"}]},"finishReason":%q}],
		  "usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":2,"thoughtsTokenCount":1,"cachedContentTokenCount":4}}`, "STOP",
	},
}

const chatReplyText = `{"choices":[{"message":{"role":"assistant","content":"hi","refusal":null},"finish_reason":%q}],
	"usage":{"prompt_tokens":10,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":4}}}`

// A turn is one answer of the server. With no status it never answers.
type turn struct {
	status           int
	body, retryAfter string
}

func TestClients(t *testing.T) {
	t.Setenv("TEST_MODEL_KEY", testKey)
	for _, v := range vendors {
		good := turn{status: 200, body: fmt.Sprintf(v.reply, v.natural)}
		for name, row := range map[string]struct {
			turns    []turn
			finished bool
			problem  string
		}{
			"good":            {turns: []turn{good}, finished: true},
			"429, then good":  {turns: []turn{{status: 429}, {status: 529}, good}, finished: true},
			"cut off":         {turns: []turn{{status: 200, body: fmt.Sprintf(v.reply, "length")}}},
			"empty object":    {turns: []turn{{status: 200, body: "{}"}}},
			"always 429":      {turns: []turn{{status: 429}, {status: 429}, {status: 429}}, problem: "status 429"},
			"a long pause":    {turns: []turn{{status: 429, retryAfter: "600"}}, problem: "status 429"},
			"echoes the key":  {turns: []turn{{status: 401, body: "bad key " + testKey}}, problem: "status 401"},
			"redirects":       {turns: []turn{{status: 307}}, problem: "status 307"},
			"rubbish":         {turns: []turn{{status: 200, body: "<html>ALLOW"}}, problem: "not the JSON"},
			"endless rubbish": {turns: []turn{{status: 200, body: `{"x":"` + strings.Repeat("a", 2<<20) + `"}`}}, problem: "not the JSON"},
			"silent":          {turns: []turn{{}}, problem: "in time"},
		} {
			t.Run(v.provider+"/"+name, func(t *testing.T) {
				var requests atomic.Int32
				ctx, cancel := context.WithCancel(t.Context())
				if name == "silent" {
					ctx, cancel = context.WithTimeout(ctx, 50*time.Millisecond)
				}
				defer cancel()
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					body, err := io.ReadAll(r.Body)
					if err == nil && (r.Method != http.MethodPost || r.RequestURI != v.path || string(body) != v.request) {
						t.Errorf("the request is %s %s %s", r.Method, r.RequestURI, body)
					}
					for name, want := range v.header {
						if r.Header.Get(name) != want || r.Header.Get("Content-Type") != "application/json" {
							t.Errorf("the headers are %v", r.Header)
						}
					}
					answer := row.turns[min(int(requests.Add(1)), len(row.turns))-1]
					if answer.status == 0 {
						<-r.Context().Done()
						return
					}
					w.Header().Set("Retry-After", answer.retryAfter)
					w.Header().Set("Location", "/elsewhere")
					w.WriteHeader(answer.status)
					_, _ = io.WriteString(w, answer.body)
				}))
				defer server.Close()
				model, err := NewModel(Endpoint{Provider: v.provider, Model: "m", BaseURL: server.URL + "/v1/", KeyVariable: "TEST_MODEL_KEY"})
				if err != nil {
					t.Fatal(err)
				}
				reply, err := model.Complete(ctx, Prompt{"S", "U", 9})
				if problem := fmt.Sprint(err); (err == nil) != (row.problem == "") || !strings.Contains(problem, row.problem) || strings.Contains(problem, testKey) {
					t.Errorf("the error is %v, want %q", err, row.problem)
				}
				if reply.Finished != row.finished || row.finished && reply != (Reply{"hi", true, Usage{10, 3, 4}}) {
					t.Errorf("the reply is %+v", reply)
				}
				if got := int(requests.Load()); got != len(row.turns) && name != "silent" {
					t.Errorf("%d requests, want %d", got, len(row.turns))
				}
			})
		}
	}
}

func TestProviders(t *testing.T) {
	for model, want := range map[string]string{"claude-x": "anthropic", "gpt-x": "openai", "gemini-x": "google", "other": "generic"} {
		if got := detectProvider(model); got != want {
			t.Errorf("%s: got %s", model, got)
		}
	}
	for _, e := range []Endpoint{{}, {Model: "other"}, {Model: "gpt-x", BaseURL: "http://models.test/v1"}, {Model: "m", BaseURL: "v1"}} {
		if _, err := NewModel(e); err == nil {
			t.Errorf("%+v was accepted", e)
		}
	}
	own := &gemini{}
	Register("own", func(Endpoint) (Model, error) { return own, nil })
	if model, err := NewModel(Endpoint{Provider: "own"}); model != own {
		t.Errorf("got %v, %v", model, err)
	}
}

func TestAVendorsKeyGoesOnlyToThatVendor(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); strings.Contains(fmt.Sprint(r.Header, r.URL), testKey) {
			t.Errorf("another server got the key: %v", r.Header)
		}
		_, _ = io.WriteString(w, "{}")
	}))
	defer server.Close()
	for model, variable := range map[string]string{"claude-x": "ANTHROPIC_API_KEY", "gpt-oss": "OPENAI_API_KEY", "gemini-x": "GEMINI_API_KEY"} {
		t.Setenv(variable, testKey)
		for _, provider := range []string{"", detectProvider(model)} {
			m, _ := NewModel(Endpoint{Provider: provider, Model: model, BaseURL: server.URL})
			if _, err := m.Complete(t.Context(), Prompt{}); err != nil {
				t.Errorf("%s: %v", model, err)
			}
		}
		// The context has ended, so that nothing is sent even if the key is not missed.
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		t.Setenv(variable, "")
		m, _ := NewModel(Endpoint{Model: model})
		if _, err := m.Complete(ended, Prompt{}); fmt.Sprint(err) != variable+" is not set" {
			t.Errorf("%s: %v", model, err)
		}
	}
	if requests.Load() != 6 {
		t.Errorf("%d requests arrived", requests.Load())
	}
	for address, want := range map[string]string{
		"https://VENDOR.test:443/v2": "KEY", "https://vendor.test.other.test/v1": "", "https://vendor.test@other.test/v1": "", "https://vendor.test:8443/v1": "",
	} {
		if got := (Endpoint{BaseURL: address}).or("https://vendor.test/v1", "KEY").KeyVariable; got != want {
			t.Errorf("%s gets the key %q", address, got)
		}
	}
}

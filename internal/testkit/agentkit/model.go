// Package agentkit drives the real coding agents through a turn, against a scripted model on loopback.
package agentkit

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Done is the text with which a model ends its turn.
const Done = "The turn is over."

// A Call is one use of a tool, in an agent's own terms.
type Call struct {
	Tool  string
	Input map[string]string
}

// A Model answers each request that offers tools with its next call, and then with [Done]. It speaks
// the protocols of Anthropic, OpenAI and Google. As a proxy it refuses everything.
type Model struct {
	URL string

	mu       sync.Mutex
	calls    []Call
	requests []string
	key      string
}

// NewModel serves until the test ends.
func NewModel(t testing.TB) *Model {
	m := &Model{}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

// Script sets the calls of the next turn, and forgets the requests so far.
func (m *Model) Script(calls ...Call) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls, m.requests = calls, nil
}

// Demand has the model refuse any request that lacks a key in its headers. Call it before the first.
func (m *Model) Demand(key string) { m.key = key }

// Requests returns the body of each request that offered tools. That at index i holds the results of
// the first i calls.
func (m *Model) Requests() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// next returns nil for a request that is to be answered with text.
func (m *Model) next(body []byte) (_ *Call, id string) {
	var offer struct {
		Tools   []json.RawMessage
		Request struct{ Tools []json.RawMessage }
	}
	if json.Unmarshal(body, &offer) != nil || len(offer.Tools)+len(offer.Request.Tools) == 0 {
		return nil, "aside"
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	step := len(m.requests)
	m.requests = append(m.requests, string(body))
	id = fmt.Sprintf("%d_%d", len(body), step)
	if step >= len(m.calls) {
		return nil, id
	}
	return &m.calls[step], id
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var answer func(io.Writer, *Call, string)
	switch {
	case r.Method != http.MethodPost:
	case strings.HasSuffix(r.URL.Path, "/messages"):
		answer = asAnthropic
	case strings.HasSuffix(r.URL.Path, "/responses"):
		answer = asOpenAI
	case strings.HasSuffix(r.URL.Path, ":streamGenerateContent"):
		if answer = asGoogle; strings.Contains(r.URL.Path, "v1internal") {
			answer = asCodeAssist
		}
	}
	body, err := io.ReadAll(r.Body)
	if answer == nil || err != nil || !strings.Contains(fmt.Sprint(r.Header), m.key) {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	call, id := m.next(body)
	answer(w, call, id)
}

func quote[T string | map[string]string](value T) string {
	text, _ := json.Marshal(value) // these types always encode
	return string(text)
}

func send(w io.Writer, kind, format string, args ...any) {
	fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(format, args...))
}

func asAnthropic(w io.Writer, call *Call, id string) {
	block, delta, reason := `{"type":"text","text":""}`, `{"type":"text_delta","text":`+quote(Done)+`}`, "end_turn"
	if call != nil {
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%q,"input":{}}`, id, call.Tool)
		delta, reason = `{"type":"input_json_delta","partial_json":`+quote(quote(call.Input))+`}`, "tool_use"
	}
	send(w, "message_start", `,"message":{"id":"msg_%s","type":"message","role":"assistant","model":"mock","content":[],`+
		`"usage":{"input_tokens":1,"output_tokens":1}}`, id)
	send(w, "content_block_start", `,"index":0,"content_block":%s`, block)
	send(w, "content_block_delta", `,"index":0,"delta":%s`, delta)
	send(w, "content_block_stop", `,"index":0`)
	send(w, "message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":1}`, reason)
	send(w, "message_stop", "")
}

func asOpenAI(w io.Writer, call *Call, id string) {
	item := fmt.Sprintf(`{"type":"message","role":"assistant","id":"msg_%s","content":[{"type":"output_text","text":%q}]}`, id, Done)
	switch {
	case call == nil:
	case call.Tool == "apply_patch": // it takes text, not JSON
		item = fmt.Sprintf(`{"type":"custom_tool_call","call_id":"call_%s","name":%q,"input":%s}`, id, call.Tool, quote(call.Input["input"]))
	default:
		item = fmt.Sprintf(`{"type":"function_call","id":"fc_%s","call_id":"call_%[1]s","name":%q,"arguments":%s,"status":"completed"}`, id, call.Tool, quote(quote(call.Input)))
	}
	send(w, "response.created", `,"response":{"id":"resp_%s","created_at":1,"model":"mock"}`, id)
	send(w, "response.output_item.added", `,"output_index":0,"item":%s`, item)
	if call == nil {
		send(w, "response.output_text.delta", `,"item_id":"msg_%s","delta":%q`, id, Done)
	}
	send(w, "response.output_item.done", `,"output_index":0,"item":%s`, item)
	send(w, "response.completed", `,"response":{"id":"resp_%s","usage":{"input_tokens":1,"output_tokens":1,"total_tokens":2}}`, id)
}

func asGoogle(w io.Writer, call *Call, _ string) {
	part := `{"text":` + quote(Done) + `}`
	if call != nil {
		part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, call.Tool, quote(call.Input))
	}
	fmt.Fprintf(w, "data: {\"candidates\":[{\"content\":{\"role\":\"model\",\"parts\":[%s]},\"finishReason\":\"STOP\"}],"+
		"\"usageMetadata\":{\"totalTokenCount\":2}}\n\n", part)
}

// asCodeAssist is Google's protocol for an OAuth login, which wraps the other.
func asCodeAssist(w io.Writer, call *Call, id string) {
	var plain strings.Builder
	asGoogle(&plain, call, id)
	fmt.Fprintf(w, "data: {\"response\":%s}\n\n", strings.TrimSpace(strings.TrimPrefix(plain.String(), "data: ")))
}

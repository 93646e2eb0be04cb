// Package classifier has the clients of the models that decide routine tool calls. [Register] adds a provider.
package classifier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"sync"
)

// A Model answers a prompt.
type Model interface {
	Complete(context.Context, Prompt) (Reply, error)
}

// A Prompt is one question to a model.
type Prompt struct {
	System, User string
	MaxTokens    int
}

// A Reply is a model's answer.
type Reply struct {
	Text string
	// Finished is set if the model ended by itself, and was not cut off or filtered.
	Finished bool
	Usage    Usage
}

// Usage counts tokens. Input includes CacheRead.
type Usage struct{ Input, Output, CacheRead int }

// The providers that are built in.
const (
	Anthropic = "anthropic"
	OpenAI    = "openai"
	Google    = "google"
	// Generic is any server that speaks OpenAI's chat completions.
	Generic = "generic"
)

// An Endpoint says which model to reach, and where.
type Endpoint struct {
	// Provider follows from Model if it is empty.
	Provider string
	Model    string
	// BaseURL replaces the vendor's address, up to and including the version: https://host/v1.
	BaseURL string
	// KeyVariable names the environment variable that holds the key. Without it, the vendor's
	// usual one goes to the vendor's own address, and no key to any other.
	KeyVariable string
}

// detectProvider returns the provider that a model's name suggests.
func detectProvider(model string) string {
	switch family, _, _ := strings.Cut(model, "-"); family {
	case "claude":
		return Anthropic
	case "gpt", "o1", "o3", "o4":
		return OpenAI
	case "gemini":
		return Google
	}
	return Generic
}

// A Factory makes the models of one provider.
type Factory func(Endpoint) (Model, error)

var factories sync.Map // from a provider's name to its Factory

// Register adds a provider, or replaces one. It is safe for concurrent use.
func Register(provider string, factory Factory) { factories.Store(provider, factory) }

// NewModel returns a client. A provider that is not known is taken for [Generic]. The key is
// read at each call, so a missing one is an error only then.
func NewModel(e Endpoint) (Model, error) {
	e.Provider = cmp.Or(e.Provider, detectProvider(e.Model))
	if factory, ok := factories.Load(e.Provider); ok {
		return factory.(Factory)(e)
	}
	if e.Model == "" {
		return nil, errors.New("no model is named")
	}
	if err := checkAddress(e.BaseURL); err != nil {
		return nil, err
	}
	switch e.Provider {
	case Anthropic:
		return anthropic{e.or("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY")}, nil
	case OpenAI:
		return chat{e.or("https://api.openai.com/v1", "OPENAI_API_KEY")}, nil
	case Google, "gemini":
		return gemini{e.or("https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY")}, nil
	}
	if e.BaseURL == "" {
		return nil, fmt.Errorf("there is no address for %q: give a base URL, or name the provider anthropic, openai or google", e.Model)
	}
	return chat{e}, nil
}

// or fills in a vendor's address, and its key only for that address: a model's name or a
// protocol says nothing about who runs the server.
func (e Endpoint) or(vendorURL, vendorKey string) Endpoint {
	e.BaseURL = cmp.Or(e.BaseURL, vendorURL)
	if origin(e.BaseURL) == origin(vendorURL) {
		e.KeyVariable = cmp.Or(e.KeyVariable, vendorKey)
	}
	return e
}

func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), ":443")
}

// checkAddress keeps keys and verdicts from crossing a network in the clear. It does not quote
// the address, which may hold a secret.
func checkAddress(baseURL string) error {
	if baseURL == "" {
		return nil
	}
	u, err := url.Parse(baseURL)
	if err == nil && u.Host != "" {
		address, _ := netip.ParseAddr(u.Hostname())
		if u.Scheme == "https" || u.Scheme == "http" && (u.Hostname() == "localhost" || address.IsLoopback()) {
			return nil
		}
	}
	return errors.New("the base URL must start with https://, or with http:// for this machine")
}

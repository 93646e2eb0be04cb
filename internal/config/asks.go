package config

import (
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Asks is the value of "asks": who is told of them, and how long they wait.
type Asks struct {
	Wait    time.Duration
	Webhook *Webhook
}

// A Webhook is a server that each ask is posted to.
type Webhook struct {
	URL    string
	Header http.Header
	// Decides is set if its reply is the answer. Otherwise it is only told.
	Decides bool
}

func (f *File) readAsks(v value) {
	v.fields(keys{
		"wait_seconds": func(v value) { f.Asks.Wait = v.seconds() },
		"webhook":      f.readWebhook,
	})
}

func (f *File) readWebhook(v value) {
	hook := &Webhook{Header: http.Header{}}
	v.fields(keys{
		"url":     func(v value) { hook.URL = v.str() },
		"decides": func(v value) { hook.Decides = v.boolean() },
		"headers": func(v value) {
			for name, text := range v.pairs() {
				if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(text.str()) {
					text.fail("the header %q has a character that HTTP does not allow", name)
				}
				hook.Header.Set(name, text.str())
			}
		},
	})
	// The address is not quoted back, since it often holds a secret.
	address, err := url.Parse(hook.URL)
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		v.fail(`a webhook needs a "url" that starts with https:// or http://`)
	}
	f.Asks.Webhook = hook
}

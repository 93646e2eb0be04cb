// Package standin holds secrets with the stand-ins that a session has for them, and knows the hosts
// to which each may go.
//
// A [Swap] is the secrets of one host. It puts the real values into a request's headers, and the
// stand-ins into whatever comes back. Whether the connection is fit for that is the gate's to say.
package standin

import (
	"context"
	"iter"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
)

// MinLength is that of the shortest secret. A shorter one would turn up by chance in other text.
const MinLength = 6

// A Value is the real side of a secret. It is safe for concurrent use.
type Value interface {
	// Current returns what is to be sent now.
	Current(context.Context) (string, error)
	// Known returns all that it has been, without waiting.
	Known() []string
}

// Fixed is a value that never changes.
type Fixed string

// Current implements [Value].
func (f Fixed) Current(context.Context) (string, error) { return string(f), nil }

// Known implements [Value].
func (f Fixed) Known() []string { return []string{string(f)} }

// A Secret is one value, and where it may go.
type Secret struct {
	Name    string
	StandIn string
	// Value is nil in a workspace that is only looked at, where no secret is read.
	Value Value
	Hosts netrules.Hosts
}

// A Set is the secrets of a session. It never changes.
type Set []Secret

// For returns the swap for a host, or nil if no secret goes there.
func (s Set) For(h netrules.Host, port int) *Swap {
	var secrets Set
	for _, secret := range s {
		if secret.Value != nil && secret.Hosts.Covers(h, port) {
			secrets = append(secrets, secret)
		}
	}
	if secrets == nil {
		return nil
	}
	return &Swap{secrets: secrets}
}

// Names returns those of the secrets that go to a host.
func (s Set) Names(h netrules.Host, port int) (names []string) {
	for _, secret := range s {
		if secret.Hosts.Covers(h, port) && !slices.Contains(names, secret.Name) {
			names = append(names, secret.Name)
		}
	}
	return names
}

// Scrubber returns the scrubber of every secret, whatever its hosts.
func (s Set) Scrubber() *Scrubber { return (&Swap{secrets: s}).Scrubber() }

// Variables yields the name and the stand-in of each secret that was read.
func (s Set) Variables() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, secret := range s {
			if secret.Value != nil && !yield(secret.Name, secret.StandIn) {
				return
			}
		}
	}
}

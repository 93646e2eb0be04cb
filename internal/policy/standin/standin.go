// Package standin holds secrets with the stand-ins that a session has for them, and knows the hosts
// to which each may go.
//
// A [Maker] gives a value its stand-in, alone or in a dotenv file. A [Swap] is the secrets of one host. It
// puts the real values into a request's headers, and the stand-ins into whatever comes back. Whether the
// connection is fit for that is the gate's to say.
package standin

import (
	"iter"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
)

// MinLength is that of the shortest secret. A shorter one would turn up by chance in other text.
const MinLength = 6

// A Version is a value that a secret has had.
type Version struct {
	Real, StandIn string
	// Current is what is sent for it now.
	Current string
}

// A Secret is one or more values, and where they may go.
type Secret struct {
	Name string
	// Variable, if not "", is the stand-in that the variable Name holds.
	Variable string
	// Versions is nil in a workspace that is only looked at, where no secret is read. It is safe for concurrent use.
	Versions func() []Version
	Hosts    netrules.Hosts
	// Grants is set if its hosts are allowed for its sake, and Downloads if it goes only with GET and HEAD.
	Grants, Downloads bool
	// Account is set for an agent's login.
	Account *Account
}

// A Set is the secrets of a session. It never changes.
type Set []Secret

// For returns the swap for a host, or nil if no secret goes there.
func (s Set) For(h netrules.Host, port int) *Swap {
	var secrets Set
	for _, secret := range s {
		if secret.Versions != nil && secret.Hosts.Covers(h, port) {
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

// Variables yields the name and the stand-in of each secret that is one.
func (s Set) Variables() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, secret := range s {
			if secret.Variable != "" && !yield(secret.Name, secret.Variable) {
				return
			}
		}
	}
}

func (s Set) versions() (all []Version) {
	for _, secret := range s {
		if secret.Versions != nil {
			all = append(all, secret.Versions()...)
		}
	}
	return all
}

// Fixed returns the versions of values that never change.
func (m *Maker) Fixed(values ...string) func() []Version {
	versions := make([]Version, len(values))
	for i, value := range values {
		versions[i] = Version{value, m.For(value), value}
	}
	return func() []Version { return versions }
}

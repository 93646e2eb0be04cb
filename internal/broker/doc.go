// Package broker gets a session's secrets ready, in the supervisor: it reads them from where the user
// keeps them, refreshes the agents' logins, and makes the authority by which the gate opens TLS.
//
// The swap itself is the gate's. It finds the secrets in the policy, as a standin.Set.
package broker

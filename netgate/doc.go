// Package netgate is the one place that judges connections.
//
// A [Gate] offers a dialer, an HTTP transport and a forward proxy. Each request takes
// the same steps:
//
//  1. The host is normalised, and the rules judge it with its port, and then the method and path.
//     A person may be asked about a host that no rule names.
//  2. The PreNetwork hooks are consulted. Their asks refuse without waiting.
//  3. Only now is the name resolved. Addresses that are denied are dropped, and so are
//     loopback, private and link-local ones that no rule names.
//  4. One of the remaining addresses is dialled; the name is not resolved again.
//  5. However the transfer ends, the PostNetwork hooks are consulted once, if step 2
//     let it pass.
//
// A client's connection to a host that has secrets or rules on requests is opened: the gate is its
// server, TLS included, and each request on it takes those steps. Stand-ins become secrets after step 4,
// and the reply is scrubbed of them. Any other connection is a tunnel, and takes the steps once.
//
// Every request is recorded once, when it is refused or ends. A refusal is a
// *policy.Refusal, to be found with errors.As.
//
// A Gate is safe for concurrent use, and holds no lock while a hook runs.
package netgate

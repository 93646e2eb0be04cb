// Package assembly turns a configuration into mounts, rules, a dispatcher, a gate and shells.
//
// Package workspace is the part of it that is promised to other modules. The rest serves our own
// commands and server, and may change.
package assembly

// Package oldcall numbers the system calls that amd64 still has beside their "at" forms, and arm64 never had.
package oldcall

package netgate

import (
	"bufio"
	"bytes"
	"strings"
)

// A speech is what a client's first bytes show it to speak.
type speech int

const (
	otherSpeech speech = iota
	tlsSpeech
	httpSpeech
)

// sniff waits for no more bytes than it needs, since a client of another protocol may wait for an answer.
func sniff(r *bufio.Reader) speech {
	if startsTLS(r) {
		return tlsSpeech
	}
	const longestStart = 32
	for size := 1; size <= longestStart; size++ {
		start, err := r.Peek(size)
		if err != nil {
			break
		}
		method, target, spaced := strings.Cut(string(bytes.TrimLeft(start, "\r\n")), " ")
		target = strings.ToLower(target)
		switch {
		case strings.Trim(strings.ToUpper(method), "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "":
			return otherSpeech
		case spaced && (target == "/" || target == "http"):
			return httpSpeech
		case !strings.HasPrefix("http", target): //nolint:gocritic // only its start may have come
			return otherSpeech
		}
	}
	return otherSpeech
}

package netgate

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"syscall"

	"github.com/mirage-mount/mirage-mount/policy"
)

// The numbers of RFC 1928.
const (
	socksVersion = 5

	socksNoAuthentication = 0
	socksNoMethod         = 0xff
	socksConnect          = 1

	socksIPv4 = 1
	socksName = 3
	socksIPv6 = 4

	socksSucceeded      = 0
	socksNotAllowed     = 2
	socksUnreachable    = 4
	socksRefused        = 5
	socksUnknownCommand = 7
	socksUnknownAddress = 8
)

// A socksReader reads the fields of a request. After an error they read as zeros.
type socksReader struct {
	source io.Reader
	err    error
}

func (r *socksReader) bytes(count int) []byte {
	field := make([]byte, count)
	if r.err == nil {
		_, r.err = io.ReadFull(r.source, field)
	}
	return field
}

func (r *socksReader) counted() []byte { return r.bytes(int(r.bytes(1)[0])) }

// readSOCKSRequest returns where the client wants to connect. It answers any other request.
func readSOCKSRequest(client io.ReadWriter) (name string, port int, ok bool) {
	r := socksReader{source: client}
	r.bytes(1) // the version
	method := byte(socksNoMethod)
	if slices.Contains(r.counted(), socksNoAuthentication) {
		method = socksNoAuthentication
	}
	_, err := client.Write([]byte{socksVersion, method})
	if err != nil || method == socksNoMethod {
		return "", 0, false
	}
	head := r.bytes(4)
	switch head[3] {
	case socksIPv4:
		name = net.IP(r.bytes(net.IPv4len)).String()
	case socksIPv6:
		name = net.IP(r.bytes(net.IPv6len)).String()
	case socksName:
		name = string(r.counted())
	default:
		answerSOCKS(client, socksUnknownAddress)
		return "", 0, false
	}
	port = int(binary.BigEndian.Uint16(r.bytes(2)))
	if head[0] != socksVersion || head[1] != socksConnect {
		answerSOCKS(client, socksUnknownCommand)
		return "", 0, false
	}
	return name, port, r.err == nil
}

func socksStatus(err error) byte {
	switch _, refused := errors.AsType[*policy.Refusal](err); {
	case err == nil:
		return socksSucceeded
	case refused:
		return socksNotAllowed
	case errors.Is(err, syscall.ECONNREFUSED):
		return socksRefused
	}
	return socksUnreachable
}

func answerSOCKS(client io.Writer, status byte) {
	_, _ = client.Write([]byte{socksVersion, status, 0, socksIPv4, 0, 0, 0, 0, 0, 0}) // a client that is gone needs no answer
}

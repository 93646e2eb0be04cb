package network

import (
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func FuzzAnswer(f *testing.F) {
	for _, kind := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeAAAA, dnsmessage.TypeTXT} {
		query := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName("A.test."), Type: kind}}}
		packed, err := query.Pack()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(packed)
		f.Add(packed[:len(packed)-3])
	}
	f.Fuzz(func(t *testing.T, query []byte) {
		packed := answer(query, func(string) (netip.Addr, dnsmessage.RCode) { return loopback(), dnsmessage.RCodeSuccess })
		if packed == nil {
			return
		}
		var reply dnsmessage.Message
		if err := reply.Unpack(packed); err != nil {
			t.Fatal(err)
		}
		if isA := reply.Questions[0].Type == dnsmessage.TypeA; isA != (len(reply.Answers) == 1) {
			t.Errorf("%v got %v", reply.Questions, reply.Answers)
		}
		if answer(packed, nil) != nil {
			t.Error("a reply was answered")
		}
	})
}

package broker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"sync"
	"time"
)

const (
	// lifetime is the longest that the strictest clients accept.
	lifetime = 396 * 24 * time.Hour
	// maxLeaves bounds the certificates that are remembered, since a wildcard rule has no end of names.
	maxLeaves = 1024
)

// An Authority signs the certificates that the gate shows to programs. It is made at its first use, and
// its key never leaves this process's memory. The zero value is ready for use.
type Authority struct {
	mu      sync.Mutex
	root    *x509.Certificate
	rootKey *ecdsa.PrivateKey
	leafKey *ecdsa.PrivateKey
	leaves  map[string]*tls.Certificate
}

// Root returns the certificate that programs must trust, in DER.
func (a *Authority) Root() ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.make(); err != nil {
		return nil, err
	}
	return a.root.Raw, nil
}

func (a *Authority) make() (err error) {
	if a.root != nil {
		return nil
	}
	if a.rootKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return err
	}
	// The name is unique, since clients look an issuer up by it, and one sandbox may run in another.
	template := validNow(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "mirage-mount " + rand.Text()[:8]},
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign, IsCA: true, MaxPathLenZero: true,
	})
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.rootKey.Public(), a.rootKey)
	if err == nil {
		a.root, err = x509.ParseCertificate(der)
	}
	if err != nil {
		return fmt.Errorf("cannot make the authority: %w", err)
	}
	return nil
}

func validNow(template *x509.Certificate) *x509.Certificate {
	template.NotBefore = time.Now().Add(-24 * time.Hour)
	template.NotAfter, template.BasicConstraintsValid = template.NotBefore.Add(lifetime), true
	return template
}

// Certificate returns one for a normalised name or address.
func (a *Authority) Certificate(host string) (_ *tls.Certificate, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[host]; leaf != nil {
		return leaf, nil
	}
	if err := a.make(); err != nil {
		return nil, err
	}
	if a.leafKey == nil || len(a.leaves) >= maxLeaves {
		if a.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return nil, err
		}
		a.leaves = map[string]*tls.Certificate{}
	}
	template := validNow(&x509.Certificate{
		Subject:  pkix.Name{Organization: []string{"mirage-mount"}},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.root, a.leafKey.Public(), a.rootKey)
	if err != nil {
		return nil, fmt.Errorf("cannot make a certificate for %s: %w", host, err)
	}
	a.leaves[host] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}
	return a.leaves[host], nil
}

package ssh

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

// signers returns the keys to offer, each after any certificate of it. Like ssh, it passes over a
// file of ssh_config that is missing or locked, since the agent may hold that key.
func (s *store) signers(t target, held []ssh.Signer) ([]ssh.Signer, error) {
	var keys []ssh.Signer
	files := t.identities
	if own := s.opts.IdentityFile; own != "" {
		key, err := s.readKey(own)
		if err != nil {
			return nil, err
		}
		keys, files = append(keys, key), append(files, own)
	}
	for _, file := range t.identities {
		if key, err := s.readKey(file); err == nil {
			keys = append(keys, key)
		}
	}
	public := readPublicKeys(t.certificates...)
	for _, file := range files {
		public = append(public, readPublicKeys(file, file+".pub", file+"-cert.pub")...)
	}
	for _, key := range held {
		if !t.identitiesOnly || slices.ContainsFunc(public, func(named ssh.PublicKey) bool { return sameKey(named, key.PublicKey()) }) {
			keys = append(keys, key)
		}
	}
	var certified []ssh.Signer
	for _, named := range public {
		cert, isCert := named.(*ssh.Certificate)
		for i := 0; isCert && i < len(keys); i++ {
			if signer, err := ssh.NewCertSigner(cert, keys[i]); err == nil { // it fails for another key's
				certified = append(certified, signer)
				break
			}
		}
	}
	return append(certified, keys...), nil
}

func (s *store) readKey(file string) (ssh.Signer, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, remote.Failf(syscall.EACCES, "%s: %v: check the mount's identity_file", s.label, err)
	}
	signer, err := ssh.ParsePrivateKey(pem)
	if _, isLocked := errors.AsType[*ssh.PassphraseMissingError](err); isLocked && s.opts.Passphrase != "" {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(s.opts.Passphrase))
	}
	if err != nil {
		return nil, remote.Failf(syscall.EACCES, "%s: cannot use the key in %s: check the file and its passphrase", s.label, file)
	}
	return signer, nil
}

// readPublicKeys passes over the files that hold none.
func readPublicKeys(files ...string) (keys []ssh.PublicKey) {
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if key, _, _, _, err := ssh.ParseAuthorizedKey(text); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// bare returns the key that a certificate is for, or else the key itself.
func bare(key ssh.PublicKey) ssh.PublicKey {
	if cert, ok := key.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(bare(a).Marshal(), bare(b).Marshal()) }

func (s *store) requireKnownKey(config *ssh.ClientConfig, t target) error {
	files := slices.DeleteFunc(slices.Clone(t.knownHosts), func(file string) bool {
		_, err := os.Stat(file)
		return errors.Is(err, os.ErrNotExist)
	})
	if len(files) == 0 {
		files = t.knownHosts // for the error
	}
	check, err := knownhosts.New(files...)
	if err != nil {
		return remote.Failf(syscall.EACCES, "%s: cannot check the host's key: %v: connect once with ssh, or set known_hosts", s.label, err)
	}
	config.HostKeyAlgorithms = knownAlgorithms(check, t.keyName)
	config.HostKeyCallback = func(_ string, address net.Addr, key ssh.PublicKey) error {
		err := check(t.keyName, address, key)
		if err == nil {
			return nil
		}
		// As with ssh, a key that is on record needs no good certificate.
		ownErr := check(t.keyName, address, bare(key))
		if ownErr == nil {
			return nil
		}
		problem := "does not match"
		mismatch, isMismatch := errors.AsType[*knownhosts.KeyError](ownErr)
		if _, isCert := key.(*ssh.Certificate); isCert && isMismatch {
			problem = "has a certificate that is not good (" + strings.TrimPrefix(err.Error(), "ssh: ") + "), and is not in"
		} else if isMismatch && len(mismatch.Want) == 0 {
			problem = "is not in"
		}
		return remote.Failf(syscall.EACCES, "%s: the host's key %s %s %s: verify the key, then record it there",
			s.label, ssh.FingerprintSHA256(bare(key)), problem, files[0])
	}
	return nil
}

// knownAlgorithms puts first the kinds of key that are on record for a host, since it may have
// others, and before those certificates if an authority is. The record is read from the complaint
// about a key that no host has.
func knownAlgorithms(check ssh.HostKeyCallback, address string) []string {
	nobody, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil
	}
	var algorithms []string
	all := ssh.SupportedAlgorithms().HostKeys // certificates come first
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](check(address, &net.TCPAddr{}, nobody)); ok {
		for _, known := range mismatch.Want {
			switch kind := known.Key.Type(); {
			case isAuthority(known):
				algorithms = append(slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !strings.Contains(name, "-cert-") }), algorithms...)
			case kind == ssh.KeyAlgoRSA:
				algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
			default:
				algorithms = append(algorithms, kind)
			}
		}
	}
	return append(algorithms, all...)
}

// isAuthority reads the record's line again, since the library does not pass on its marker.
func isAuthority(known knownhosts.KnownKey) bool {
	text, _ := os.ReadFile(known.Filename)
	lines := bytes.Split(text, []byte("\n"))
	if known.Line > len(lines) {
		return false
	}
	marker, _, _, _, _, _ := ssh.ParseKnownHosts(lines[known.Line-1])
	return marker == "cert-authority"
}

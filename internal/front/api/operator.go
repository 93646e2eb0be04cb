package api

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/script"
)

// An Endpoint is where a server listens. Errors name the flags of "serve".
type Endpoint struct {
	Address, Cert, Key string
	// Plain allows an address beyond loopback without TLS.
	Plain bool
}

// Listen returns the listener and its URL's scheme.
func (e Endpoint) Listen() (_ net.Listener, scheme string, err error) {
	address, err := net.ResolveTCPAddr("tcp", e.Address)
	if err != nil {
		return nil, "", config.Errorf("--listen", "%v", err)
	}
	var secure *tls.Config
	switch {
	case e.Cert != "" || e.Key != "":
		pair, err := tls.LoadX509KeyPair(e.Cert, e.Key)
		if err != nil {
			return nil, "", config.Errorf("", "--tls-cert and --tls-key must name a certificate and its key: %v", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	case !address.IP.IsLoopback() && !e.Plain:
		return nil, "", config.Errorf("", "beyond loopback the token would travel in the clear: give --tls-cert and --tls-key, or --plain-http")
	}
	listener, err := net.ListenTCP("tcp", address)
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("%w: choose another address with --listen", err)
	case secure != nil:
		return tls.NewListener(listener, secure), "https", nil
	}
	return listener, "http", nil
}

// Files are the operator's own files and directories.
type Files struct {
	// Roots are where clients may mount. None of the other files may lie there.
	Roots []string
	// Policies are Starlark scripts, and Workspaces configurations to serve from the start.
	Policies, Workspaces []string
	// Others are those that the server reads besides, such as its TLS key.
	Others []string
}

// Open is [New] for a server that is set up from files.
func Open(opts Options, files Files) (*Server, error) {
	for _, name := range files.Policies {
		source, err := os.ReadFile(name)
		if err != nil {
			return nil, config.Errorf("--policy", "%v", err)
		}
		p, err := script.Starlark(filepath.Base(name), source)
		if err != nil {
			return nil, config.Errorf("--policy", "%v", err)
		}
		opts.Policies = append(opts.Policies, p)
	}
	for _, dir := range files.Roots {
		root, err := symlink.Real(dir)
		if err == nil {
			_, err = os.Stat(dir)
		}
		if err != nil {
			return nil, config.Errorf("", "--allow-root %q: %v", dir, err)
		}
		opts.Guard.Roots = append(opts.Guard.Roots, root)
	}
	if err := checkOutOfReach(opts.Guard.Roots, append(files.Policies, files.Others...)); err != nil {
		return nil, err
	}
	s, err := New(opts)
	if err != nil {
		return nil, err
	}
	for _, file := range files.Workspaces {
		if err := s.adoptFile(file); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func (s *Server) adoptFile(file string) error {
	ws, err := assembly.Open(assembly.Options{File: file, Serves: true, Command: []string{"serve"}, Policies: s.opts.Policies})
	if err != nil {
		return err
	}
	if err = checkOutOfReach(s.opts.Guard.Roots, ws.Settings().Files()); err == nil {
		err = s.Adopt(ws)
	}
	if err != nil {
		return errors.Join(err, ws.Close())
	}
	return nil
}

// checkOutOfReach refuses roots through which clients could read or change what the server runs on.
func checkOutOfReach(roots, ownFiles []string) error {
	for _, file := range ownFiles {
		resolved, err := symlink.Real(file)
		if err != nil {
			return err
		}
		for _, root := range roots {
			if file != "" && posix.Holds(root, resolved) {
				return config.Errorf("--allow-root", "%s lies in %s, where clients could reach it: move it", file, root)
			}
		}
	}
	return nil
}

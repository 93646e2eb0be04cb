package agentkit

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/broker"
)

// An Authority is a made-up root, and gives a certificate for any name.
type Authority struct{ broker.Authority }

// PEM returns the root.
func (a *Authority) PEM() string {
	der, _ := a.Root() // a test that lacks it fails
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// Serve starts a server of HTTP/1 and HTTP/2 on loopback, until the test ends.
func (a *Authority) Serve(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	leaf, _ := a.Certificate("127.0.0.1")
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, Certificates: []tls.Certificate{*leaf},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return a.Certificate(hello.ServerName) },
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// A Vendor stands in for every host of an agent's maker, behind a proxy. It takes one login, whose tokens rotate.
type Vendor struct {
	Authority
	// Proxy is the URL of the proxy, which reaches nothing else.
	Proxy string

	model *Model
	mu    sync.Mutex
	// generation counts the refreshes.
	generation int
	issued     []string
}

// NewVendor serves a model until the test ends.
func NewVendor(t testing.TB, model *Model) *Vendor {
	v := &Vendor{model: model}
	secure := v.Serve(t, v)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server, err := net.Dial("tcp", secure.Listener.Addr().String())
		if r.Method != http.MethodConnect || err != nil {
			http.NotFound(w, r)
			return
		}
		defer server.Close()
		client, buffered, _ := http.NewResponseController(w).Hijack() // HTTP/1 always can
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, buffered)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
	}))
	t.Cleanup(proxy.Close)
	v.Proxy = proxy.URL
	return v
}

// Tokens returns the access token and the refresh token that are valid now. The first is a JWT.
func (v *Vendor) Tokens() (access, refresh string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.tokens()
}

func (v *Vendor) tokens() (access, refresh string) {
	const claims = `{"exp":4102444800,"n":%d,"email":"test@example.com","https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"account"}}`
	encode, secret := base64.RawURLEncoding.EncodeToString, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, v.generation)))
	v.issued = append(v.issued, secret[:32], secret[32:])
	return encode([]byte(`{"alg":"RS256"}`)) + "." + encode(fmt.Appendf(nil, claims, v.generation)) + "." + secret[:32], "refresh-" + secret[32:]
}

// Secrets returns the secret part of each token so far, and Refreshes how often they were renewed.
func (v *Vendor) Secrets() (secrets []string, refreshes int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(v.issued))), v.generation
}

func (v *Vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short one fails below
	r.Body = io.NopCloser(bytes.NewReader(body))
	isModel := strings.HasSuffix(r.URL.Path, "/messages") || strings.HasSuffix(r.URL.Path, "/responses") || strings.HasSuffix(r.URL.Path, ":streamGenerateContent")
	w.Header().Set("Content-Type", "application/json")
	switch {
	case strings.HasSuffix(r.URL.Path, "/token"):
		v.refresh(w, string(body))
	case r.Header.Get("Upgrade") != "":
		w.WriteHeader(http.StatusUpgradeRequired)
	case isModel && !v.admits(r):
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"type":"error","error":{"type":"authentication_error","code":401,"message":"OAuth token has expired."}}`)
	case strings.HasSuffix(r.URL.Path, ":loadCodeAssist"):
		fmt.Fprint(w, `{"currentTier":{"id":"standard-tier"},"cloudaicompanionProject":"project"}`)
	case strings.HasSuffix(r.URL.Path, "/accounts/check"):
		fmt.Fprint(w, `{"accounts":[{"id":"account","workspace_backend_origin":"https://chatgpt.com","account_routing_override":"NO_CONSTRAINT"}]}`)
	case isModel:
		v.model.ServeHTTP(w, r)
	case strings.HasSuffix(r.Host, "googleapis.com"):
		fmt.Fprint(w, `{"expires_in":3600,"scope":"all","email":"test@example.com"}`)
	default:
		http.NotFound(w, r)
	}
}

// admits lets the first access token lapse in mid-turn, once the model has made its first call.
func (v *Vendor) admits(r *http.Request) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	access, _ := v.tokens()
	return r.Header.Get("Authorization") == "Bearer "+access && (v.generation > 0 || len(v.model.Requests()) == 0)
}

func (v *Vendor) refresh(w http.ResponseWriter, body string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, refresh := v.tokens(); !strings.Contains(body, refresh) {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	v.generation++
	access, refresh := v.tokens()
	fmt.Fprintf(w, `{"access_token":%q,"id_token":%[1]q,"refresh_token":%q,"expires_in":3600,"token_type":"Bearer","scope":"user:inference user:profile"}`, access, refresh)
}

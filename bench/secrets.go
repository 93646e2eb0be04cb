package main

import (
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
)

func init() { sections["secrets"] = benchSecrets }

// benchSecrets compares a connection that the gate opens with one that it only relays.
func benchSecrets(b *bench) error {
	if err := need("curl", "curl"); err != nil {
		return err
	}
	piece := make([]byte, 1<<20)
	rand.Read(piece)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stream" {
			fmt.Fprintln(w, "first")
			_ = http.NewResponseController(w).Flush() // the row would not end
			<-r.Context().Done()
		}
		megabytes, _ := strconv.Atoi(r.URL.Path[1:])
		for range megabytes {
			_, _ = w.Write(piece) // curl tells
		}
	}))
	defer server.Close()
	tree, roots, host := b.path("project"), b.path("roots.pem"), server.Listener.Addr().String()
	if err := errors.Join(os.Mkdir(tree, 0o755), os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644)); err != nil {
		return err
	}
	var shells []func(string) error
	for _, flag := range []string{"--allow-net=" + host, "--credential=TOKEN@" + host} {
		run, end, err := b.openShell(tree, []string{"env", "SSL_CERT_FILE=" + roots, "CURL_CA_BUNDLE=" + roots, "TOKEN=made-up-0123456789", b.binary, "run", flag, "--"})
		if err != nil {
			return err
		}
		defer end()
		shells = append(shells, run)
	}
	t, curl := b.table("curl over TLS on loopback", "through a tunnel", "opened, with a secret"), `curl -sSf -H "Authorization: Bearer $TOKEN" `
	for _, row := range []struct {
		name, line string
		table      table
	}{
		{"1,000 requests on one connection", curl + server.URL + "/0?[1-1000]", t},
		{"20 requests, each on its own", "for i in {1..20}; do " + curl + server.URL + "/0; done", t},
		{"the first line of a stream", "coproc { exec " + curl + "-N " + server.URL + "/stream; }; read -ru $COPROC; kill $COPROC_PID; wait", t},
		{"1 GiB", curl + "-o /dev/null " + server.URL + "/1024", t.brief()},
	} {
		if err := row.table.row(row.name, func(i int) trial { return trial{work: func() error { return shells[i](row.line) }} }); err != nil {
			return err
		}
	}
	peaks, err := b.output(tree, "bash", "-ec", b.binary+` status --json | grep -o '"pid": [0-9]*' | cut -c8- | sort -n | xargs -I@ awk '/VmHWM/ { printf " %d MB", $2 / 1024 }' /proc/@/status`)
	fmt.Printf("\nThe two supervisors' peak memory:%s\n", peaks)
	return err
}

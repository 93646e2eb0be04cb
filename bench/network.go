package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
)

func init() { sections["network"] = benchNetwork }

func benchNetwork(b *bench) error {
	if err := need("curl", "curl"); err != nil {
		return err
	}
	piece := make([]byte, 1<<20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		megabytes, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Content-Length", strconv.Itoa(megabytes*len(piece)))
		for range megabytes {
			_, _ = w.Write(piece) // the row compares the sizes
		}
	}))
	defer server.Close()
	tree := b.path("downloads")
	if err := os.MkdirAll(tree, 0o755); err != nil {
		return err
	}
	starting := func(argv ...string) session {
		return func(line string) (string, error) { return b.output(tree, append(argv, line)...) }
	}
	curl := "curl -sSf -w '%{size_download}' " + server.URL
	return compareShells(b.table("curl on loopback", "bash and curl", "mirage-mount sh"), []shellRow{
		{name: "100 empty replies", line: "for i in $(seq 100); do " + curl + "/0; done"},
		{name: "256 MiB to a file", line: curl + "/256 -o file"},
		{name: "256 MiB through a pipe", line: curl + "/256 | wc -c"},
	}, starting("bash", "-c"), starting(b.binary, "sh", "--runtime", "workspace", "--allow-net", server.Listener.Addr().String(), "-c"))
}

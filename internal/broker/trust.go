package broker

import (
	"bytes"
	"cmp"
	"crypto/sha1" //nolint:gosec // Java's format prescribes it
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// systemBundles are where distributions keep their roots.
	systemBundles = "/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem"
	systemStores  = "/etc/ssl/certs/java/cacerts /etc/pki/java/cacerts"

	// The first lead programs that bring their own roots to ours. The others matter only where the user has
	// set them, and would otherwise override a program's own settings.
	alwaysSet = "SSL_CERT_FILE REQUESTS_CA_BUNDLE HTTPLIB2_CA_CERTS GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"
	keptSet   = "CURL_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO npm_config_cafile NPM_CONFIG_CAFILE CODEX_CA_CERTIFICATE " +
		"AWS_CA_BUNDLE NIX_SSL_CERT_FILE CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE"
	// These add to a program's roots.
	adding = "NODE_EXTRA_CA_CERTS DENO_CERT"
)

// Trust is what has programs accept an authority beside the roots that they have on the host.
type Trust struct {
	// Files lie in the directory that was given. Covers take the place of the host's files, wherever those show.
	Files, Covers []File
	// Env holds NAME=value.
	Env []string
}

// A File is content at a path.
type File struct {
	Path    string
	Content []byte
}

// Trust returns the files and variables for a sandbox, whose new files go in dir.
func (a *Authority) Trust(dir string) (Trust, error) {
	root, err := a.Root()
	if err != nil {
		return Trust{}, err
	}
	var t Trust
	ours := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root})
	inside := map[string]string{} // by the host's bundle
	var system []byte
	bundles := realFiles(strings.Fields(systemBundles))
	for _, name := range bundles {
		content := append(certificatesIn(name), ours...)
		t.Covers = append(t.Covers, File{name, content})
		if inside[name] = name; system == nil {
			system = content
		}
	}
	set := func(variable, source string) {
		source = first(realFiles([]string{source}))
		if inside[source] == "" {
			inside[source] = fmt.Sprintf("%s/roots%d.pem", dir, len(t.Files))
			t.Files = append(t.Files, File{inside[source], append(certificatesIn(source), ours...)})
		}
		t.Env = append(t.Env, variable+"="+inside[source])
	}
	for variable := range strings.FieldsSeq(alwaysSet) {
		set(variable, first(append(realFiles([]string{os.Getenv(variable), os.Getenv("SSL_CERT_FILE")}), bundles...)))
	}
	for variable := range strings.FieldsSeq(keptSet + " " + adding) {
		if source := os.Getenv(variable); source != "" || strings.Contains(adding, variable) {
			set(variable, source)
		}
	}
	for _, name := range javaStores() {
		t.Covers = append(t.Covers, File{name, javaStoreWith(name, root, system)})
	}
	return t, nil
}

func first(list []string) string { return append(list, "")[0] }

// realFiles returns the regular files that the names lead to, each once.
func realFiles(names []string) (files []string) {
	for _, name := range names {
		if !filepath.IsAbs(name) {
			continue
		}
		name, err := filepath.EvalSymlinks(name)
		if err != nil || slices.Contains(files, name) {
			continue
		}
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			files = append(files, name)
		}
	}
	return files
}

// certificatesIn leaves out all else that a bundle holds, which may be a key. One that cannot be read has none.
func certificatesIn(name string) []byte {
	const begin, end = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"
	data, _ := os.ReadFile(name)
	kept := make([]byte, 0, len(data)+1<<10)
	for _, piece := range bytes.Split(data, []byte(begin))[1:] {
		if body, _, whole := bytes.Cut(piece, []byte(end)); whole {
			kept = append(append(append(kept, begin...), body...), end+"\n"...)
		}
	}
	return kept
}

// javaStores returns the roots of the JVMs that a program would find. No variable names them.
func javaStores() []string {
	program, _ := exec.LookPath("java") // there may be none
	homes := []string{os.Getenv("JAVA_HOME"), filepath.Dir(filepath.Dir(first(realFiles([]string{program}))))}
	names := strings.Fields(systemStores)
	for _, home := range homes {
		names = append(names, filepath.Join(cmp.Or(home, "."), "lib/security/cacerts"), filepath.Join(cmp.Or(home, "."), "jre/lib/security/cacerts"))
	}
	return realFiles(names)
}

// javaStoreWith returns a store in the JKS format, which every JVM reads, with one more root. Those of a
// store that is encrypted are replaced by the system's.
func javaStoreWith(name string, root, systemPEM []byte) []byte {
	data, _ := os.ReadFile(name) // then it has no roots of its own
	roots := certificatesAmid(data)
	if len(roots) == 0 {
		for block, rest := pem.Decode(systemPEM); block != nil; block, rest = pem.Decode(rest) {
			roots = append(roots, block.Bytes)
		}
	}
	roots = append(roots, root)

	const magic, version, trustedEntry = 0xfeedfeed, 2, 2
	order := binary.BigEndian
	withText := func(to []byte, text string) []byte { return append(order.AppendUint16(to, uint16(len(text))), text...) }
	store := order.AppendUint32(order.AppendUint32(order.AppendUint32(make([]byte, 0, len(data)+1<<10), magic), version), uint32(len(roots)))
	for i, der := range roots {
		store = withText(order.AppendUint32(store, trustedEntry), fmt.Sprint("root", i))
		store = withText(order.AppendUint64(store, 0), "X.509")
		store = append(order.AppendUint32(store, uint32(len(der))), der...)
	}
	digest := sha1.New()                                                                  //nolint:gosec // likewise
	digest.Write([]byte("\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00t" + "Mighty Aphrodite")) // the usual password, and the format's salt
	digest.Write(store)
	return digest.Sum(store)
}

// certificatesAmid finds certificates by their first bytes. Both of Java's formats hold roots as they are.
func certificatesAmid(data []byte) (found [][]byte) {
	const longSequence, head = "\x30\x82", 4
	for {
		at := bytes.Index(data, []byte(longSequence))
		if at < 0 || len(data[at:]) < 4*head {
			return found
		}
		data = data[at:]
		size := head + int(binary.BigEndian.Uint16(data[2:]))
		isVersion3 := string(data[2*head:][:5]) == "\xa0\x03\x02\x01\x02"
		isVersion1 := data[2*head] == 0x02 // its serial number comes first
		if string(data[head:][:2]) == longSequence && (isVersion3 || isVersion1) && size <= len(data) {
			found, data = append(found, data[:size]), data[size:]
		} else {
			data = data[1:]
		}
	}
}

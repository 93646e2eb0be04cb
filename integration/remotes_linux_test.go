package integration

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// serveOverHTTP gives the bare repository beside the project to whoever has the token.
func (d *developer) serveOverHTTP() string {
	git, err := exec.LookPath("git")
	must(d.t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"-c", "safe.directory=*", "http-backend"}, Stderr: io.Discard, Env: []string{"GIT_PROJECT_ROOT=" + d.Root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
	server := d.trusting().Serve(d.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != realToken {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	}))
	d.host(fmt.Sprintf(`git config --global http.sslCAInfo $SSL_CERT_FILE; git config --global credential.helper store; echo https://me:%s@%s >~/.git-credentials`, realToken, server.Listener.Addr())).ok()
	d.Env = append(d.Env, "GIT_SSL_CAINFO="+d.path("../roots.pem"))
	return server.URL + "/remote.git"
}

// serveOverSSH has a real sshd answer each connection to a port on loopback.
func (d *developer) serveOverSSH() string {
	const sshd = "/usr/sbin/sshd"
	testenv.NeedPrograms(d.t, sshd)
	if os.Geteuid() == 0 {
		must(d.t, os.MkdirAll("/run/sshd", 0o755))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(d.t, err)
	d.t.Cleanup(func() { listener.Close() })
	d.host(`ssh-keygen -q -t ed25519 -N '' -f ../hostkey
		git config --global core.sshCommand "ssh -F /dev/null -i $HOME/.ssh/id_ed25519 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error"`).ok()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			socket, _ := conn.(*net.TCPConn).File()
			server := exec.Command(sshd, "-i", "-f", "/dev/null", "-h", d.path("../hostkey"), "-o", "StrictModes=no", "-o", "AuthorizedKeysFile="+d.Home+"/.ssh/id_ed25519.pub")
			server.Stdin, server.Stdout = socket, socket
			_ = server.Run() // The client tells.
			socket.Close()
			conn.Close()
		}
	}()
	return "ssh://" + listener.Addr().String() + d.path("../remote.git")
}

func TestGitRemotesWithNoCredentialInside(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(*developer) string{"http": (*developer).serveOverHTTP, "ssh": (*developer).serveOverSSH} {
		for _, flags := range [][]string{nil, {"--stage"}} {
			t.Run(fmt.Sprint(name, flags), func(t *testing.T) {
				t.Parallel()
				d := newDeveloper(t, map[string]string{"a": "1\n", "private/old": "old-secret\n", "mirage.yaml": `{paths: {hide: [private/]}, git: {fetch: true, push: ["agent/*", "+tmp"], sign: true}}`})
				d.host(`mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519; echo "test@example.com $(cat ~/.ssh/id_ed25519.pub)" >~/signers
					git config --global gpg.format ssh; git config --global user.signingkey '~/.ssh/id_ed25519'; git config --global gpg.ssh.allowedSignersFile ~/signers
					git init -q; git add .; git commit -qm first; git clone -q --bare . ../remote.git; git clone -q ../remote.git ../other
					cd ../other; echo new-secret >private/new; echo 2 >a; git add .; git commit -qm theirs; git push -q`).ok()
				d.host(`git remote add origin ` + serve(d) + `; git switch -qc local; echo local-secret >private/local; git add .; git commit -qm local; git switch -q main; mirage-mount trust`).ok()
				holdsNoSecret(t, d.inside(`refused() { if said=$(git push origin "${@:2}" 2>&1) || [[ $said != *"[remote rejected]"*"$1"* ]]; then echo "$*: $said" >&2; exit 1; fi; }
					git fetch -q; git switch -qc agent/x --no-track origin/main; grep -q 2 a; echo 3 >a; git commit -qam mine; git push -q -u origin agent/x
					git tag -a v1 -m v1; refused 'only branches' v1; refused 'allows only' HEAD:main
					git push -q origin HEAD:tmp; git commit -q --amend -m other; refused 'a force' -f agent/x; refused 'a deletion' :agent/x; git push -qf origin HEAD:tmp
					refused hidden local:agent/local
					echo text | $(git config gpg.openpgp.program) -bsau key 2>&1 | grep 'only commits'
					git log -p --all; git cat-file --batch-all-objects --batch 2>&1; env; cat ~/.gitconfig; test ! -e ~/.ssh/id_ed25519`, flags...).ok())
				d.host(`git for-each-ref refs/mirage-mount; git fsck --no-dangling; cd ../remote.git; git for-each-ref --format='%(refname:short) %(subject)'; git verify-commit agent/x; git fsck --no-dangling`).ok().
					prints("agent/x mine\nmain theirs\ntmp other\n")
			})
		}
	}
}

func TestCheckNamesAWayAroundGit(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, nil)
	d.host(`git init -q; git remote add origin git@forge.test:acme/app; mirage-mount check --credential TOKEN@api.forge.test 2>&1 | grep -c 'could change any branch of origin'`).ok().prints("1\n")
}

func TestCommitsAreSignedWithGPG(t *testing.T) {
	t.Parallel()
	testenv.NeedPrograms(t, "gpg", "gpgconf")
	d := newDeveloper(t, map[string]string{"mirage.yaml": "git: {sign: true}"})
	t.Cleanup(func() { d.host("gpgconf --kill all") })
	d.host("gpg -q --batch --passphrase '' --quick-gen-key test@example.com ed25519; git init -q; mirage-mount trust").ok()
	d.inside("git commit -qm first --allow-empty; git tag -s -m v1 v1; test ! -e ~/.gnupg").ok().silent()
	d.host("git verify-commit HEAD; git verify-tag v1").ok()
}

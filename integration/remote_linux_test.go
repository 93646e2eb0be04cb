package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type bucketServer struct {
	*httptest.Server
	full atomic.Bool
}

// bucketProject mounts a new bucket at ./bucket, with the secret key written out.
func bucketProject(t *testing.T) (*project, *bucketServer) {
	clock := gofakes3.FixedTimeSource(time.Now().UTC())
	objects := s3mem.New(s3mem.WithTimeSource(clock))
	must(t, objects.CreateBucket("bucket"))
	handler := gofakes3.New(objects, gofakes3.WithTimeSource(clock)).Server()
	var turn sync.Mutex
	server := &bucketServer{}
	server.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && r.ContentLength > 0 && server.full.Load() {
			w.WriteHeader(http.StatusInsufficientStorage)
			return
		}
		turn.Lock()
		defer turn.Unlock()
		if r.Method == http.MethodPut {
			clock.Advance(time.Second) // so that a copy never has its source's time
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p := newProject(t, map[string]string{"local": "here\n", "mirage.yaml": fmt.Sprintf(`mounts:
  ./bucket:
    vfs: s3
    config: {bucket: bucket, region: us-east-1, endpoint_url: %q, aws_access_key_id: id, aws_secret_access_key: hunter2}
`, server.URL)})
	p.run("trust").ok()
	return p, server
}

func TestABucketBehindTheRules(t *testing.T) {
	t.Parallel()
	p, _ := bucketProject(t)
	p.run("sh", "-c", "cd bucket; mkdir logs; echo error 1 >logs/a; echo error 2 >logs/private; mv logs old").ok()
	p.run("sh", "--hide", "private", "-c", "grep -r error bucket").ok().prints("bucket/old/a:error 1\n")
	p.run("sh", "-c", "cat mirage.yaml").refused("Permission denied")

	p.bash(p.mount("--deny", "private"), `cd bucket; touch new; echo more >>old/a; sed -i s/more/less/ old/a; cp old/a b; mv b c
		cat c; ls; if cat old/private; then exit 1; fi`).ok().prints("error 1\nless\nc\nnew\nold\n")
	p.run("sh", "-c", "cat bucket/c; rm -r bucket/*; ls bucket").ok().prints("error 1\nless\n")
}

func TestABucketCanBeStaged(t *testing.T) {
	t.Parallel()
	p, _ := bucketProject(t)
	p.run("sh", "-c", "cd bucket; echo old >a; echo old >b").ok()
	p.run("sh", "--stage", "-c", "cd bucket; echo new >>a; rm b; mkdir d; echo new >d/c").ok()
	p.run("sh", "-c", "grep -r . bucket").ok().prints("bucket/a:old\nbucket/b:old\n")
	p.run("apply").ok()
	p.run("sh", "-c", "grep -r . bucket").ok().prints("bucket/a:old\nbucket/a:new\nbucket/d/c:new\n")
	p.run("undo").ok()
	p.run("sh", "-c", "grep -r . bucket; ls -A bucket").ok().prints("bucket/a:old\nbucket/b:old\na\nb\n")
}

func TestAStagedMoveOfABucketsDirectoryIsNoConflict(t *testing.T) {
	t.Parallel()
	p, _ := bucketProject(t)
	p.run("sh", "-c", "mkdir -p bucket/old/inner").ok()
	p.run("sh", "--stage", "-c", "mv bucket/old bucket/new").ok()
	p.run("apply").ok()
	p.run("sh", "-c", "find bucket").ok().prints("bucket\nbucket/new\nbucket/new/inner\n")
}

func TestMCPToolsSeePastTheCacheBeforeTheyWrite(t *testing.T) {
	t.Parallel()
	p, _ := bucketProject(t)
	p.run("sh", "-c", "echo one >bucket/f").ok()
	call := connectMCP(t, &mcp.CommandTransport{Command: p.command(binary, "mcp", "--name", "agent"), TerminateDuration: patience})
	call("read", `{"path":"bucket/f"}`)
	p.run("sh", "-c", "echo two >>bucket/f").ok()
	if text, failed := call("edit", `{"path":"bucket/f","old_string":"one","new_string":"1"}`); failed {
		t.Errorf("the edit gave %q", text)
	}
	p.run("sh", "-c", "echo three >>bucket/f").ok()
	if text, failed := call("write", `{"path":"bucket/f","content":""}`); !failed {
		t.Errorf("the write gave %q", text)
	}
	p.run("sh", "-c", "cat bucket/f").ok().prints("1\ntwo\nthree\n")
}

func TestALiveApplySeesPastTheCache(t *testing.T) {
	t.Parallel()
	p, _ := bucketProject(t)
	p.run("sh", "-c", "echo one >bucket/f").ok()
	p.bash(p.mount("--stage"), "echo mine >>bucket/f").ok()
	p.run("sh", "--name", "other", "-c", "echo theirs >>bucket/f").ok()
	p.run("apply").refused("bucket/f")
	p.run("sh", "--name", "other", "-c", "cat bucket/f").ok().prints("one\ntheirs\n")
}

func TestAFailedUploadFailsClose(t *testing.T) {
	t.Parallel()
	p, _ := bucketProject(t)
	mine, theirs := p.mount(), p.mount("--name", "other")
	const race = `python3 -c 'f = open("bucket/f", "w"); f.write("mine"); open("%s/bucket/f", "w").write("theirs"); f.close()'`
	p.bash(mine, fmt.Sprintf(race, theirs)).refused("Stale file handle")
	p.bash(mine, "cat bucket/f").ok().prints("theirs")
	p.bash(p.Root, "cat $(find . -path '*/spool/*' ! -name '*.txt')").ok().prints("mine")

	id := soleUnsent(p)
	p.run("spool", "send").refused("--force")
	p.run("sh", "-c", "cat bucket/f").ok().prints("theirs")
	p.run("spool", "send", "--force", id).ok()
	p.run("sh", "-c", "cat bucket/f").ok().prints("mine")
	p.run("spool", "list").ok().prints("the spool is empty\n")
}

// soleUnsent returns the id of the one file that status lists, once the kernel has let go of it.
func soleUnsent(p *project) string {
	p.t.Helper()
	var found [][]string
	for deadline := time.Now().Add(time.Minute); len(found) == 0 && time.Now().Before(deadline); {
		found = regexp.MustCompile(`(?m)^unsent (\d+): `).FindAllStringSubmatch(p.run("status").ok().Stdout, -1)
	}
	if len(found) != 1 {
		p.t.Fatalf("status lists %q", found)
	}
	return found[0][1]
}

func TestWhatAnOutageLeftIsSentOrDropped(t *testing.T) {
	t.Parallel()
	p, server := bucketProject(t)
	full := &server.full
	full.Store(true)
	p.run("sh", "-c", "echo kept >bucket/f")
	id := soleUnsent(p)
	p.run("spool", "send").refused("507")
	full.Store(false)

	config, err := os.ReadFile(p.Dir + "/mirage.yaml")
	must(t, err)
	p.write("mirage.yaml", strings.Replace(string(config), "bucket: bucket,", "bucket: bucket, key_prefix: other,", 1))
	p.run("spool", "send", id).refused("trust")
	p.run("trust").ok()
	p.run("spool", "send", id).refused("leads elsewhere")
	p.write("mirage.yaml", string(config))
	p.run("trust").ok()
	p.run("spool", "send").ok().prints("sent " + id + "\n")
	p.run("sh", "-c", "cat bucket/f").ok().prints("kept\n")

	full.Store(true)
	p.run("sh", "-c", "echo unwanted >>bucket/f")
	id = soleUnsent(p)
	p.run("spool", "drop").refused("either ids or --all")
	p.run("spool", "drop", "1/../file-"+id).refused("has no file")
	p.run("spool", "drop", id).ok()
	p.run("spool", "list", "--json").ok().prints("[]\n")
}

func TestAServerThatIsDownFailsItsMountAlone(t *testing.T) {
	t.Parallel()
	p, server := bucketProject(t)
	server.Close()
	r := p.run("sh", "-c", "cat local; ls bucket").refused("check the server").prints("here\n")
	if strings.Contains(r.Stderr, "hunter2") {
		t.Errorf("the secret is in %q", r.Stderr)
	}
	p.bash(p.mount(), "cat local; ls bucket").refused("Input/output error").prints("here\n")
}

func TestCredentialsStayOutside(t *testing.T) {
	t.Parallel()
	server := miniredis.RunT(t)
	server.RequireAuth("hunter2")
	d := newDeveloper(t, map[string]string{"deploy": "a key\n", "mirage.yaml": fmt.Sprintf(`mounts:
  ./shared: {vfs: redis, config: {url: "redis://:${WORD}@%s"}}
  ./unused: {vfs: ssh, config: {host: 127.0.0.1, identity_file: deploy}}
`, server.Addr())})
	d.Env = append(d.Env, "WORD=hunter2", "OTHER=shown")
	d.run("trust").ok()
	d.inside(`echo "$WORD$OTHER" >shared/f; cat shared/f; grep -c WORD mirage.yaml; ! cat deploy`).ok().prints("shown\n1\n")
}

func TestSedDoesNotUndoAnotherWritersChange(t *testing.T) {
	t.Parallel()
	p, _ := bucketProject(t)
	p.run("sh", "-c", "echo one >bucket/f").ok()
	mnt := p.mount()
	p.bash(mnt, "cat bucket/f").ok()
	p.run("sh", "-c", "echo two >>bucket/f").ok()
	if edit := p.bash(mnt, "sed -i s/one/1/ bucket/f"); edit.Status != 0 { // on a slow machine the cache has expired
		edit.refused("Stale file handle")
		p.bash(mnt, "sed -i s/one/1/ bucket/f").ok()
	}
	p.run("sh", "-c", "cat bucket/*").ok().prints("1\ntwo\n")
}

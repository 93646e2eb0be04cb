package integration

import (
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/hanwen/go-fuse/v2/fuse/nodefs"
	"github.com/hanwen/go-fuse/v2/fuse/pathfs"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/mirage-mount/mirage-mount/internal/testkit/service"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// caseless shows a directory as one that keeps the case of names and ignores it, since few kernels can make one.
type caseless struct {
	pathfs.FileSystem
	root string
}

func (c caseless) real(name string) (found string) {
	key := func(name string) string { return norm.NFD.String(cases.Fold().String(name)) }
	for part := range strings.SplitSeq(name, "/") {
		entries, _ := os.ReadDir(filepath.Join(c.root, found)) // then the call itself fails
		for _, entry := range entries {
			if key(entry.Name()) == key(part) {
				part = entry.Name()
			}
		}
		found = filepath.Join(found, part)
	}
	return found
}

func (c caseless) GetAttr(name string, ctx *fuse.Context) (*fuse.Attr, fuse.Status) {
	return c.FileSystem.GetAttr(c.real(name), ctx)
}

func (c caseless) Access(string, uint32, *fuse.Context) fuse.Status { return fuse.OK }

func (c caseless) OpenDir(name string, ctx *fuse.Context) ([]fuse.DirEntry, fuse.Status) {
	return c.FileSystem.OpenDir(c.real(name), ctx)
}

func (c caseless) Open(name string, flags uint32, ctx *fuse.Context) (nodefs.File, fuse.Status) {
	return c.FileSystem.Open(c.real(name), flags, ctx)
}

func (c caseless) Create(name string, flags, mode uint32, ctx *fuse.Context) (nodefs.File, fuse.Status) {
	return c.FileSystem.Create(c.real(name), flags, mode, ctx)
}

func (c caseless) Mkdir(name string, mode uint32, ctx *fuse.Context) fuse.Status {
	return c.FileSystem.Mkdir(c.real(name), mode, ctx)
}

// caselessDir returns such a directory with some files in it, and the one that holds them.
func (d *developer) caselessDir() (dir, backing string) {
	testenv.NeedFUSE(d.t)
	dir, backing = filepath.Join(d.Root, "caseless"), filepath.Join(d.Root, "backing")
	for name, text := range map[string]string{".env": "SECRET=1", "café": "SECRET=2", "Readme": "read me\n", "hooks/old": ""} {
		d.write(filepath.Join(backing, name), text)
	}
	must(d.t, os.Mkdir(dir, 0o755))
	files := pathfs.NewPathNodeFs(caseless{pathfs.NewLoopbackFileSystem(backing), backing}, nil)
	connector := nodefs.NewFileSystemConnector(files.Root(), &nodefs.Options{Owner: nil})
	d.host("true").ok() // which makes the files the user's
	server, err := fuse.NewServer(connector.RawFS(), dir, &fuse.MountOptions{DirectMount: true, AllowOther: os.Geteuid() == 0})
	must(d.t, err)
	go server.Serve()
	must(d.t, server.WaitMount())
	d.t.Cleanup(func() { clearMounts(dir) })
	return dir, backing
}

const (
	spellingRules = `--hide .env --hide café --deny-write hooks/ --deny-write Makefile`
	otherSpelling = fails + `cat README
		fails cat .ENV; fails cat $'CAFE\xcc\x81'; fails put HOOKS/x; fails put Hooks/OLD; fails put makeFILE; fails put .Env
		ls -A >/dev/null; exec 3>.a; fails put MAKEfile; exec 3>&-; rm .a; fails put .enV; fails cat .eNv`
	untouchedSpellings = ".env\nReadme\ncafé\nhooks\nold\nSECRET=1"
)

func TestRulesHoldOnAFilesystemThatIgnoresCase(t *testing.T) {
	asEachUser(t, nil, func(d *developer) {
		d.nameTheUser()
		dir, backing := d.caselessDir()
		d.Env = append(d.Env, "script="+otherSpelling)
		d.host(`mkdir ../mnt; cd ` + dir + `
			mirage-mount run ` + spellingRules + ` -- bash -ec "$script"; mirage-mount run --stage ` + spellingRules + ` -- bash -ec "$script"
			mirage-mount mount --daemon ` + spellingRules + ` ../mnt >&2; trap 'mirage-mount unmount ../mnt' EXIT; (cd ../mnt; eval "$script")`,
		).ok().prints("read me\nread me\nread me\n")
		d.bash(backing, "ls -A; ls hooks; cat .env").ok().prints(untouchedSpellings)
	})
}

func TestRulesHoldOnAServerThatIgnoresCase(t *testing.T) {
	t.Parallel()
	testenv.NeedPrograms(t, service.SSHD, "ssh-keygen")
	d := newDeveloper(t, nil)
	dir, backing := d.caselessDir()
	d.bash(d.Root, "ssh-keygen -qt ed25519 -N '' -f key").ok()
	key := filepath.Join(d.Root, "key")
	server, err := service.SSH(d.Root, key, key+".pub")
	must(t, err)
	t.Cleanup(server.Kill)
	host, port, _ := net.SplitHostPort(server.Address)
	self, err := user.Current()
	must(t, err)
	d.write("../known", fmt.Sprintf("[%s]:%s %s", host, port, d.read(key+".pub")))
	d.write("mirage.yaml", fmt.Sprintf(
		"mounts: {./far: {vfs: ssh, config: {host: %s, port: %s, username: %s, root: %s, identity_file: %s, known_hosts: %s/known, ssh_config: none}}}",
		host, port, self.Username, dir, key, d.Root))
	d.run("trust").ok()
	d.inside("cd far\n"+otherSpelling, strings.Fields(spellingRules)...).ok().prints("read me\n")
	d.bash(backing, "ls -A; ls hooks; cat .env").ok().prints(untouchedSpellings)
}

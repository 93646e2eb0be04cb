// Package control serves a live workspace's API on a socket that only its owner can use, and is
// the client through which the management commands reach it.
//
// The sockets lie in the runtime directory, which no workspace can see, as NAME.PID.sock.
package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/api"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

const (
	socketSuffix = ".sock"
	// lastReplyTime bounds how long a client that has stalled keeps the process from ending.
	lastReplyTime = 2 * time.Second
	// arrivalTime is how long calls are held for a screen that is open, but has not found us yet.
	arrivalTime = 10 * time.Second
)

func socketName(workspace string, pid int) string {
	return fmt.Sprintf("%s.%d%s", workspace, pid, socketSuffix)
}

// Serve opens the control socket of a session's workspace, until the result is closed.
func Serve(session *assembly.Session) (io.Closer, error) {
	ws := session.Workspace()
	dirs := ws.Settings().Dirs
	if err := dirs.MakeRuntime(); err != nil {
		return nil, err
	}
	path := filepath.Join(dirs.Runtime, socketName(ws.Name(), os.Getpid()))
	socket, err := serve(path, liveRoutes(session, api.NewHandler(ws)))
	if err != nil {
		return nil, err
	}
	// A short command would be refused, and gone, before the screen next looks for sockets.
	if approverWillCome(dirs, path) {
		go awaitApprover(dirs, path, ws.Asks().Attach())
	}
	return socket, nil
}

// awaitApprover detaches once the screen has had time to attach by itself, or has been closed.
func awaitApprover(dirs state.Dirs, socket string, detach func()) {
	defer detach()
	for deadline := time.Now().Add(arrivalTime); time.Now().Before(deadline) && approverWillCome(dirs, socket); {
		time.Sleep(findEvery)
	}
}

func approverWillCome(dirs state.Dirs, socket string) bool {
	interests := dirs.Approvers()
	if len(interests) == 0 {
		return false
	}
	all, _ := Find(dirs) // then the screen finds none either
	return slices.ContainsFunc(interests, func(interest state.Interest) bool {
		return slices.ContainsFunc(Choose(all, interest), func(c *Client) bool { return c.path == socket })
	})
}

func serve(path string, handler http.Handler) (io.Closer, error) {
	_ = os.Remove(path) // an earlier process with our id may have been killed

	var listener *net.UnixListener
	err := withShortName(path, func(name string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: name})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the control socket: %w", err)
	}
	listener.SetUnlinkOnClose(false)
	requests, endRequests := context.WithCancel(context.Background())
	s := &server{path: path, endRequests: endRequests}
	s.Handler, s.ReadHeaderTimeout = handler, 10*time.Second
	s.BaseContext = func(net.Listener) context.Context { return requests }
	// Nobody can have connected in between: the directory is private.
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close(), s.Close())
	}
	go func() { _ = s.Serve(ownerOnly{listener, os.Geteuid()}) }() // it ends when it is closed
	return s, nil
}

type server struct {
	http.Server
	path        string
	endRequests context.CancelFunc
}

// Close ends streams and lines, and lets the replies that are under way go out. An answer to an ask
// is often what lets the process end, and whoever gave it must hear that it was taken.
func (s *server) Close() error {
	_ = os.Remove(s.path) // a client clears it otherwise
	s.endRequests()
	patience, stop := context.WithTimeout(context.Background(), lastReplyTime)
	defer stop()
	_ = s.Shutdown(patience) // whatever is left is cut off
	return s.Server.Close()
}

// ownerOnly turns away every other user, root too, whatever the socket's mode has become.
type ownerOnly struct {
	*net.UnixListener
	uid int
}

func (l ownerOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if isFrom(conn, l.uid) {
			return conn, nil
		}
		conn.Close()
	}
}

func isFrom(conn *net.UnixConn, uid int) (is bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		peer, err := peerUID(int(fd))
		is = err == nil && peer == uid
	})
	return is && err == nil
}

package control

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/sandbox"
)

// A visit takes the connection over. After the word to go on, the client sends its three streams with one
// byte, then an [Exec], and then the number of each signal. The server sends a visitEnd.
const goOn = "HTTP/1.1 101 Switching Protocols\r\n\r\n"

// An Exec is a program to run in a live sandbox.
type Exec struct {
	Args, Env []string
	Dir       string
	Umask     fs.FileMode
}

// A visitEnd has the status, or why the program did not run.
type visitEnd struct {
	Status  int
	Failure string
}

func serveVisit(w http.ResponseWriter, session *assembly.Session) {
	hijacked, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		answer(w, "", err)
		return
	}
	conn := hijacked.(*net.UnixConn)
	defer conn.Close()
	_ = conn.SetDeadline(time.Time{})
	_, _ = io.WriteString(conn, goOn) // if it fails, so does the read
	streams, err := receiveStreams(conn)
	for _, file := range streams {
		defer file.Close()
	}
	var e Exec
	messages := gob.NewDecoder(conn) // it keeps arguments byte for byte
	if err != nil || messages.Decode(&e) != nil || len(e.Args) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	signals := make(chan syscall.Signal, 8)
	go func() {
		defer cancel()
		for number := 0; messages.Decode(&number) == nil; {
			select {
			case signals <- syscall.Signal(number):
			default: // the program has not started yet
			}
		}
	}()
	var end visitEnd
	end.Status, err = session.Visit(ctx, sandbox.Visit{Args: e.Args, Env: e.Env, Dir: e.Dir, Umask: e.Umask, Stdio: [3]*os.File(streams), Signals: signals})
	if err != nil {
		end = visitEnd{sandbox.StatusOf(err), err.Error()}
	}
	_ = gob.NewEncoder(conn).Encode(end) // a client that has left needs no answer
}

func receiveStreams(conn *net.UnixConn) (streams []*os.File, err error) {
	rights := make([]byte, unix.CmsgSpace(3*4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	parts, err := unix.ParseSocketControlMessage(rights[:n])
	for _, part := range parts {
		fds, _ := unix.ParseUnixRights(&part)
		for _, fd := range fds {
			streams = append(streams, os.NewFile(uintptr(fd), "stream"))
		}
	}
	if len(streams) != 3 {
		err = errors.Join(err, syscall.EBADF)
	}
	return streams, err
}

// Exec runs a program on the given descriptors, and passes the signals on. With an error, the status is a shell's for
// a program that did not start, or else 0.
func (c *Client) Exec(ctx context.Context, e Exec, streams [3]int, signals <-chan os.Signal) (status int, err error) {
	conn, err := c.dial(ctx, "", "")
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/workspaces/%s/live/exec HTTP/1.1\r\nHost: localhost\r\n\r\n", c.Name)
	_ = conn.SetReadDeadline(time.Now().Add(replyTime))
	reply := make([]byte, len(goOn))
	if _, err := io.ReadFull(conn, reply); err != nil || string(reply) != goOn {
		return 0, fmt.Errorf("the workspace %s does not answer: is it suspended, or of an older version?", c.Name)
	}
	_ = conn.SetReadDeadline(time.Time{})
	if _, _, err := conn.(*net.UnixConn).WriteMsgUnix([]byte{0}, unix.UnixRights(streams[:]...), nil); err != nil {
		return 0, err
	}
	messages := gob.NewEncoder(conn)
	if err := messages.Encode(e); err != nil {
		return 0, err
	}
	go func() {
		for caught := range signals {
			_ = messages.Encode(int(caught.(syscall.Signal))) // the read below tells
		}
	}()
	var end visitEnd
	if err := gob.NewDecoder(conn).Decode(&end); err != nil {
		return 0, errors.New("the sandbox has ended")
	}
	if end.Failure != "" {
		return end.Status, errors.New(end.Failure)
	}
	return end.Status, nil
}

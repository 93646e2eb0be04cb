package network

import "net"

// An inboundConn is our end of a connection with the sandbox. Whatever it brings in, its end too, may
// tell of a change to the host's files, so the sandbox first catches up with those.
type inboundConn struct {
	net.Conn // not the TCPConn, whose ReadFrom would write past us
	tcp      *net.TCPConn
	Sandbox
}

func (b *Bridge) inbound(conn net.Conn) *inboundConn {
	return &inboundConn{conn, conn.(*net.TCPConn), b.Sandbox}
}

func (c *inboundConn) Write(p []byte) (int, error) {
	c.CatchUp()
	return c.tcp.Write(p)
}

func (c *inboundConn) CloseWrite() error {
	c.CatchUp()
	return c.tcp.CloseWrite()
}

func (c *inboundConn) Close() error {
	c.CatchUp()
	return c.tcp.Close()
}

func (c *inboundConn) SetLinger(seconds int) error { return c.tcp.SetLinger(seconds) }

// An inboundListener accepts the connections that programs in the sandbox make.
type inboundListener struct {
	net.Listener
	bridge *Bridge
}

func (l inboundListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.bridge.inbound(conn), nil
}

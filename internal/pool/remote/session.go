package remote

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"golang.org/x/crypto/ssh"
)

// A session is a bash on the host that runs one request.
type session struct {
	// ready is closed when the session takes input. It stays open if sshd refuses the session.
	ready   chan struct{}
	channel ssh.Channel
	stdout  *scriptOutput

	// ended is closed when the session is over and the fields below are set.
	ended chan struct{}
	// refused says that sshd had no room, and alone that no other session was taking any.
	refused, alone bool
	exited         bool
	status         int
	stderr         tail
}

func newSession() *session {
	return &session{ready: make(chan struct{}), ended: make(chan struct{})}
}

// serve starts the shell and returns when the channel has closed.
func (s *session) serve(channel ssh.Channel, requests <-chan *ssh.Request) {
	s.channel, s.stdout = channel, &scriptOutput{reader: bufio.NewReader(channel)}
	drained := make(chan struct{})
	go func() {
		_, _ = io.Copy(&s.stderr, channel.Stderr())
		close(drained)
	}()
	if ok, _ := channel.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{commandLine})); !ok {
		s.close()
	}
	close(s.ready)
	for request := range requests {
		switch request.Type {
		case "exit-status":
			var exit struct{ Status uint32 }
			s.exited = ssh.Unmarshal(request.Payload, &exit) == nil
			s.status = int(exit.Status)
		case "exit-signal":
			s.exited, s.status = true, 255 // as ssh reports it
		}
		_ = request.Reply(false, nil)
	}
	<-drained
}

// waitReady returns when the session takes input or has ended.
func (s *session) waitReady(ctx context.Context) (started bool, err error) {
	select {
	case <-s.ready:
		return true, nil
	case <-s.ended:
		return s.channel != nil, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

// close does not wait, since a dead connection can block a write.
func (s *session) close() {
	go func() {
		if started, _ := s.waitReady(context.Background()); started {
			_ = s.channel.Close()
		}
	}()
}

// outcome waits for the end of the session. Call it after stdout has been read to its end.
func (s *session) outcome() error {
	<-s.ended
	stderr := s.stderr.String()
	switch {
	case !s.exited:
		return ErrDropped
	case !s.stdout.started:
		return &startError{said: strings.TrimSpace(s.stdout.banner.String() + "\n" + stderr), status: s.status}
	case s.status == 0:
		return nil
	}
	if _, own, ok := strings.Cut(stderr, startMark+"\n"); ok {
		stderr = own
	}
	return &ExitError{Status: s.status, Stderr: stderr}
}

// A startError says that the login shell or sudo ended before the script began.
type startError struct {
	said   string
	status int
}

func (e *startError) Error() string {
	return fmt.Sprintf("the script did not start (exit status %d): %s", e.status, lastLines(e.said))
}

// scriptOutput reads what a script prints, without what the login shell and sudo print before it.
type scriptOutput struct {
	reader  *bufio.Reader
	started bool
	banner  tail
}

func (o *scriptOutput) Read(p []byte) (int, error) {
	for !o.started {
		line, err := o.reader.ReadString('\n')
		o.started = strings.HasSuffix(line, startMark+"\n")
		if !o.started {
			_, _ = o.banner.Write([]byte(line))
		}
		if err != nil {
			return 0, err
		}
	}
	return o.reader.Read(p)
}

// A tail keeps the end of what is written to it.
type tail struct{ data []byte }

const tailBytes = 64 << 10

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-tailBytes):]
	return len(p), nil
}

func (t *tail) String() string { return string(t.data) }

// lastLines shortens output to what an error message has room for.
func lastLines(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}

package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// A Snapshot is etcd's database at one moment, followed by its SHA-256, as `etcdctl snapshot save` writes it.
type Snapshot struct {
	Size int64

	body     io.Closer
	messages *json.Decoder
	unread   []byte
}

// Snapshot starts one of the master's own member, which needs no quorum.
func (m *Master) Snapshot(ctx context.Context) (*Snapshot, error) {
	body, err := m.callEtcd(ctx, "maintenance/snapshot", etcdRequest{})
	if err != nil {
		return nil, fmt.Errorf("etcd: %w", err)
	}
	s := &Snapshot{body: body, messages: json.NewDecoder(body)}
	remaining, err := s.next()
	if err != nil {
		return nil, errors.Join(err, body.Close())
	}
	s.Size = int64(len(s.unread)) + remaining + sha256.Size
	return s, nil
}

func (s *Snapshot) next() (remaining int64, err error) {
	var message struct {
		Result struct {
			Remaining int64 `json:"remaining_bytes,string"`
			Blob      []byte
		}
		Error *struct{ Message string }
	}
	if err := s.messages.Decode(&message); err != nil {
		return 0, err
	} else if message.Error != nil {
		return 0, errors.New("etcd: " + message.Error.Message)
	}
	s.unread = message.Result.Blob
	return message.Result.Remaining, nil
}

func (s *Snapshot) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		if _, err := s.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// Close ends the stream.
func (s *Snapshot) Close() error { return s.body.Close() }

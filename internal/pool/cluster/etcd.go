package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/pool/facts"
)

// An etcdRequest is one to etcd's JSON gateway, which spares the program a gRPC client.
type etcdRequest struct {
	ID           uint64 `json:"ID,string,omitempty"`
	Linearizable bool   `json:"linearizable,omitempty"`
	TargetID     uint64 `json:"targetID,string,omitempty"`
}

type etcdAnswer struct {
	Members   []facts.Member `json:"members"`
	RaftIndex uint64         `json:"raftIndex,string"`
	Leader    uint64         `json:"leader,string"`
	Header    struct {
		MemberID uint64 `json:"member_id,string"`
	} `json:"header"`
}

const memberList, memberRemove = "cluster/member/list", "cluster/member/remove"

// callEtcd returns the body of a good answer.
func (m *Master) callEtcd(ctx context.Context, call string, request etcdRequest) (io.ReadCloser, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, m.etcdURL+"/v3/"+call, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := m.etcd.RoundTrip(post)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&failure) // the status says enough
	return nil, errors.New(cmp.Or(failure.Message, response.Status))
}

func (m *Master) askEtcd(ctx context.Context, call string, request etcdRequest) (answer etcdAnswer, err error) {
	body, err := m.callEtcd(ctx, call, request)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	err = json.NewDecoder(io.LimitReader(body, 1<<20)).Decode(&answer)
	slices.SortFunc(answer.Members, func(a, b facts.Member) int { return cmp.Compare(a.ID, b.ID) })
	return answer, err
}

// Members fails without a quorum.
func (m *Master) Members(ctx context.Context) ([]facts.Member, error) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	answer, err := m.askEtcd(ctx, memberList, etcdRequest{Linearizable: true})
	return answer.Members, err
}

// RemoveMember tries for a while, since etcd refuses until all others have been in touch for five
// seconds. etcd itself refuses a removal that would cost its quorum.
func (m *Master) RemoveMember(ctx context.Context, id uint64) error {
	return Await(ctx, time.Minute, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, probeLimit)
		defer cancel()
		members, err := m.Members(ctx)
		if err == nil && slices.ContainsFunc(members, func(member facts.Member) bool { return member.ID == id }) {
			_, err = m.askEtcd(ctx, memberRemove, etcdRequest{ID: id})
		}
		if err != nil {
			return fmt.Errorf("etcd: %w", err)
		}
		return nil
	})
}

// HandOverLeadership makes the first of the others that follows it etcd's leader, if this master is the leader.
// etcd does so itself as it stops, but not if it is killed first or its network has gone, and the election that
// then follows holds up every request for a second or more.
func (m *Master) HandOverLeadership(ctx context.Context, others []*Master) error {
	const status, transfer = "maintenance/status", "maintenance/transfer-leadership"
	ask := func(master *Master, call string, request etcdRequest) (etcdAnswer, error) {
		ctx, cancel := context.WithTimeout(ctx, probeLimit/2)
		defer cancel()
		return master.askEtcd(ctx, call, request)
	}
	own, err := ask(m, status, etcdRequest{})
	if err != nil || own.Leader != own.Header.MemberID {
		return err
	}
	for _, other := range others {
		if follower, err := ask(other, status, etcdRequest{}); err == nil && follower.Leader == own.Leader {
			_, err = ask(m, transfer, etcdRequest{TargetID: follower.Header.MemberID})
			return err
		}
	}
	return errors.New("no other member of etcd answers")
}

// cause drops the URL that net/http puts before an error.
func cause(err error) error {
	if wrapped, is := errors.AsType[*url.Error](err); is {
		return wrapped.Err
	}
	return err
}

package gate_test

import (
	"sync"
	"testing"

	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const (
	shardCount = 2
	// testsAtOnce is how many tests may share a cluster at a time.
	testsAtOnce = 3
)

// A shard has a cluster for each way of gating, and a part of the tests. The tests that must be alone come first, one
// at a time and in the order of the source. The others follow together. Shards work side by side, since tests mostly wait.
type shard struct {
	// The one with the webhook offers only what Kubernetes 1.34 does. It has no admission policies, so the controller
	// must choose the webhook there by itself.
	policy, webhook func() *cluster
	// vacated is closed when the last test that has asked to be alone has ended.
	vacated chan struct{}
}

var (
	shardsMu sync.Mutex
	shards   = newShards()
	// askedAlone and askedToShare count the tests of each sort, which go to the shards in turn.
	askedAlone, askedToShare int
)

func newShards() (shards [shardCount]*shard) {
	for i := range shards {
		shards[i] = &shard{
			policy:  sync.OnceValue(func() *cluster { return startCluster("policy", "") }),
			webhook: sync.OnceValue(func() *cluster { return startCluster("webhook", "1.34") }),
			vacated: make(chan struct{}),
		}
		close(shards[i].vacated)
	}
	return shards
}

// alone returns once a test has a shard to itself. It is for tests that change what all namespaces share. Only a
// top-level test may call it, so that all have asked before any begins.
func alone(t *testing.T) *shard {
	shardsMu.Lock()
	s, ended := shards[askedAlone%shardCount], make(chan struct{})
	previous := s.vacated
	s.vacated = ended
	askedAlone++
	shardsMu.Unlock()

	t.Cleanup(func() { close(ended) })
	t.Parallel()
	<-previous
	return s
}

// shared returns a shard once no test needs to be alone on it. The parents of a subtest must be parallel.
func shared(t *testing.T) *shard {
	t.Parallel()
	shardsMu.Lock()
	s := shards[askedToShare%shardCount]
	vacated := s.vacated
	askedToShare++
	shardsMu.Unlock()

	<-vacated
	return s
}

// inBothModes runs a test on each of the shard's clusters.
func (s *shard) inBothModes(t *testing.T, test func(*world)) {
	for mode, cluster := range map[string]func() *cluster{"policy": s.policy, "webhook": s.webhook} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			test(cluster().enter(t))
		})
	}
}

// enter waits until the cluster has room for another test.
func (c *cluster) enter(t *testing.T) *world {
	c.tests <- struct{}{}
	t.Cleanup(func() { <-c.tests })
	return &world{T: verify.T{TB: t}, cluster: c}
}

// inBothModes runs a test with each way of gating, beside other tests.
func inBothModes(t *testing.T, test func(*world)) { shared(t).inBothModes(t, test) }

// aloneInBothModes runs a test with each way of gating, on clusters that it has to itself.
func aloneInBothModes(t *testing.T, test func(*world)) { alone(t).inBothModes(t, test) }

// inPolicyMode is for shares, partitions, taints and extended resources, which Kubernetes 1.34 has only
// as alpha features.
func inPolicyMode(t *testing.T, test func(*world)) { test(shared(t).policy().enter(t)) }

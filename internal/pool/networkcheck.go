package pool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

// cleanUpLimit is for deleting the check's pods, which is also done after an interrupt.
const cleanUpLimit = 30 * time.Second

// checkNetwork takes the Nodes' earlier results away first, so that a check which is cut off is run again.
func (r *runner) checkNetwork(ctx context.Context, check plan.NetworkCheck) error {
	results := map[string]string{}
	for name := range check.Digests {
		results[name] = ""
	}
	if err := r.master().RecordNetworkCheck(ctx, requestLimit, results); err != nil {
		return err
	}
	if err := r.awaitNetworkRollouts(ctx); err != nil {
		return err
	}
	found, err := r.runCheckPods(ctx, check)
	cleanUp := cluster.Await(context.WithoutCancel(ctx), cleanUpLimit, r.master().ClearNetworkCheck)
	if err != nil || cleanUp != nil {
		return errors.Join(err, cleanUp)
	}
	for name, digest := range check.Digests {
		if found.failed.Has(name) {
			results[name] = facts.NetworkCheckFailed
		} else if found.complete {
			results[name] = digest
		}
	}
	if err := r.master().RecordNetworkCheck(ctx, requestLimit, results); err != nil || len(found.failures) == 0 {
		return err
	}
	return errors.New(found.describe(r.plan.Pool))
}

// ErrRestored is among the errors of a restore that has failed only its check. Run again, it would start anew.
var ErrRestored = errors.New("the backup is restored, so do not restore it again: berth pool apply repeats the check and does what is left")

// finishRestore ends a restore whose check has failed. The data is back, and an apply, which can mend
// the network and checks it again, is refused as long as the restore is open.
func (r *runner) finishRestore(ctx context.Context, failure error) error {
	// After a dropped connection the work is planned again, which would start a finished restore anew.
	interrupted := ctx.Err() != nil || errors.Is(failure, remote.ErrDropped)
	if r.plan.Restoring == "" || interrupted {
		return nil
	}
	for _, step := range r.plan.Steps() {
		if step.Action == plan.FinishRestore {
			if err := r.observed(ctx, step); err != nil {
				return err
			}
		}
	}
	return ErrRestored
}

// awaitNetworkRollouts keeps the check from passing on pods that are about to be replaced.
func (r *runner) awaitNetworkRollouts(ctx context.Context) error {
	for _, set := range []struct {
		namespace, name string
		wanted          bool
	}{
		{metav1.NamespaceSystem, "kube-proxy", !r.spec().Kubeadm.SkipKubeProxy},
		{render.FlannelNamespace, render.FlannelDaemonSet, plan.BringsNetwork(r.spec())},
		{render.FlannelNamespace, render.NetworkPolicyName, r.plan.Pool.EnforcesNetworkPolicy},
	} {
		if set.wanted {
			if err := r.master().AwaitRollout(ctx, r.patience(), set.namespace, set.name); err != nil {
				return err
			}
		}
	}
	return nil
}

// runCheckPods starts a server at both ends of each path, and then a client at its start.
func (r *runner) runCheckPods(ctx context.Context, check plan.NetworkCheck) (*networkFindings, error) {
	pool, master, limit := r.plan.Pool, r.master(), r.patience()
	// The pods of an apply that is killed end by themselves.
	lifetime := 3*limit + time.Minute
	found := &networkFindings{failed: sets.New[string]()}
	if err := cluster.Await(ctx, requestLimit, func(ctx context.Context) error {
		if err := master.ClearNetworkCheck(ctx); err != nil {
			return err
		}
		return master.Apply(ctx, render.NetworkCheckObjects()...)
	}); err != nil {
		return nil, err
	}

	pods := map[string]*corev1.Pod{}
	for _, path := range check.Paths {
		for _, name := range []string{path.From, path.To} {
			pods[name] = pool.NetworkCheckServer(r.plan.Nodes[name], lifetime)
		}
	}
	servers, err := master.RunCheckPods(ctx, limit, slices.Collect(maps.Values(pods)))
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		if !cluster.Serves(servers[name]) {
			found.add(podDoesNotStart, fmt.Sprintf("a pod does not start on %s: %s", name, master.WhyNotRunning(ctx, servers[name])), name)
		}
	}
	if len(found.failures) > 0 {
		return found, nil
	}

	withDNS := !r.spec().Kubeadm.SkipCoreDNS
	if withDNS {
		// The clients run in any case, since the cause may be the network between hosts.
		found.coreDNS = master.AwaitCoreDNS(ctx, limit/2)
	}
	clear(pods)
	for _, path := range check.Paths {
		pods[path.From] = pool.NetworkCheckClient(r.plan.Nodes[path.From], servers[path.To].Status.PodIP, withDNS && check.Digests[path.From] != "", lifetime)
	}
	clients, err := master.RunCheckPods(ctx, limit, slices.Collect(maps.Values(pods)))
	if err != nil {
		return nil, err
	}
	for _, path := range check.Paths {
		found.judge(path, clients[path.From], func() string { return master.WhyNotRunning(ctx, clients[path.From]) })
	}
	found.complete = true
	return found, nil
}

// A symptom is a kind of failure, which has advice of its own.
type symptom int

const (
	podDoesNotStart symptom = iota
	peerIsNotReached
	dnsDoesNotAnswer
)

type networkFailure struct {
	symptom symptom
	text    string
}

// networkFindings are what the check's pods have shown.
type networkFindings struct {
	failures []networkFailure
	// failed has the Nodes that a failure concerns. The others have passed if all clients were run.
	failed   sets.Set[string]
	complete bool
	// coreDNS is why that was not ready when the clients started.
	coreDNS error
}

func (f *networkFindings) add(s symptom, text string, nodes ...string) {
	f.failures = append(f.failures, networkFailure{s, text})
	f.failed.Insert(nodes...)
}

func (f *networkFindings) judge(path plan.Path, client *corev1.Pod, whyNotRunning func() string) {
	for _, container := range client.Spec.Containers {
		switch outcome := cluster.OutcomeOf(client, container.Name); {
		case outcome.Succeeded:
		case !outcome.Ran:
			f.add(podDoesNotStart, fmt.Sprintf("a pod on %s has not run to its end: %s", path.From, whyNotRunning()), path.From, path.To)
			return
		case container.Name == render.PeerContainer:
			f.add(peerIsNotReached, fmt.Sprintf("a pod on %s does not reach a pod on %s: %s", path.From, path.To, outcome.LastLine), path.From, path.To)
		default:
			f.add(dnsDoesNotAnswer, fmt.Sprintf("a pod on %s does not reach a pod by its name in DNS: %s", path.From, outcome.LastLine), path.From)
		}
	}
}

// describe lists the first failures, and says what to look at for each symptom.
func (f *networkFindings) describe(pool *render.Pool) string {
	const mostListed = 10
	lines, symptoms := []string{"the pod network does not work:"}, sets.New[symptom]()
	for i, failure := range f.failures {
		symptoms.Insert(failure.symptom)
		if i < mostListed {
			lines = append(lines, "  - "+failure.text)
		}
	}
	if more := len(f.failures) - mostListed; more > 0 {
		lines = append(lines, fmt.Sprintf("  - and %d more; berth pool status names the hosts", more))
	}
	if symptoms.Has(podDoesNotStart) {
		lines = append(lines, "Where a pod does not start, look at journalctl -u kubelet and at /etc/cni/net.d on that host.")
	}
	if symptoms.Has(peerIsNotReached) {
		traffic, logs := "the network plugin's traffic", "the plugin's logs"
		if pool.Spec.Network.Plugin == berth.NetworkFlannel {
			traffic, logs = "the pods' packets", "kubectl logs -n "+render.FlannelNamespace+" -l app=flannel"
			if tunnel := pool.FlannelTraffic(); tunnel != "" {
				traffic = "flannel's " + tunnel
			}
		}
		lines = append(lines, fmt.Sprintf("Look at firewalld, ufw and any firewall between those hosts: they must let %s through, and forward from and to %s. Then see %s.", traffic, pool.Spec.Network.Pods, logs))
	}
	if symptoms.Has(dnsDoesNotAnswer) {
		proxy := "kube-proxy on those hosts (kubectl logs -n kube-system -l k8s-app=kube-proxy)"
		if pool.Spec.Kubeadm.SkipKubeProxy {
			proxy = "what replaces kube-proxy"
		}
		lines = append(lines, fmt.Sprintf("For DNS, look at CoreDNS (kubectl logs -n kube-system -l k8s-app=kube-dns), at %s, and at whether their firewall lets pods reach %s and the API servers.", proxy, pool.Spec.Network.Services))
		if f.coreDNS != nil {
			lines = append(lines, "The wait for CoreDNS had failed "+f.coreDNS.Error())
		}
	}
	return strings.Join(lines, "\n")
}

package framework

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// podOf makes a pod from the insides of its labels, annotations, list of owners and spec.
func podOf(t *testing.T, labels, annotations, owners, spec string) *corev1.Pod {
	t.Helper()
	return parse[corev1.Pod](t, fmt.Sprintf("{metadata: {labels: {%s}, annotations: {%s}, ownerReferences: [%s]}, spec: {%s}}",
		labels, annotations, owners, spec))
}

func controller(apiVersion, kind string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, name: train, uid: u1, controller: true}", apiVersion, kind)
}

func TestMemberOf(t *testing.T) {
	const (
		index0    = `batch.kubernetes.io/job-completion-index: "0", `
		index1    = `batch.kubernetes.io/job-completion-index: "1", `
		size4     = `berth.dev/gang-size: "4", `
		jobSet    = `jobset.sigs.k8s.io/jobset-name: set, jobset.sigs.k8s.io/jobset-uid: u2, jobset.sigs.k8s.io/replicatedjob-name: node, `
		exclusive = `alpha.jobset.sigs.k8s.io/exclusive-topology: rack, `
		lws       = `leaderworkerset.sigs.k8s.io/name: llm, leaderworkerset.sigs.k8s.io/group-index: "3", `
		leader    = lws + `leaderworkerset.sigs.k8s.io/worker-index: "0"`
		mpi       = `training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: train, training.kubeflow.org/job-role: `
		spark     = `sparkoperator.k8s.io/app-name: train, spark-role: `
		kueue     = `kueue.x-k8s.io/pod-group-name: g, `
		count3    = `kueue.x-k8s.io/pod-group-total-count: "3", `
		volcano   = `scheduling.k8s.io/group-name: `
	)
	job, replicaSet := controller("batch/v1", "Job"), controller("apps/v1", "ReplicaSet")
	submitter := func(service string) string {
		return `containers: [{env: [{name: RAY_DASHBOARD_ADDRESS, value: "` + service + `.ml.svc.cluster.local:8265"},
			{name: RAY_JOB_SUBMISSION_ID, value: train-9x2vq}]}]`
	}
	train := func(kind *Kind, role string) *Member { return &Member{Object: Ref{kind, "train", "u1"}, Role: role} }
	set := Ref{JobSet, "set", "u2"}

	for _, c := range []struct {
		name, labels, annotations, owners, spec string
		want                                    *Member
	}{
		{name: "a native group wins over the opt-out", labels: jobSet, annotations: `berth.dev/gang-size: "1"`,
			spec: `schedulingGroup: {podGroupName: g}`, want: &Member{Object: Ref{Kind: NativePodGroup, Name: "g"}, Together: true}},
		{name: "a scheduling group without a name", spec: `schedulingGroup: {}`},
		{name: "the opt-out", labels: jobSet + `berth.dev/gang: g`, annotations: `berth.dev/gang-size: " 1 "`},
		{name: "an empty label", labels: `berth.dev/gang: ""`},
		{name: "the label wins over a framework", labels: jobSet + `berth.dev/gang: g`, annotations: `berth.dev/gang-size: "10000"`,
			want: &Member{Object: Ref{Name: "g"}, Size: MaxSize}},
		{name: "a size for a framework's gang", labels: jobSet, annotations: size4, want: &Member{Object: set, Size: 4}},
		{name: "a size for a controller's pods", annotations: size4, owners: replicaSet,
			want: &Member{Object: Ref{Name: "replicaset/train", UID: "u1"}, Size: 4}},
		{name: "a size in place of Kueue's count", labels: kueue, annotations: size4, want: &Member{Object: Ref{Name: "kueue/g"}, Size: 4}},

		{name: "an Indexed Job", annotations: index1, owners: job, want: train(Job, "")},
		{name: "a Job without indexes", owners: job},
		{name: "a Job of another group", annotations: index1, owners: controller("example.com/v1", "Job")},

		{name: "a JobSet wins over its Job and its PodGroup", labels: jobSet, annotations: index1 + volcano + "g", owners: job,
			want: &Member{Object: set, Role: "node"}},
		{name: "pod 0 under an exclusive topology", labels: jobSet, annotations: index0 + exclusive, want: &Member{Object: set, Role: "node"}},
		{name: "pod 1 under an exclusive topology", labels: jobSet, annotations: index1 + exclusive,
			want: &Member{Object: set, Role: "node/followers"}},
		{name: "pod 1 placed by selector", labels: jobSet, annotations: index1 + exclusive + `alpha.jobset.sigs.k8s.io/node-selector: "true"`,
			want: &Member{Object: set, Role: "node"}},

		{name: "a leader", labels: leader, want: &Member{Object: Ref{Kind: LeaderWorkerSet, Name: "llm"}, Index: "3", Role: "leader"}},
		{name: "a worker", labels: lws + `leaderworkerset.sigs.k8s.io/worker-index: "2"`,
			want: &Member{Object: Ref{Kind: LeaderWorkerSet, Name: "llm"}, Index: "3", Role: "worker"}},
		{name: "a leader without workers", labels: leader, annotations: `leaderworkerset.sigs.k8s.io/size: "1"`},

		{name: "a PyTorchJob", labels: `training.kubeflow.org/replica-type: master, training.kubeflow.org/job-role: master`,
			owners: controller("kubeflow.org/v1", "PyTorchJob"), want: train(PyTorchJob, "master")},
		{name: "an MPIJob v1", labels: `training.kubeflow.org/replica-type: launcher, training.kubeflow.org/job-role: master`,
			owners: controller("kubeflow.org/v1", "MPIJob"), want: train(MPIJobV1, "launcher")},
		{name: "a worker of an MPIJob v2beta1", labels: mpi + "worker", owners: controller("kubeflow.org/v2beta1", "MPIJob"),
			want: train(MPIJobV2, "worker")},
		{name: "a launcher does not take its Job's UID", labels: mpi + "launcher", owners: job,
			want: &Member{Object: Ref{Kind: MPIJobV2, Name: "train"}, Role: "launcher"}},

		{name: "a Ray head", labels: `ray.io/cluster: train, ray.io/node-type: head, ray.io/group: headgroup`,
			owners: controller("ray.io/v1", "RayCluster"), want: train(RayCluster, "head")},
		{name: "a Ray worker", labels: `ray.io/cluster: train, ray.io/node-type: worker, ray.io/group: head`,
			owners: controller("ray.io/v1", "RayCluster"), want: train(RayCluster, "worker/head")},
		{name: "Ray's Redis cleanup", labels: `ray.io/cluster: train, ray.io/node-type: redis-cleanup, ray.io/group: headgroup`, owners: job},
		{name: "a Ray submitter", owners: job, spec: submitter("train-7k2pd-head-svc"),
			want: &Member{Object: Ref{Kind: RayCluster, Name: "train-7k2pd"}, Role: "submitter"}},
		{name: "a submitter to a shared cluster", owners: job, spec: submitter("shared-head-svc")},
		{name: "a submitter to a renamed service", owners: job, spec: submitter("train-dashboard")},

		{name: "a Spark driver", labels: spark + "driver", owners: controller("sparkoperator.k8s.io/v1beta2", "SparkApplication"),
			want: train(SparkApplication, "driver")},
		{name: "a Spark executor", labels: spark + "executor", owners: controller("v1", "Pod"),
			want: &Member{Object: Ref{Kind: SparkApplication, Name: "train"}, Role: "executor"}},
		{name: "Spark without the operator", labels: `spark-role: driver, spark-app-selector: spark-1`},

		{name: "Kueue's label wins over a Job", labels: kueue, annotations: count3 + index1, owners: job,
			want: &Member{Object: Ref{Name: "kueue/g"}, Size: 3}},
		{name: "Kueue's annotation and fast admission", annotations: kueue + count3 + `kueue.x-k8s.io/pod-group-fast-admission: "true"`,
			want: &Member{Object: Ref{Name: "kueue/g"}, Size: 3, SizedByFirst: true}},
		{name: "a Kueue group of one", labels: kueue, annotations: `kueue.x-k8s.io/pod-group-total-count: "1"`},
		{name: "coscheduling", labels: `scheduling.x-k8s.io/pod-group: g`, want: &Member{Object: Ref{Kind: CoschedulingPodGroup, Name: "g"}}},
		{name: "a Volcano group wins over a Job", annotations: index1 + volcano + "podgroup-a", owners: job,
			want: &Member{Object: Ref{Kind: VolcanoPodGroup, Name: "podgroup-a"}}},
		{name: "Volcano's own group for an Indexed Job", annotations: index1 + volcano + "podgroup-u1", owners: job, want: train(Job, "")},
		{name: "Volcano's own group for a ReplicaSet", annotations: volcano + "podgroup-u1", owners: replicaSet,
			want: &Member{Object: Ref{Kind: VolcanoPodGroup, Name: "podgroup-u1"}}},
		{name: "Volcano's own group for pods with a size", annotations: size4 + volcano + "podgroup-u1", owners: replicaSet,
			want: &Member{Object: Ref{Name: "replicaset/train", UID: "u1"}, Size: 4}},
		{name: "a Volcano Job", annotations: volcano + "train-u1, volcano.sh/task-spec: ps",
			owners: controller("batch.volcano.sh/v1alpha1", "Job"), want: train(VolcanoJob, "ps")},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := MemberOf(podOf(t, c.labels, c.annotations, c.owners, c.spec))
			if (got == nil) != (c.want == nil) || got != nil && *got != *c.want {
				t.Fatalf("got %+v, want %+v", got, c.want)
			}
			if got != nil && got.Object.Kind != nil && !slices.Contains(Kinds, got.Object.Kind) {
				t.Errorf("%s is not in Kinds, so nothing would watch it", got.Object.Kind.Resource)
			}
		})
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct{ labels, annotations, want string }{
		{`berth.dev/gang: g`, ``, `berth.dev/gang is "g", but the annotation berth.dev/gang-size is missing`},
		{``, `berth.dev/gang-size: "4"`, `give the gang's pods the label berth.dev/gang`},
		{``, `berth.dev/gang-size: ""`, `berth.dev/gang-size is ""; set it`},
		{`berth.dev/gang: g`, `berth.dev/gang-size: "0"`, `is "0"; set it`},
		{`berth.dev/gang: g`, `berth.dev/gang-size: "-2"`, `is "-2"; set it`},
		{`berth.dev/gang: g`, `berth.dev/gang-size: "2.5"`, `is "2.5"; set it`},
		{`berth.dev/gang: g`, `berth.dev/gang-size: "10001"`, `from 1 to 10000`},
		{`berth.dev/gang: g`, `berth.dev/gang-size: ` + strings.Repeat("é", 5000), `é"...; set it`},
		{`kueue.x-k8s.io/pod-group-name: g`, ``, `kueue.x-k8s.io/pod-group-total-count is missing`},
		{`kueue.x-k8s.io/pod-group-name: g`, `kueue.x-k8s.io/pod-group-total-count: many`, `total-count is "many"`},
	} {
		got := MemberOf(podOf(t, c.labels, c.annotations, "", ""))
		if got == nil || !strings.Contains(got.Mistake, c.want) || len(got.Mistake) > 256 {
			t.Errorf("got %+v, want a short mistake with %q", got, c.want)
		}
	}
}

func TestOrdinaryPodsAllocateNothing(t *testing.T) {
	for _, owner := range []string{"", controller("apps/v1", "ReplicaSet"), controller("batch/v1", "Job")} {
		pod := podOf(t, "app: web", "note: x", owner, "containers: [{env: [{name: PORT, value: http}]}]")
		if allocations := testing.AllocsPerRun(10, func() { MemberOf(pod) }); allocations != 0 {
			t.Errorf("%v allocations for a pod with the owner %q", allocations, owner)
		}
	}
}

package framework

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	kubeflowOperatorLabel    = "training.kubeflow.org/operator-name"
	kubeflowJobNameLabel     = "training.kubeflow.org/job-name"
	kubeflowJobRoleLabel     = "training.kubeflow.org/job-role"
	kubeflowReplicaTypeLabel = "training.kubeflow.org/replica-type"
)

// The kinds of Kubeflow's training operator, and MPIJobV2 of its MPI operator. The two MPIJobs have one CRD name, so a
// cluster serves only one of them.
var (
	PyTorchJob = kubeflowKind("PyTorchJob", "v1", "pytorchjobs")
	TFJob      = kubeflowKind("TFJob", "v1", "tfjobs")
	XGBoostJob = kubeflowKind("XGBoostJob", "v1", "xgboostjobs")
	PaddleJob  = kubeflowKind("PaddleJob", "v1", "paddlejobs")
	JAXJob     = kubeflowKind("JAXJob", "v1", "jaxjobs")
	MPIJobV1   = kubeflowKind("MPIJob", "v1", "mpijobs")
	MPIJobV2   = kubeflowKind("MPIJob", "v2beta1", "mpijobs")
)

var trainingOperatorKinds = []*Kind{PyTorchJob, TFJob, XGBoostJob, PaddleJob, JAXJob, MPIJobV1}

func kubeflowKind(name, version, plural string) *Kind {
	return &Kind{
		Name: name, Resource: resourceOf("kubeflow.org", version, plural),
		SuspendField: []string{"spec", "runPolicy", "suspend"}, Read: reader(readKubeflowJob),
	}
}

func kubeflowMember(pod *corev1.Pod) *Member {
	role := pod.Labels[kubeflowReplicaTypeLabel]
	if role == "" {
		return nil
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	for _, kind := range trainingOperatorKinds {
		if kind.matches(owner) {
			return &Member{Object: kind.named(owner.Name, pod), Role: strings.ToLower(role)}
		}
	}
	return nil
}

// mpiMember goes by labels, because the launcher's pod belongs to a Job that the MPIJob owns.
func mpiMember(pod *corev1.Pod) *Member {
	name := pod.Labels[kubeflowJobNameLabel]
	if name == "" || pod.Labels[kubeflowOperatorLabel] != "mpi-operator" {
		return nil
	}
	return &Member{Object: MPIJobV2.named(name, pod), Role: pod.Labels[kubeflowJobRoleLabel]}
}

type replicaSpecs map[string]*struct {
	Replicas      *int64                 `json:"replicas"`
	RestartPolicy string                 `json:"restartPolicy"`
	Template      corev1.PodTemplateSpec `json:"template"`
}

// kubeflowJob is any of the kinds, each of which has its own name for the same map of replicas.
type kubeflowJob struct {
	Spec struct {
		PyTorch replicaSpecs `json:"pytorchReplicaSpecs"`
		TF      replicaSpecs `json:"tfReplicaSpecs"`
		XGBoost replicaSpecs `json:"xgbReplicaSpecs"`
		Paddle  replicaSpecs `json:"paddleReplicaSpecs"`
		JAX     replicaSpecs `json:"jaxReplicaSpecs"`
		MPI     replicaSpecs `json:"mpiReplicaSpecs"`

		RunPolicy struct {
			Suspend          bool `json:"suspend"`
			SchedulingPolicy struct {
				MinAvailable *int64 `json:"minAvailable"`
			} `json:"schedulingPolicy"`
		} `json:"runPolicy"`
		ElasticPolicy struct {
			MinReplicas *int64 `json:"minReplicas"`
		} `json:"elasticPolicy"`
		EnableDynamicWorker    bool   `json:"enableDynamicWorker"`
		LauncherCreationPolicy string `json:"launcherCreationPolicy"`
	} `json:"spec"`
	Status struct {
		Conditions      []condition `json:"conditions"`
		ReplicaStatuses map[string]struct {
			Succeeded int64 `json:"succeeded"`
			Failed    int64 `json:"failed"`
		} `json:"replicaStatuses"`
	} `json:"status"`
}

// kubeflowRank orders the roles by how little a job can do without them. Any role that is not listed leads the job.
var kubeflowRank = map[string]int{"ps": 1, "worker": 2, "evaluator": 3}

func readKubeflowJob(job *kubeflowJob) Spec {
	spec := &job.Spec
	all := replicaSpecs{}
	for _, specs := range []replicaSpecs{spec.PyTorch, spec.TF, spec.XGBoost, spec.Paddle, spec.JAX, spec.MPI} {
		maps.Copy(all, specs)
	}
	launcherIsLast := spec.LauncherCreationPolicy != "" && spec.LauncherCreationPolicy != "AtStartup"

	var sets []podSet
	for _, key := range slices.Sorted(maps.Keys(all)) {
		replicas := all[key]
		if replicas == nil {
			continue
		}
		set := podSet{name: strings.ToLower(key), min: countOr(replicas.Replicas, 1), template: &replicas.Template}
		switch {
		case set.name == "launcher":
			// Both operators make one launcher, whatever its replicas say.
			set.min, set.later = 1, launcherIsLast
		case set.name == "worker" && spec.MPI != nil:
			set.min = countOr(replicas.Replicas, 0)
		case set.name == "worker" && spec.EnableDynamicWorker && cmp.Or(replicas.RestartPolicy, "Never") == "Never":
			// Only here does a job go on beside a failed pod that is not replaced.
			status := job.Status.ReplicaStatuses[key]
			set.done = clamp(status.Succeeded) + clamp(status.Failed)
		}
		sets = append(sets, set)
	}
	slices.SortStableFunc(sets, func(a, b podSet) int { return kubeflowRank[a.name] - kubeflowRank[b.name] })
	scaledToZero := wantsNoPods(sets)

	for i := range sets {
		if sets[i].name == "worker" {
			sets[i].min = min(sets[i].min, countOr(spec.ElasticPolicy.MinReplicas, sets[i].min))
		}
	}
	// A launcher that comes last waits for every worker, so such a job cannot start with fewer.
	if minAvailable := spec.RunPolicy.SchedulingPolicy.MinAvailable; minAvailable != nil && !launcherIsLast {
		lowerTo(clamp(*minAvailable), sets)
	}
	return Spec{
		Roles:     rolesOf(sets...),
		Suspended: spec.RunPolicy.Suspend,
		Finished:  scaledToZero || anyTrue(job.Status.Conditions, "Succeeded", "Failed"),
	}
}

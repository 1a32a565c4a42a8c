package framework

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	rayClusterLabel  = "ray.io/cluster"
	rayNodeTypeLabel = "ray.io/node-type"
	rayGroupLabel    = "ray.io/group"

	// rayWorkerPrefix keeps the role of a worker group apart from the head and the submitter, whatever it is called.
	rayWorkerPrefix = "worker/"
)

var (
	// RayCluster is the kind of KubeRay's clusters, those of RayJobs and RayServices included.
	RayCluster = &Kind{
		Name: "RayCluster", Resource: resourceOf("ray.io", "v1", "rayclusters"),
		SuspendField: specSuspend, Read: reader(readRayCluster),
	}
	// RayJob is the kind of KubeRay's jobs. It has no SuspendField, because KubeRay takes a suspended RayJob for invalid
	// unless it sets shutdownAfterJobFinishes.
	RayJob = &Kind{Name: "RayJob", Resource: resourceOf("ray.io", "v1", "rayjobs"), Read: reader(readRayJob)}
)

func rayMember(pod *corev1.Pod) *Member {
	name := pod.Labels[rayClusterLabel]
	if name == "" {
		return nil
	}
	switch pod.Labels[rayNodeTypeLabel] {
	case "head":
		return &Member{Object: RayCluster.named(name, pod), Role: "head"}
	case "worker":
		return &Member{Object: RayCluster.named(name, pod), Role: rayWorkerPrefix + pod.Labels[rayGroupLabel]}
	}
	// The pod that cleans Redis after a cluster is deleted has the cluster's label too.
	return nil
}

// raySubmitterMember finds a submitter's cluster in the address that KubeRay gives it, since none of its labels names the
// cluster. The address is CLUSTER-head-svc.NAMESPACE.svc.DOMAIN:PORT.
func raySubmitterMember(pod *corev1.Pod) *Member {
	owner := metav1.GetControllerOfNoCopy(pod)
	if !Job.matches(owner) || len(pod.Spec.Containers) == 0 {
		return nil
	}
	var address, submission string
	for _, variable := range pod.Spec.Containers[0].Env {
		switch variable.Name {
		case "RAY_DASHBOARD_ADDRESS":
			address = variable.Value
		case "RAY_JOB_SUBMISSION_ID":
			submission = variable.Value
		}
	}
	service, _, _ := strings.Cut(address, ".")
	cluster, isHead := strings.CutSuffix(service, "-head-svc")
	// The Job has the name of its RayJob, and so does the start of the RayJob's own cluster. Any other cluster is shared.
	if submission == "" || !isHead || !strings.HasPrefix(cluster, owner.Name+"-") {
		return nil
	}
	return &Member{Object: Ref{Kind: RayCluster, Name: cluster}, Role: "submitter"}
}

type rayCluster struct {
	Spec rayClusterSpec `json:"spec"`
}

type rayClusterSpec struct {
	Suspend     bool `json:"suspend"`
	Autoscaling bool `json:"enableInTreeAutoscaling"`
	Head        struct {
		Template corev1.PodTemplateSpec `json:"template"`
		Service  struct {
			Metadata struct {
				Name string `json:"name"`
			} `json:"metadata"`
		} `json:"headService"`
	} `json:"headGroupSpec"`
	Workers []struct {
		Name        string                 `json:"groupName"`
		Suspend     bool                   `json:"suspend"`
		Replicas    int64                  `json:"replicas"`
		MinReplicas int64                  `json:"minReplicas"`
		MaxReplicas *int64                 `json:"maxReplicas"`
		NumOfHosts  *int64                 `json:"numOfHosts"`
		Template    corev1.PodTemplateSpec `json:"template"`
	} `json:"workerGroupSpecs"`
}

func readRayCluster(cluster *rayCluster) Spec {
	sets := []podSet{{name: "head", min: 1, template: &cluster.Spec.Head.Template}}
	for _, group := range cluster.Spec.Workers {
		if group.Suspend {
			continue
		}
		replicas := clamp(group.MinReplicas)
		if !cluster.Spec.Autoscaling {
			replicas = max(replicas, clamp(group.Replicas))
		}
		replicas = min(replicas, countOr(group.MaxReplicas, replicas))
		sets = append(sets, podSet{name: rayWorkerPrefix + group.Name, min: replicas * countOr(group.NumOfHosts, 1), template: &group.Template})
	}
	return Spec{Roles: rolesOf(sets...), Suspended: cluster.Spec.Suspend}
}

type rayJob struct {
	Spec struct {
		Suspend         bool                    `json:"suspend"`
		ShutdownAfter   bool                    `json:"shutdownAfterJobFinishes"`
		SubmissionMode  string                  `json:"submissionMode"`
		Submitter       *corev1.PodTemplateSpec `json:"submitterPodTemplate"`
		ClusterSelector map[string]string       `json:"clusterSelector"`
		Cluster         rayClusterSpec          `json:"rayClusterSpec"`
	} `json:"spec"`
	Status struct {
		Deployment string `json:"jobDeploymentStatus"`
	} `json:"status"`
}

func readRayJob(job *rayJob) Spec {
	ended := slices.Contains([]string{"Complete", "Failed", "ValidationFailed"}, job.Status.Deployment)
	// Without shutdownAfterJobFinishes the cluster outlives the job, and still replaces its pods.
	spec := Spec{Suspended: job.Spec.Suspend, Finished: ended && job.Spec.ShutdownAfter}

	hasSubmitter := !ended && cmp.Or(job.Spec.SubmissionMode, "K8sJobMode") == "K8sJobMode"
	// Room that is kept for a submitter is wasted if raySubmitterMember cannot tell its cluster.
	recognizable := len(job.Spec.ClusterSelector) == 0 && job.Spec.Cluster.Head.Service.Metadata.Name == ""
	if hasSubmitter && recognizable {
		spec.ExtraRoles = rolesOf(podSet{name: "submitter", min: 1, later: true, template: cmp.Or(job.Spec.Submitter, defaultRaySubmitter())})
	}
	return spec
}

// defaultRaySubmitter has the resources that KubeRay gives a submitter without a template.
func defaultRaySubmitter() *corev1.PodTemplateSpec {
	return &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{{Name: "ray-job-submitter", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("200Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")},
		}}},
	}}
}

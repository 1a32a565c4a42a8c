package framework

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	sparkAppLabel  = "sparkoperator.k8s.io/app-name"
	sparkRoleLabel = "spark-role"
)

// SparkApplication is the kind of the applications of Kubeflow's Spark operator.
var SparkApplication = &Kind{
	Name: "SparkApplication", Resource: resourceOf("sparkoperator.k8s.io", "v1beta2", "sparkapplications"),
	SuspendField: specSuspend, Read: reader(readSparkApplication),
}

func sparkMember(pod *corev1.Pod) *Member {
	name, role := pod.Labels[sparkAppLabel], pod.Labels[sparkRoleLabel]
	if name == "" || role != "driver" && role != "executor" {
		return nil
	}
	return &Member{Object: SparkApplication.named(name, pod), Role: role}
}

type sparkApplication struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Suspend              bool              `json:"suspend"`
		Type                 string            `json:"type"`
		Mode                 string            `json:"mode"`
		Conf                 map[string]string `json:"sparkConf"`
		MemoryOverheadFactor string            `json:"memoryOverheadFactor"`
		NodeSelector         map[string]string `json:"nodeSelector"`
		Driver               sparkPod          `json:"driver"`
		Executor             sparkPod          `json:"executor"`
		DynamicAllocation    struct {
			Enabled      bool   `json:"enabled"`
			MinExecutors *int64 `json:"minExecutors"`
		} `json:"dynamicAllocation"`
	} `json:"spec"`
	Status struct {
		Application struct {
			State string `json:"state"`
		} `json:"applicationState"`
	} `json:"status"`
}

type sparkPod struct {
	Template          corev1.PodTemplateSpec `json:"template"`
	Labels            map[string]string      `json:"labels"`
	Annotations       map[string]string      `json:"annotations"`
	Instances         *int64                 `json:"instances"`
	Cores             *int64                 `json:"cores"`
	CoreRequest       string                 `json:"coreRequest"`
	CoreLimit         string                 `json:"coreLimit"`
	Memory            string                 `json:"memory"`
	MemoryLimit       string                 `json:"memoryLimit"`
	MemoryOverhead    string                 `json:"memoryOverhead"`
	PriorityClassName string                 `json:"priorityClassName"`
	NodeSelector      map[string]string      `json:"nodeSelector"`
	Affinity          *corev1.Affinity       `json:"affinity"`
	Tolerations       []corev1.Toleration    `json:"tolerations"`
	Sidecars          []corev1.Container     `json:"sidecars"`
	InitContainers    []corev1.Container     `json:"initContainers"`
	GPU               struct {
		Name     string `json:"name"`
		Quantity int64  `json:"quantity"`
	} `json:"gpu"`
}

func readSparkApplication(app *sparkApplication) Spec {
	var sets []podSet
	// In the client modes Spark makes no pod for the driver.
	if cmp.Or(app.Spec.Mode, "cluster") == "cluster" {
		sets = append(sets, podSet{name: "driver", min: 1, template: app.template("driver", &app.Spec.Driver)})
	}
	// If a setting cannot be read, no room is kept for executors. The driver then starts, and Spark reports the setting.
	if executor := app.template("executor", &app.Spec.Executor); app.addExecutorResources(&executor.Spec) {
		sets = append(sets, podSet{name: "executor", min: app.minExecutors(), later: true, template: executor})
	}
	state := app.Status.Application.State
	return Spec{Roles: rolesOf(sets...), Suspended: app.Spec.Suspend, Finished: state == "COMPLETED" || state == "FAILED"}
}

// setting returns one of Spark's settings. The operator passes its own fields after sparkConf, so they win.
func (app *sparkApplication) setting(field, key, absent string) string {
	return strings.TrimSpace(cmp.Or(field, app.Spec.Conf[key], absent))
}

func formatCount(n *int64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(*n, 10)
}

func (app *sparkApplication) minExecutors() int {
	text := app.setting(formatCount(app.Spec.Executor.Instances), "spark.executor.instances", "1")
	if dynamic := app.Spec.DynamicAllocation; dynamic.Enabled {
		text = app.setting(formatCount(dynamic.MinExecutors), "spark.dynamicAllocation.minExecutors", "0")
	} else if strings.EqualFold(app.setting("", "spark.dynamicAllocation.enabled", ""), "true") {
		text = app.setting("", "spark.dynamicAllocation.minExecutors", "0")
	}
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0
	}
	return clamp(count)
}

// template returns a role's template with the labels, annotations and choice of nodes that its pods get from elsewhere in the application.
func (app *sparkApplication) template(role string, pod *sparkPod) *corev1.PodTemplateSpec {
	template := &pod.Template
	template.Labels = merge(template.Labels, app.confUnder("spark.kubernetes."+role+".label."), app.Metadata.Labels, pod.Labels)
	template.Annotations = merge(template.Annotations, app.confUnder("spark.kubernetes."+role+".annotation."), pod.Annotations)
	spec := &template.Spec
	spec.NodeSelector = merge(spec.NodeSelector, app.confUnder("spark.kubernetes.node.selector."), app.Spec.NodeSelector,
		app.confUnder("spark.kubernetes."+role+".node.selector."), pod.NodeSelector)
	spec.Affinity, spec.Tolerations = cmp.Or(pod.Affinity, spec.Affinity), append(spec.Tolerations, pod.Tolerations...)
	return template
}

// confUnder returns the settings that start with a prefix, by the rest of their keys.
func (app *sparkApplication) confUnder(prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range app.Spec.Conf {
		if rest, cut := strings.CutPrefix(key, prefix); cut {
			found[rest] = value
		}
	}
	return found
}

func merge(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

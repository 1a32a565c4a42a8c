package framework

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	sparkExecutorContainer = "spark-kubernetes-executor"

	// mostMiB is more memory than any pod has, and little enough that a sum of a few such sizes fits in bytes.
	mostMiB = 1 << 40
)

// addExecutorResources gives an executor's template what Spark and the operator's webhook give its pods. It reports
// whether every setting could be read.
func (app *sparkApplication) addExecutorResources(pod *corev1.PodSpec) bool {
	executor := &app.Spec.Executor
	memory, valid := app.executorMiB()
	memoryLimit := memory
	if valid && executor.MemoryLimit != "" {
		memoryLimit, valid = parseMiB(executor.MemoryLimit, "b")
	}
	if !valid {
		return false
	}

	cores := app.setting(formatCount(executor.Cores), "spark.executor.cores", "1")
	requests := map[string]string{
		"cpu":    app.setting(executor.CoreRequest, "spark.kubernetes.executor.request.cores", cores),
		"memory": strconv.FormatInt(memory, 10) + "Mi",
	}
	limits := map[string]string{"memory": strconv.FormatInt(memoryLimit, 10) + "Mi"}
	if limit := app.setting(executor.CoreLimit, "spark.kubernetes.executor.limit.cores", ""); limit != "" {
		limits["cpu"] = limit
	}
	custom := app.confUnder("spark.executor.resource.")
	for key, amount := range custom {
		if name, isAmount := strings.CutSuffix(key, ".amount"); isAmount && custom[name+".vendor"] != "" {
			limits[custom[name+".vendor"]+"/"+name] = strings.TrimSpace(amount)
		}
	}
	if gpu := executor.GPU; gpu.Name != "" && gpu.Quantity > 0 {
		limits[gpu.Name] = formatCount(&gpu.Quantity)
	}

	if len(pod.Containers) == 0 {
		pod.Containers = []corev1.Container{{Name: sparkExecutorContainer}}
	}
	// Spark takes the first container if none has the executor's name.
	main := max(0, slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == sparkExecutorContainer }))
	pod.Containers = append(pod.Containers, executor.Sidecars...)
	pod.InitContainers = append(pod.InitContainers, executor.InitContainers...)
	pod.PriorityClassName = cmp.Or(executor.PriorityClassName, pod.PriorityClassName)
	resources := &pod.Containers[main].Resources
	return setQuantities(&resources.Requests, requests) && setQuantities(&resources.Limits, limits)
}

// plainQuantity leaves out exponents, with which a short text can stand for a number that takes minutes to compute.
var plainQuantity = regexp.MustCompile(`^[0-9.]{1,20}(m|Mi)?$`)

func setQuantities(list *corev1.ResourceList, texts map[string]string) bool {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	for name, text := range texts {
		if !plainQuantity.MatchString(text) {
			return false
		}
		quantity, err := resource.ParseQuantity(text)
		if err != nil {
			return false
		}
		(*list)[corev1.ResourceName(name)] = quantity
	}
	return true
}

// executorMiB adds up an executor's heap, its overhead, its memory off the heap, and that of its Python workers.
func (app *sparkApplication) executorMiB() (total int64, valid bool) {
	valid = true
	size := func(text, unit string) int64 {
		mebibytes, ok := parseMiB(text, unit)
		valid = valid && ok
		return mebibytes
	}

	heap := size(app.setting(app.Spec.Executor.Memory, "spark.executor.memory", "1g"), "m")
	total = heap
	if overhead := app.setting(app.Spec.Executor.MemoryOverhead, "spark.executor.memoryOverhead", ""); overhead != "" {
		total += size(overhead, "m")
	} else {
		factor, err := strconv.ParseFloat(app.overheadFactor(), 64)
		overhead := factor * float64(heap)
		if err != nil || !(overhead >= 0 && overhead <= mostMiB) {
			return 0, false
		}
		total += max(int64(overhead), size(app.setting("", "spark.executor.minMemoryOverhead", "384m"), "m"))
	}
	if strings.EqualFold(app.setting("", "spark.memory.offHeap.enabled", ""), "true") {
		total += size(app.setting("", "spark.memory.offHeap.size", "0"), "b")
	}
	if app.Spec.Type == "Python" {
		total += size(app.setting("", "spark.executor.pyspark.memory", "0"), "m")
	}
	return total, valid
}

func (app *sparkApplication) overheadFactor() string {
	factor := "0.1"
	if app.Spec.Type == "Python" || app.Spec.Type == "R" {
		factor = "0.4"
	}
	factor = app.setting(app.Spec.MemoryOverheadFactor, "spark.kubernetes.memoryOverheadFactor", factor)
	return app.setting("", "spark.executor.memoryOverheadFactor", factor)
}

var javaSize = regexp.MustCompile(`^([0-9]+)(?:(b)|([kmgtp])i?b?)?$`)

// parseMiB reads a size as Java writes it, such as 512m or 4g, and rounds it down to MiB. A bare number has the given unit.
func parseMiB(text, unit string) (mebibytes int64, valid bool) {
	match := javaSize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, false
	}
	number, err := strconv.ParseInt(match[1], 10, 64)
	shift := 10 * strings.Index("bkmgtp", cmp.Or(match[2], match[3], unit))
	if err != nil || number > mostMiB<<20>>shift {
		return 0, false
	}
	return number << shift >> 20, true
}

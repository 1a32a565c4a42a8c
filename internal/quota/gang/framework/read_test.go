package framework

import (
	"strings"
	"testing"
)

const optOut = `{metadata: {annotations: {berth.dev/gang-size: "1"}}}`

func TestReadOfBadAndEmptyObjects(t *testing.T) {
	for _, kind := range Kinds {
		if kind == Job {
			continue
		}
		_, err := kind.Read(object(t, `{metadata: {namespace: ml, name: train}, spec: text}`))
		if err == nil || !strings.Contains(err.Error(), "ml/train") {
			t.Errorf("%s: got %v, want an error that names the object", kind.Resource, err)
		}
		pods := 0
		for _, role := range read(t, kind, `{}`).Roles {
			if role.Later == nil {
				pods += role.Min
			}
		}
		if pods > 1 {
			t.Errorf("%s: an empty object waits for %d pods", kind.Resource, pods)
		}
	}
}

func TestReadJob(t *testing.T) {
	const indexed = `completionMode: Indexed, completions: 8, parallelism: 8`
	checkSpecs(t, Job, []specCase{
		{"a sweep", `spec: {` + indexed + `}`, "=8 sweep"},
		{"a subdomain", `spec: {` + indexed + `, template: {spec: {subdomain: s}}}`, "=8"},
		{"ended indexes", `{spec: {` + indexed + `}, status: {succeeded: 2, failed: 9, failedIndexes: "1,3-5"}}`, "=8,done=6 sweep"},
		{"bad indexes", `{spec: {` + indexed + `}, status: {failedIndexes: "x,5-3,-1,2"}}`, "=8,done=1 sweep"},
		{"too large", `spec: {completionMode: Indexed, completions: 99999, parallelism: 99999}`, "=10001 sweep"},
		{"sizes that differ above the limit", `spec: {completionMode: Indexed, completions: 99999, parallelism: 20000}`, ""},
		{"one pod", `spec: {completionMode: Indexed, completions: 1, parallelism: 1}`, ""},
		{"not indexed", `spec: {completions: 8, parallelism: 8, suspend: true}`, "suspended"},
		{"opted out", `spec: {` + indexed + `, template: ` + optOut + `}`, ""},
		{"scaled to zero", `spec: {parallelism: 0}`, "finished"},
		{"about to fail", `status: {conditions: [{type: FailureTarget, status: "True"}]}`, "finished"},
		{"about to succeed", `status: {conditions: [{type: SuccessCriteriaMet, status: "True"}]}`, "finished"},
		{"a false condition", `status: {conditions: [{type: Failed, status: "False"}]}`, ""},
	})
}

func TestReadPodGroups(t *testing.T) {
	checkSpecs(t, NativePodGroup, []specCase{
		{"gang", `spec: {schedulingPolicy: {gang: {minCount: 4}}}`, "=4"},
		{"basic", `spec: {schedulingPolicy: {basic: {}}}`, "=1"},
	})
	checkSpecs(t, CoschedulingPodGroup, []specCase{{"coscheduling", `spec: {minMember: 3}`, "=3"}, {"negative", `spec: {minMember: -3}`, "=1"}})
	checkSpecs(t, VolcanoPodGroup, []specCase{{"beyond 32 bits", `spec: {minMember: 4294967298}`, "=10001"}})
}

func TestReadVolcanoJob(t *testing.T) {
	const tasks = `tasks: [{name: master, replicas: 1, dependsOn: {name: [worker]}}, {name: worker, replicas: 4}]`
	checkSpecs(t, VolcanoJob, []specCase{
		{"dependsOn", `spec: {minAvailable: 5, ` + tasks + `}`, "worker=4 master=1,later"},
		{"the job's minimum", `spec: {minAvailable: 3, ` + tasks + `}`, "worker=3 master=0,later"},
		{"the tasks' minimums", `spec: {tasks: [{name: a, replicas: 4, minAvailable: 2}, {name: b, replicas: 1, minAvailable: 9}]}`, "a=2 b=1"},
		{"ended pods", `{spec: {` + tasks + `}, status: {taskStatusCount: {worker: {phase: {Failed: 1, Succeeded: 1, Running: 2}}}}}`,
			"worker=4,done=2 master=1,later"},
		{"aborted", `status: {state: {phase: Aborted}}`, "suspended"},
		{"completed", `status: {state: {phase: Completed}}`, "finished"},
	})
}

func TestReadJobSet(t *testing.T) {
	const (
		fourPods  = `template: {spec: {parallelism: 4, completions: 4}}`
		exclusive = `alpha.jobset.sigs.k8s.io/exclusive-topology: rack`
	)
	jobs := func(list string) string { return "spec: {replicatedJobs: [" + list + "]}" }
	checkSpecs(t, JobSet, []specCase{
		{"sizes", jobs(`{name: a}, {name: b, replicas: 3, ` + fourPods + `}, {name: c, template: {spec: {parallelism: 4, completions: 2}}},
			{name: d, template: {spec: {completions: 5}}}, {name: e, template: {spec: {parallelism: 3}}}`), "a=1 b=12 c=2 d=1 e=3"},
		{"bad counts", jobs(`{name: a, replicas: 2147483647, template: {spec: {parallelism: 2147483647}}},
			{name: b, replicas: -2, template: {spec: {parallelism: -2}}}`), "a=10001 b=0"},
		{"Jobs that succeeded", `{` + jobs(`{name: a, replicas: 3, `+fourPods+`}`) +
			`, status: {replicatedJobsStatus: [{name: a, succeeded: 2}]}}`, "a=12,done=8"},
		{"in order", `spec: {startupPolicy: {startupPolicyOrder: InOrder}, replicatedJobs: [{name: a, replicas: 0}, {name: b}, {name: c}]}`,
			"a=0 b=1 c=1,later"},
		{"a TrainJob's chain", jobs(`{name: data}, {name: model},
			{name: node, ` + fourPods + `, dependsOn: [{name: data, status: Complete}, {name: model, status: Complete}]},
			{name: launcher, dependsOn: [{name: node, status: Ready}]}, {name: export, dependsOn: [{name: launcher, status: Complete}]}`),
			"data=1 model=1 node=4,stage=1 launcher=1,stage=1,later export=1,stage=2"},
		{"branches", jobs(`{name: a}, {name: b}, {name: c, dependsOn: [{name: a, status: Complete}]},
			{name: d, dependsOn: [{name: b, status: Complete}]}, {name: e, dependsOn: [{name: a, status: Complete}]}`),
			"a=1 b=1 c=1,stage=1 d=1,stage=2 e=1,stage=1"},
		{"ready in an earlier stage", jobs(`{name: a}, {name: b}, {name: c, dependsOn: [{name: a, status: Ready}, {name: b, status: Complete}]}`),
			"a=1 b=1 c=1,stage=1"},
		{"a cycle", jobs(`{name: a}, {name: b, dependsOn: [{name: c, status: Ready}]}, {name: c, dependsOn: [{name: b, status: Ready}]}`),
			"a=1 b=1,stage=1 c=1,stage=1,later"},
		{"an exclusive topology", `{metadata: {annotations: {` + exclusive + `}}, ` +
			jobs(`{name: a, replicas: 2, `+fourPods+`}, {name: b}`) + `}`,
			"a=2 a/followers=6,later b=1"},
		{"an exclusive topology for one Job", jobs(`{name: a, template: {metadata: {annotations: {` + exclusive + `}}, spec: {parallelism: 4}}},
			{name: b, ` + fourPods + `}`), "a=1 a/followers=3,later b=4"},
		{"placed by selector", `{metadata: {annotations: {` + exclusive + `, alpha.jobset.sigs.k8s.io/node-selector: "true"}}, ` +
			jobs(`{name: a, `+fourPods+`}`) + `}`, "a=4"},
		{"roles that leave", jobs(`{name: a, template: {spec: {template: ` + optOut + `}}},
			{name: b, template: {spec: {template: {metadata: {labels: {berth.dev/gang: g}}}}}},
			{name: c, template: {spec: {template: {spec: {schedulingGroup: {podGroupName: g}}}}}},
			{name: d, template: {spec: {scheduling: {}}}},
			{name: e, template: {spec: {template: {metadata: {labels: {berth.dev/gang: ""}}}}}}`), "e=1"},
		{"suspended", `spec: {suspend: true, replicatedJobs: [{name: a}]}`, "a=1 suspended"},
		{"completed", `{` + jobs(`{name: a}`) + `, status: {conditions: [{type: Completed, status: "True"}]}}`, "a=1 finished"},
		{"scaled to zero", jobs(`{name: a, replicas: 0}`), "a=0 finished"},
	})
	checkSpecs(t, TrainJob, []specCase{
		{"a suspended TrainJob", `{spec: {suspend: true}, status: {conditions: [{type: Failed, status: "False"}]}}`, "suspended"},
		{"a complete TrainJob", `status: {conditions: [{type: Complete, status: "True"}]}`, "finished"},
	})
}

func TestReadLeaderWorkerSet(t *testing.T) {
	checkSpecs(t, LeaderWorkerSet, []specCase{
		{"workers are never awaited", `spec: {replicas: 20000, startupPolicy: LeaderCreated, leaderWorkerTemplate: {size: 4}}`,
			"leader=1 worker=3,later indexes=20000"},
		{"defaults", `spec: {}`, "leader=1 worker=0,later indexes=1"},
		{"scaled to zero", `spec: {replicas: 0, leaderWorkerTemplate: {size: -4}}`, "leader=1 worker=0,later finished"},
		{"one template that opts out", `spec: {leaderWorkerTemplate: {size: 4, workerTemplate: ` + optOut + `}}`, "indexes=1"},
		{"a leader that opts out", `spec: {leaderWorkerTemplate: {size: 4, leaderTemplate: ` + optOut + `}}`, "worker=3,later indexes=1"},
	})
}

func TestReadKubeflow(t *testing.T) {
	const torch = `pytorchReplicaSpecs: {Master: {}, Worker: {replicas: 6}}`
	checkSpecs(t, PyTorchJob, []specCase{
		{"suspended", `spec: {runPolicy: {suspend: true}, ` + torch + `}`, "master=1 worker=6 suspended"},
		{"elastic", `spec: {elasticPolicy: {minReplicas: 2}, ` + torch + `}`, "master=1 worker=2"},
		{"minimums above the replicas", `spec: {elasticPolicy: {minReplicas: 9}, runPolicy: {schedulingPolicy: {minAvailable: 20}}, ` +
			torch + `}`, "master=1 worker=6"},
		{"succeeded", `{spec: {` + torch + `}, status: {conditions: [{type: Succeeded, status: "True"}]}}`, "master=1 worker=6 finished"},
		{"a null role and one that opts out", `spec: {pytorchReplicaSpecs: {Master: null, Worker: {template: ` + optOut + `}}}`, ""},
		{"a role in two spellings", `spec: {pytorchReplicaSpecs: {Worker: {replicas: 2}, worker: {replicas: 3}}}`, "worker=2"},
	})
	const failed = `status: {replicaStatuses: {Worker: {failed: 1}}}`
	checkSpecs(t, TFJob, []specCase{
		{"minAvailable", `spec: {runPolicy: {schedulingPolicy: {minAvailable: 5}},
			tfReplicaSpecs: {Evaluator: {}, Worker: {replicas: 4}, PS: {replicas: 2}, Chief: {}}}`, "chief=1 ps=2 worker=2 evaluator=0"},
		{"a dynamic worker that failed", `{spec: {enableDynamicWorker: true, tfReplicaSpecs: {Worker: {replicas: 4}}}, ` + failed + `}`,
			"worker=4,done=1"},
		{"a dynamic worker that is replaced", `{spec: {enableDynamicWorker: true,
			tfReplicaSpecs: {Worker: {replicas: 4, restartPolicy: OnFailure}}}, ` + failed + `}`, "worker=4"},
	})
	checkSpecs(t, XGBoostJob, []specCase{{"XGBoost", `spec: {xgbReplicaSpecs: {Master: {}, Worker: {replicas: 2}}}`, "master=1 worker=2"}})
	checkSpecs(t, PaddleJob, []specCase{{"Paddle", `spec: {paddleReplicaSpecs: {Worker: {replicas: 2}}}`, "worker=2"}})
	checkSpecs(t, JAXJob, []specCase{{"JAX scaled to zero", `spec: {jaxReplicaSpecs: {Worker: {replicas: 0}}}`, "worker=0 finished"}})
	checkSpecs(t, MPIJobV1, []specCase{
		{"MPI's defaults", `spec: {mpiReplicaSpecs: {Launcher: {replicas: 2}, Worker: {}}}`, "launcher=1 worker=0"},
	})
	const mpi = `runPolicy: {schedulingPolicy: {minAvailable: 3}}, mpiReplicaSpecs: {Launcher: {}, Worker: {replicas: 4}}`
	checkSpecs(t, MPIJobV2, []specCase{
		{"a launcher at startup", `spec: {launcherCreationPolicy: AtStartup, ` + mpi + `}`, "launcher=1 worker=2"},
		{"a late launcher", `spec: {launcherCreationPolicy: WaitForWorkersReady, ` + mpi + `}`, "launcher=1,later worker=4"},
	})
}

func TestReadRay(t *testing.T) {
	const groups = `workerGroupSpecs: [{groupName: a, replicas: 3, minReplicas: 1, numOfHosts: 2}, {groupName: b, minReplicas: 2},
		{groupName: c, replicas: 9, maxReplicas: 4}]`
	checkSpecs(t, RayCluster, []specCase{
		{"fixed", `spec: {` + groups + `}`, "head=1 worker/a=6 worker/b=2 worker/c=4"},
		{"autoscaling", `spec: {enableInTreeAutoscaling: true, ` + groups + `}`, "head=1 worker/a=2 worker/b=2 worker/c=0"},
		{"a suspended group", `spec: {workerGroupSpecs: [{groupName: a, replicas: 3, suspend: true}]}`, "head=1"},
		{"too large", `spec: {suspend: true, workerGroupSpecs: [{groupName: a, replicas: 2147483647, numOfHosts: 2147483647}]}`,
			"head=1 worker/a=10001 suspended"},
	})
	checkSpecs(t, RayJob, []specCase{
		{"a submitter", `spec: {suspend: true}`, "+submitter=1,later suspended"},
		{"a sidecar", `spec: {submissionMode: SidecarMode}`, ""},
		{"a shared cluster", `spec: {clusterSelector: {ray.io/cluster: shared}}`, ""},
		{"a renamed service", `spec: {rayClusterSpec: {headGroupSpec: {headService: {metadata: {name: dashboard}}}}}`, ""},
		{"a submitter that opts out", `spec: {submitterPodTemplate: ` + optOut + `}`, ""},
		{"a cluster that lives on", `status: {jobDeploymentStatus: Complete}`, ""},
		{"a cluster that is shut down", `{spec: {shutdownAfterJobFinishes: true}, status: {jobDeploymentStatus: Failed}}`, "finished"},
	})
	for text, want := range map[string]string{
		`spec: {}`: "[cpu=500m memory=200Mi] [cpu=1 memory=1Gi]",
		`spec: {submitterPodTemplate: {spec: {containers: [{resources: {requests: {cpu: 2}}}]}}}`: "[cpu=2] []",
	} {
		if got := resourcesOf(read(t, RayJob, text).ExtraRoles[0].Later); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestReadSpark(t *testing.T) {
	checkSpecs(t, SparkApplication, []specCase{
		{"defaults", `spec: {suspend: true}`, "driver=1 executor=1,later suspended"},
		{"the field wins", `spec: {executor: {instances: 5}, sparkConf: {spark.executor.instances: "3"}}`, "driver=1 executor=5,later"},
		{"sparkConf", `spec: {sparkConf: {spark.executor.instances: "3"}}`, "driver=1 executor=3,later"},
		{"dynamic", `spec: {executor: {instances: 5}, dynamicAllocation: {enabled: true, minExecutors: 2}}`, "driver=1 executor=2,later"},
		{"dynamic by sparkConf", `spec: {executor: {instances: 5}, sparkConf: {spark.dynamicAllocation.enabled: "true"}}`,
			"driver=1 executor=0,later"},
		{"client mode", `spec: {mode: client, executor: {instances: 5}}`, "executor=5,later"},
		{"executors opt out", `spec: {sparkConf: {spark.kubernetes.executor.annotation.berth.dev/gang-size: "1"}}`, "driver=1"},
		{"the driver opts out", `spec: {driver: {annotations: {berth.dev/gang-size: "1"}}}`, "executor=1,later"},
		{"the application's labels reach its pods", `metadata: {labels: {berth.dev/gang: g}}`, ""},
		{"bad memory", `spec: {executor: {memory: 1.5g}}`, "driver=1"},
		{"too much memory", `spec: {executor: {memory: 99999999p}}`, "driver=1"},
		{"a bad factor", `spec: {memoryOverheadFactor: NaN}`, "driver=1"},
		{"bad cores", `spec: {executor: {coreRequest: "1e9"}}`, "driver=1"},
		{"completed", `status: {applicationState: {state: COMPLETED}}`, "driver=1 executor=1,later finished"},
	})
}

func TestSparkExecutorResources(t *testing.T) {
	for _, c := range []specCase{
		{"the least overhead", `{}`, "[cpu=1 memory=1408Mi] [memory=1408Mi]"},
		{"a tenth on the JVM", `{executor: {cores: 4, memory: 8g}}`, "[cpu=4 memory=9011Mi] [memory=9011Mi]"},
		{"more for Python", `{type: Python, executor: {memory: "1000"}, sparkConf: {spark.executor.pyspark.memory: 100m}}`,
			"[cpu=1 memory=1500Mi] [memory=1500Mi]"},
		{"the executor's own factor wins", `{memoryOverheadFactor: "0.9", executor: {memory: 1000m},
			sparkConf: {spark.executor.memoryOverheadFactor: "0.5", spark.executor.pyspark.memory: 1g}}`, "[cpu=1 memory=1500Mi] [memory=1500Mi]"},
		{"fields", `{executor: {cores: 4, coreRequest: 500m, coreLimit: "2", memory: 3G, memoryOverhead: 1gb, memoryLimit: 6g,
			gpu: {name: nvidia.com/gpu, quantity: 2}}}`, "[cpu=500m memory=4Gi] [cpu=2 memory=6Gi nvidia.com/gpu=2]"},
		{"sparkConf", `{sparkConf: {spark.executor.cores: "3", spark.executor.memory: 2g, spark.executor.memoryOverhead: "1024",
			spark.memory.offHeap.enabled: "true", spark.memory.offHeap.size: "1073741824",
			spark.executor.resource.gpu.amount: "1", spark.executor.resource.gpu.vendor: nvidia.com}}`,
			"[cpu=3 memory=4Gi] [memory=4Gi nvidia.com/gpu=1]"},
		{"a template and a sidecar", `{executor: {sidecars: [{resources: {requests: {cpu: 100m}}}], template: {spec: {containers: [
			{name: proxy}, {name: spark-kubernetes-executor, resources: {requests: {cpu: 9}, limits: {nvidia.com/gpu: 1}}}]}}}}`,
			"[] []; [cpu=1 memory=1408Mi] [memory=1408Mi nvidia.com/gpu=1]; [cpu=100m] []"},
	} {
		t.Run(c.name, func(t *testing.T) {
			roles := read(t, SparkApplication, "spec: "+c.object).Roles
			if len(roles) != 2 {
				t.Fatalf("got the roles %+v, want a driver and executors", roles)
			}
			if got := resourcesOf(roles[1].Later); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// Kubernetes' parser would never return from the quantity, and no later object of the kind would be read.
func TestAHugeQuantityIsRefused(t *testing.T) {
	cluster := object(t, `{spec: {headGroupSpec: {template: {spec: {containers: [{resources: {requests: {cpu: " 1e-999999999"}}}]}}}}}`)
	if _, err := RayCluster.Read(cluster); err == nil || !strings.Contains(err.Error(), "exponent") {
		t.Errorf("got %v, want an error about the exponent", err)
	}
}

# Six pods of 2 CPUs. Under the quota in team.yaml they run two at a time.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: vision
spec:
  completions: 6
  parallelism: 6
  template:
    metadata:
      annotations:
        berth.dev/run-for: 30s # read by the sandbox's simulated nodes alone
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: busybox
          command: [sleep, "30"]
          resources:
            requests: {cpu: 2, memory: 1Gi}

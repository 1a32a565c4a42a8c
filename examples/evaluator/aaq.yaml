# Adds the sidecar to the controller's pods. In the sandbox no container runs: start the program yourself.
apiVersion: aaq.kubevirt.io/v1alpha1
kind: AAQ
metadata:
  name: aaq
spec:
  configuration:
    sidecarEvaluators:
      - name: gpu-memory
        image: registry.example.com/gpu-memory
        volumeMounts:
          - name: sockets-dir
            mountPath: /var/run/aaq-sockets

# Runs `stackpin-probe --passive` on every GPU node each minute, and sets the node's condition
# GPUProblem. Replace STACKPIN_IMAGE with any GPU image that stackpin 0.4.0 or later built: the probe
# is copied from it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stackpin-watch
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stackpin-watch
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:node-problem-detector
subjects:
  - kind: ServiceAccount
    name: stackpin-watch
    namespace: kube-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: stackpin-watch
  namespace: kube-system
data:
  # With skip_initial_status, a node is not called healthy before its first check.
  monitor.json: |
    {
      "plugin": "custom",
      "source": "stackpin",
      "pluginConfig": {
        "invoke_interval": "60s",
        "timeout": "58s",
        "max_output_length": 400,
        "skip_initial_status": true,
        "enable_message_change_based_condition_update": true
      },
      "conditions": [
        {"type": "GPUProblem", "reason": "GPUsAreHealthy", "message": "the GPUs are healthy"}
      ],
      "rules": [
        {"type": "permanent", "condition": "GPUProblem", "reason": "GPUIsUnhealthy", "path": "/config/check"}
      ]
    }
  check: |
    #!/bin/bash
    # The exit status is the condition, and the output is its message.
    report=$(timeout --kill-after=1 55 /stackpin/stackpin-probe --passive --whole-host --timeout=17 "$@" 2>&1) &&
      exit 0
    status=$?
    grep --max-count=1 '^error' <<<"$report" || echo "the probe ended with status $status"
    exit 1
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: stackpin-watch
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stackpin-watch
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stackpin-watch
    spec:
      serviceAccountName: stackpin-watch
      # Leave this out where NVIDIA's runtime is the nodes' default.
      runtimeClassName: nvidia
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - operator: Exists
      initContainers:
        - name: copy-probe
          image: STACKPIN_IMAGE
          command: [cp, /opt/stackpin/bin/stackpin-probe, /stackpin/]
          volumeMounts:
            - {name: probe, mountPath: /stackpin}
      containers:
        - name: node-problem-detector
          image: registry.k8s.io/node-problem-detector/node-problem-detector:v1.36.0
          command:
            - /node-problem-detector
            - --logtostderr
            - --config.custom-plugin-monitor=/config/monitor.json
            - --port=0
            - --prometheus-port=0
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            # These give it the driver and every GPU, without taking a GPU from the scheduler.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
          resources:
            requests: {cpu: 50m, memory: 256Mi}
          # For the kernel's log, and the PCIe switches' settings.
          securityContext:
            privileged: true
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: probe, mountPath: /stackpin, readOnly: true}
      volumes:
        - name: config
          configMap: {name: stackpin-watch, defaultMode: 0755}
        - name: probe
          emptyDir: {}

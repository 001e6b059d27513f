# Not run here: see README.md. Put in your own images, and your program's name for `shop`.
apiVersion: v1
kind: Pod
metadata:
  name: shop
  labels:
    app: shop
spec:
  shareProcessNamespace: true # The sidecar sees the application's processes.
  containers:
    - name: shop
      image: registry.example/shop:1
    - name: sampler
      image: registry.example/sampler:1
      # `serve` ends with its target. The kubelet then restarts it, and it finds the new one.
      command:
        - sh
        - -c
        - |
          until pid=$(pgrep -o -x shop); do sleep 1; done
          exec sampler serve "$pid" --listen :6060 --token-file /etc/sampler/token
      ports:
        - name: pprof
          containerPort: 6060
      securityContext:
        capabilities:
          add: [SYS_PTRACE]
      # No CPU limit: a sampler that is throttled while it holds a thread keeps that thread waiting.
      resources:
        requests: {cpu: 50m, memory: 128Mi}
      volumeMounts:
        - {name: token, mountPath: /etc/sampler, readOnly: true}
  volumes:
    - name: token
      secret:
        secretName: sampler

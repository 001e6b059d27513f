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
      # `serve` ends with its target, or if it cannot attach. The container must stay, or the pod
      # would no longer be ready.
      command:
        - sh
        - -c
        - |
          trap 'kill $!; wait; exit' TERM
          while :; do
            if pid=$(pgrep -o -x shop); then
              sampler serve "$pid" --listen :6060 --token-file /etc/sampler/token & wait $!
            fi
            sleep 10 & wait $!
          done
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

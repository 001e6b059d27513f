# Not run here: see README.md. Parca's service account must be allowed to list and watch pods.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: sampler
    scrape_interval: 10s # Also the `seconds` of each delta profile, so sampling never rests.
    scrape_timeout: 20s # Naming a large program takes time after the last sample.
    authorization:
      credentials_file: /etc/sampler/token
    kubernetes_sd_configs:
      - role: pod
    relabel_configs:
      # The token goes to every target, so keep only the sidecars.
      - source_labels: [__meta_kubernetes_namespace, __meta_kubernetes_pod_container_name]
        regex: default;sampler
        action: keep
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: pod
    profiling_config:
      pprof_config:
        process_cpu: {enabled: true, path: /debug/pprof/profile, delta: true}
        # Enable it in place of process_cpu: the two take turns.
        wall: {enabled: false, path: /debug/pprof/wall, delta: true}
        memory: {enabled: false} # Enable it with `sampler serve --heap`.
        # Parca asks for these unless told not to, and only Go has them.
        goroutine: {enabled: false}
        block: {enabled: false}
        mutex: {enabled: false}

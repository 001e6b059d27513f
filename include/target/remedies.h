#pragma once

/* What lifts each obstacle to ptrace. `target/access.h` tells which of them stands in the way. */

#define REMEDY(shell, docker, kubernetes)                                                          \
    "in a shell: " shell "\nin Docker: " docker "\nin Kubernetes: " kubernetes

#define SHELL_CAPABILITY "run sampler with sudo, which gives it CAP_SYS_PTRACE"
#define DOCKER_CAPABILITY                                                                          \
    "`docker exec --privileged -u 0`, or start the container with --cap-add SYS_PTRACE"
#define KUBERNETES_CAPABILITY                                                                      \
    "`kubectl debug --target CONTAINER --profile general`, or add SYS_PTRACE to "                  \
    "securityContext.capabilities; either counts only with runAsUser: 0"

#define REMEDY_CAPABILITY REMEDY(SHELL_CAPABILITY, DOCKER_CAPABILITY, KUBERNETES_CAPABILITY)

#define REMEDY_YAMA_DESCENDANTS                                                                    \
    REMEDY("start the program with `sampler allow -- COMMAND` or `sampler run -- COMMAND`, "       \
           "or " SHELL_CAPABILITY,                                                                 \
           "put `sampler allow --` before the entry point, or " DOCKER_CAPABILITY,                 \
           "put `sampler allow --` before the container's command, or " KUBERNETES_CAPABILITY)

#define REMEDY_YAMA_NOBODY                                                                         \
    REMEDY("set kernel.yama.ptrace_scope below 3 in /etc/sysctl.d and reboot: not even root can "  \
           "lower it before",                                                                      \
           "do that on the host: no option of a container lifts it",                               \
           "do that on the node, or move the pod to a node with a lower scope")

/** A format that takes the user and the group. */
#define REMEDY_SAME_USER                                                                           \
    REMEDY("`sudo -u '#%1$u' -g '#%2$u' sampler ...`, or " SHELL_CAPABILITY,                       \
           "`docker exec -u %1$u:%2$u`, or " DOCKER_CAPABILITY,                                    \
           "give sampler's container runAsUser: %1$u and runAsGroup: %2$u, "                       \
           "or " KUBERNETES_CAPABILITY)

#define REMEDY_DUMPABLE                                                                            \
    REMEDY(SHELL_CAPABILITY "; or have the program call prctl(PR_SET_DUMPABLE, 1)",                \
           DOCKER_CAPABILITY, KUBERNETES_CAPABILITY)

#define REMEDY_FILE_ACCESS                                                                         \
    REMEDY("run sampler with sudo, or give it CAP_DAC_OVERRIDE too", "add --cap-add DAC_OVERRIDE", \
           "add DAC_OVERRIDE to securityContext.capabilities")

#define REMEDY_NAMESPACE                                                                           \
    REMEDY("run sampler outside the sandbox, or join the target's with `nsenter -t PID -U "        \
           "--preserve-credentials`",                                                              \
           "use `docker exec` in the target's container, or attach from the host",                 \
           "use `kubectl debug --target CONTAINER`, which joins the pod's user namespace")

#define REMEDY_SECCOMP                                                                             \
    REMEDY("run sampler outside the sandbox; in a systemd unit, add SystemCallFilter=ptrace",      \
           "allow ptrace in the --security-opt seccomp profile; the default one does from Docker " \
           "19.03 on, and before with --cap-add SYS_PTRACE",                                       \
           "allow ptrace in the seccompProfile of sampler's container, or use `kubectl debug "     \
           "--target CONTAINER --profile general` with the RuntimeDefault one")

#define REMEDY_APPARMOR                                                                            \
    REMEDY("find the denial with `journalctl -k -g apparmor`; sampler's profile needs `ptrace "    \
           "(read, trace)` and the target's `ptrace (readby, tracedby)`",                          \
           "run both under one profile, or use --security-opt apparmor=unconfined",                \
           "give both containers one securityContext.appArmorProfile, or type: Unconfined")

#define REMEDY_SELINUX                                                                             \
    REMEDY("find the denial with `ausearch -m avc -ts recent`; `setsebool deny_ptrace off` lifts " \
           "the usual one",                                                                        \
           "give both the same --security-opt label=level:, or use --security-opt label=disable",  \
           "give both containers the same securityContext.seLinuxOptions")

#define REMEDY_TRACER                                                                              \
    REMEDY("a thread can have one tracer; detach that one first",                                  \
           "end the debugger's `docker exec` session, or take it out of the entry point",          \
           "end the debugger in its container; `kubectl describe pod` lists ephemeral ones")

#define REMEDY_PROC                                                                                \
    REMEDY(                                                                                        \
        "`mount -t proc proc /proc` in a mount namespace of your own; give unshare "               \
        "--mount-proc, and nsenter -m beside -p",                                                  \
        "mount nothing over /proc; to see other processes use --pid=container:NAME or "            \
        "--pid=host",                                                                              \
        "mount nothing over /proc; to see other processes use shareProcessNamespace or hostPID")

#define REMEDY_UNKNOWN                                                                             \
    REMEDY("look for the refusal in `dmesg`; try from outside any sandbox, or " SHELL_CAPABILITY,  \
           "try from the host, or " DOCKER_CAPABILITY,                                             \
           "try from the node, or " KUBERNETES_CAPABILITY)

SAMPLER(1)

# NAME

sampler - a sampling profiler that needs only ptrace

# SYNOPSIS

*sampler* _command_ [_option_...] [_argument_...]

# DESCRIPTION

*sampler* profiles the CPU time, wall time or heap of a Linux process, where perf
and eBPF are barred. It holds a thread only to copy its stack, and leaves the
target running correctly even if it is killed itself. It names JIT code from
perf maps and jitdumps.

Stdout carries the result alone. Progress, warnings and the summary go to stderr.

# COMMANDS

*sampler attach* _PID_
	Profile a running process: every thread, including those born later.

*sampler run* -- _command_...
	Start a command, and profile it and its descendants until it ends. When the
	profile goes to stdout, the command's stdout goes to stderr.

*sampler dump* _PID_
	Show every thread's name, state and stack, once.

*sampler top* _PID_
	Show the hottest functions, live. Press *?* there for the keys.

*sampler report* _file_...
	Merge, filter, convert or symbolize saved profiles, folded or pprof. *-* is
	stdin.

*sampler diff* _before_ _after_
	Show what grew and what shrank.

*sampler check* _file_
	Pass or fail a profile against rules. An empty profile always fails.

*sampler serve* _PID_
	Answer /debug/pprof/ requests, sampling only while one is open. The static
	binary lacks it.

*sampler doctor* [_PID_]
	Say what will and will not work, and how to mend it. With no PID, list the
	processes that can be attached to, busiest first. It stops no process.

*sampler allow* -- _command_...
	Become a command that the same user may attach to under Yama's scope 1.

# OPTIONS

A _time_ is seconds, or has a unit: 2.5, 500ms, 2m. A _regex_ is POSIX extended.

*-?*, *--help*
	List the commands, or after a command, its options.

*--usage*
	The same, briefly.

*-V*, *--version*
	Print the version.

## Sampling (attach, run, top, serve)

*-m*, *--mode*=cpu|wall|heap
	What to measure; cpu by default. *serve* takes it from the request.

*-r*, *--rate*=_hz_
	Samples a second for each thread; 99 by default.

*-s*, *--subprocesses*
	Follow descendants, present and future. Always on for *run*; *dump* has it too.

*--max-overhead*=_percent_
	The most of a thread's time that pauses may take; 5 by default. The rate gives
	way.

*--sample-bytes*=_size_
	Heap: the mean bytes between samples, such as 512K. 1 records all. The default
	is auto.

*--trust-seccomp*
	Heap: inject system calls although the target's seccomp filter cannot be
	checked. A filter that forbids them may kill the target.

## Recording (attach, run)

*-d*, *--duration*=_time_
	Stop after this long. By default, when the target ends or on SIGINT, SIGTERM
	or SIGHUP. With *run*, the command goes on unprofiled.

*--every*=_time_
	Write a profile this often, and on SIGUSR1. *-o* needs %n (sequence) or %t
	(UTC time), and takes %p (PID).

*--label*=_key_=_value_
	A label for pprof output.

*--stats*=_file_
	Write the summary as JSON.

*-q*, *--quiet*
	No progress or summary. Warnings still show.

## Output

*-o*, *--output*=_file_
	Write here instead of stdout. The extension picks the format: .folded, .pb.gz,
	.pprof, .html, .svg, .json, .txt or .md. A file appears whole or not at all.

*-f*, *--format*=_name_
	folded (the default when recording), pprof, html, svg, speedscope, text (the
	default otherwise) or markdown.

*--limit*=_n_
	Show this many functions in a table, or all for 0.

*--value*=_name_
	The value to show. Heap: inuse_space (the default), inuse_objects, alloc_space
	or alloc_objects.

## Stacks and names

*-t*, *--threads*
	Add a root frame for the thread's name.

*--states*
	Wall: add a leaf frame for what the thread was doing.

*--lines*
	Add file:line to frames.

*--full-names*
	Keep parameter lists, compiler suffixes and JIT tier marks.

*--annotate*
	Suffix JIT frames with \_[j] and inlined ones with \_[i].

*--focus*=_regex_
	Keep only the stacks with a frame that matches.

*--ignore*=_regex_
	Drop the stacks with a frame that matches.

*--hide*=_regex_
	Remove the frames that match.

*--debug-dir*=_dir_
	Also look here for debug files, by build id.

*--sysroot*=_dir_
	Also look under this root for binaries and debug files.

## dump

*--heap*
	Show the allocator's totals instead of stacks. With *serve*: keep the heap
	hooks in between requests.

*--json*
	Write JSON.

## top

*-i*, *--interval*=_time_
	Update the display this often; 1s by default.

## diff

*--compare*=shares|amounts
	Shares of the total are the default for CPU and wall profiles, and amounts for
	the heap.

## check

*--min-samples*=_n_
	Fail if fewer samples were taken.

*--expect*=_regex_
	Fail if no frame matches.

*--forbid*=_regex_
	Fail if a frame matches.

*--max-share*=_regex_=_percent_
	Fail if stacks through matching frames take a larger share.

*--max-total*=_amount_
	Fail if the total is larger: 2s, 10M, or 120% of the baseline's.

*--baseline*=_file_
	The profile to compare with.

*--max-growth*=_points_
	Fail if a function with its callees grew by more since the baseline, both as a
	share and as an amount, and beyond sampling noise.

## serve

*-l*, *--listen*=_address_
	PORT, IPV4:PORT or [IPV6]:PORT; 127.0.0.1:6060 by default.

*--token-file*=_file_
	Answer only requests with this bearer token. Any address but loopback needs it.

*--max-requests*=_n_
	The most requests open at once; 8 by default.

*--max-seconds*=_time_
	The longest profile; 300 by default.

# FRAMES THAT ARE NOT FUNCTIONS

*[truncated]*
	The stack did not reach its thread's root.

*[unsampled]*
	CPU time that no sample placed.

*[before syscall]*
	The last microsecond or so before a system call, in a thread that makes very
	many.

*[jit]*
	JIT code without a name. *sampler doctor* _PID_ says which flag would give it
	one.

*libfoo.so+0x1a2b0*
	A function without a name, by its start.

# PERMISSIONS

A process of the same user needs no privilege. Under Yama's ptrace_scope 1, the
default of many systems, an attach needs CAP_SYS_PTRACE, *run*, or an earlier
*allow*. A refused attach names its cause, and the remedy for a shell, Docker and
Kubernetes.

# ENVIRONMENT

*DEBUGINFOD_URLS*
	Servers from which *debuginfod-find*(1) fetches missing debug files.

# FILES

/tmp/perf-_PID_.map
	The names of JIT code, in the target's own /tmp and under its own PID.

# EXIT STATUS

0 done; 1 could not do it; 3 a *check* rule failed; 64 wrong usage. *run* and
*allow* give their command's status, and 126 or 127 as a shell does. *run* gives
1 if the command succeeded and profiling failed.

# EXAMPLES

```
sampler attach 4242 -d 10 -o cpu.html
sampler attach 4242 -d 60 --mode heap -o heap.html
sampler run -o smoke.pb.gz -- make test
sampler check smoke.pb.gz --max-share 'parse_.*=20'
```

# SEE ALSO

*ptrace*(2), *perf*(1), and the pages in share/doc/sampler/docs under the prefix
of the installation.

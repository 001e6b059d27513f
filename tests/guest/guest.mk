# What runs in the arm64 guest. tests/guest/make builds it with the cross compiler.

WIDE_SUITES += tests/guest/suite

.PHONY: guest-programs
guest-programs: $(BUILD)/sampler $(BUILD)/unwind-probe $(addprefix $(BUILD)/unit/,hook) \
	$(addprefix $(TARGETS)/,chain crowd lifecycle pause_meter setuid_spawner side_effects \
		signal_storm split timeouts transfers guest/alternate guest/interrupted guest/interrupted-musl guest/interrupted-bare guest/guarded.so \
		frames $(addprefix frames-,fixed lld lld-fixed static debug-frame no-tables musl musl-static) \
		$(addprefix heap/,canary storm waits plugin.so kill_at forbid code_changes server counts-c++ counts-static \
			counts-musl counts-musl-static))

$(TARGETS)/guest/%: tests/guest/%.c tests/targets/target.h
	@mkdir -p $(@D)
	@$(CC) $(TARGET_CFLAGS) -o $@ $<

$(TARGETS)/guest/%-musl: tests/guest/%.c tests/targets/target.h
	@mkdir -p $(@D)
	@musl-gcc $(TARGET_CFLAGS) -o $@ $<

$(TARGETS)/guest/%-bare: tests/guest/%.c tests/targets/target.h
	@mkdir -p $(@D)
	@$(CC) $(TARGET_CFLAGS) -s -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables -o $@ $<

# Debian 12's start files have no landing pads, so BTI is enforced only in a library without them.
$(TARGETS)/guest/guarded.so: tests/guest/guarded.c
	@mkdir -p $(@D)
	@$(CC) $(TARGET_CFLAGS) -shared -fPIC -nostartfiles -Wl,-z,force-bti -o $@ $<

# Stock libunwind 1.6, which the tests compare with, cannot read signed return addresses.
ifeq ($(ARCH),aarch64)
$(TARGETS)/frames-fixed: TARGET_CFLAGS += -mbranch-protection=none
endif

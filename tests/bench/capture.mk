BENCH_PROGRAMS += $(TARGETS)/stopper $(TARGETS)/side_effects

$(TARGETS)/stopper: tests/bench/peers/stopper.c
	@mkdir -p $(@D)
	$(CC) $(TARGET_CFLAGS) -o $@ $< $(shell $(PKG_CONFIG) --libs libunwind-ptrace libunwind-generic)

$(TARGETS)/side_effects: tests/bench/peers/side_effects.c
	@mkdir -p $(@D)
	$(CC) $(TARGET_CFLAGS) -o $@ $<

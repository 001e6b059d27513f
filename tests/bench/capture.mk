BENCH_PROGRAMS += $(TARGETS)/stopper

$(TARGETS)/stopper: tests/bench/peers/stopper.c
	@mkdir -p $(@D)
	$(CC) $(TARGET_CFLAGS) -o $@ $< $(shell $(PKG_CONFIG) --libs libunwind-ptrace libunwind-generic)

BENCH_PROGRAMS += $(TARGETS)/stopper

$(TARGETS)/stopper: tests/bench/peers/stopper.c
	@mkdir -p $(@D)
	$(CC) $(TARGET_CFLAGS) -o $@ $< $(shell $(PKG_CONFIG) --libs libunwind-ptrace libunwind-generic)

.PHONY: soak
soak: all ## Check that memory and descriptors stay flat for 20 minutes (needs Node)
	PATH=$(SAMPLER_BUILD):$$PATH python3 tests/tools/soak.py 1200

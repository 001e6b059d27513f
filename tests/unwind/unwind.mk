$(BUILD)/unwind-probe: $(BUILD)/tests/unwind/probe.o $(BUILD)/libsampler.a
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

TEST_PROGRAMS += $(BUILD)/unwind-probe

# The demo's program is busy and allocates, so the tests of containers and packages profile it.

TARGETS ?= build/targets
TEST_PROGRAMS += $(TARGETS)/logs
WIDE_PROGRAMS += $(TARGETS)/logs-static $(TARGETS)/logs-musl $(TARGETS)/logs-musl-static
WIDE_PROGRAMS += $(BUILD)/sampler-static

$(TARGETS)/logs $(TARGETS)/logs-static $(TARGETS)/logs-musl $(TARGETS)/logs-musl-static: examples/demo/logs.c
	@mkdir -p $(@D)
	@$(if $(findstring musl,$(@F)),musl-gcc,$(CC)) $(TARGET_CFLAGS) $(if $(findstring static,$(@F)),-static) -o $@ $<
